package sshcall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/gitcall"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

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
	gitcall.Plan(&p, r)
	sub := service.Subject{Action: p.Action, Shell: true, Git: p.Git, Body: r.Body}
	p.Classify(sub, nil, profile.VerdictOf(&profile.Action{Class: profile.Routine}, profile.Scope{}))
	p.Conversation = p.Git != nil && p.Git.Step == action.GitFetch
	p.Perishable, p.TellStart = p.Terms.Name == "", true
	return p, nil
}

// Advertise gives a service's rules. With none, a session's grant covers every command.
func (*Client) Advertise(b channel.Bound) ([]service.Rule, action.Rule) {
	if b.Rules == nil {
		return nil, action.Session
	}
	return b.Rules.Rules(), action.PerCall
}
