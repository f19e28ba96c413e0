package sshcall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/filecopy"
	"example.com/yett/internal/channel/gitcall"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

// anyCommand is the class of a command, since Yett cannot tell what one does. Its card
// also offers every other command on that account, for similarLasts.
var anyCommand = &profile.Action{Class: profile.Bounded}

const similarLasts = 15 * time.Minute

// detail is what a plan keeps for Describe and Perform.
type detail struct {
	jump *credential.SSHHost
	copy *filecopy.Copy
	// upload is what scp sends, if that was read before the decision.
	upload filecopy.Listing
	lesson *profile.Lesson
}

// A planner finds the key for a credential's name, or for [USER@]HOST[:PORT].
type planner struct {
	credentials map[string]channel.Bound
	// byAlias has the credentials that fit each way to name a host.
	byAlias map[string][]string
}

// Bind indexes the SSH credentials by their accounts and hosts.
func (*Client) Bind(config channel.Config) channel.Planner {
	pl := planner{config.Credentials, map[string][]string{}}
	for name, b := range config.Credentials {
		if h := b.Credential.SSH; h != nil {
			for _, alias := range []string{h.String(), h.User + "@" + h.Host, h.Host} {
				alias = strings.ToLower(alias)
				pl.byAlias[alias] = append(pl.byAlias[alias], name)
			}
		}
	}
	return pl
}

func (pl planner) find(target string) (channel.Bound, error) {
	if b := pl.credentials[target]; b.Credential.SSH != nil {
		return b, nil
	}
	switch names := pl.byAlias[strings.ToLower(target)]; len(names) {
	case 0:
		return channel.Bound{}, nil
	case 1:
		return pl.credentials[names[0]], nil
	default:
		return channel.Bound{}, fmt.Errorf("%s fits several credentials: name one of %s", action.Visible(target), strings.Join(slices.Sorted(slices.Values(names)), ", "))
	}
}

// Plan binds a command to its key, and finds its terms.
func (pl planner) Plan(r channel.Request) (p channel.Plan, err error) {
	p.Action = r.Action
	if err := Check(p.Action); err != nil {
		return p, err
	}
	// Several keys may share an account, so an action that is planned again keeps its own.
	if p.Bound, err = pl.find(cmp.Or(r.Credential, p.Action.Target)); p.Service == "" {
		return p, err
	}
	p.Action.Target = p.Credential.SSH.String()
	d := &detail{copy: filecopy.Recognise(p.Action.Operation)}
	if p.Detail, p.Via = d, p.Credential.SSH.Jump; p.Via != "" {
		d.jump = pl.credentials[p.Via].Credential.SSH
		if d.jump == nil {
			return p, fmt.Errorf("the credential %s, of its jump host, is gone. A person adds it again, or runs `yett credential edit %s --jump NAME`", p.Via, p.Credential.Name)
		}
	}
	gitcall.Plan(&p, r)
	verdict, isGit := classifyGit(&p, r)
	if !isGit {
		verdict = profile.VerdictOf(anyCommand, profile.Scope{Key: "ssh", Words: "any command on " + p.Action.Target})
	}
	p.Classify(service.Subject{Action: p.Action, Shell: true, Git: p.Git, Body: r.Body}, nil, verdict)
	if !isGit {
		p.Similar.Lasts = similarLasts
	}
	d.lesson, p.Covers, p.Perishable, p.TellStart = verdict.Lesson, covers(p.Bound), p.Terms.Name == "", true
	if d.copy != nil {
		err = planCopy(&p, r, d)
	}
	return p, err
}

// covers says what a session's grant of an SSH key allows, where no service file does.
func covers(b channel.Bound) string {
	switch {
	case b.Rules != nil:
		return ""
	case b.Credential.Writes == credential.WritesSession:
		return "run any command, push, and sign git commits and tags"
	}
	return "fetch git repositories, and sign git commits and tags"
}

// Advertise gives a service's rules, or else what the credential says of commands.
func (*Client) Advertise(b channel.Bound) (named []service.Rule, _ action.Rule) {
	if b.Rules != nil {
		named = b.Rules.Rules()
	}
	unnamed := service.Subject{Action: action.Action{Channel: action.SSH}}
	return named, b.Rules.Decide(unnamed, b.Credential, nil, profile.VerdictOf(anyCommand, profile.Scope{})).Terms.Rule
}
