package httpcall

import (
	"errors"
	"fmt"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/gitcall"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

// A planner finds the credential of a URL, at a cost that depends on the URL alone.
type planner struct {
	credentials map[string]channel.Bound
	index       *credential.Index
}

// detail is what a plan keeps for Describe and Perform.
type detail struct {
	subject service.Subject
}

// Bind indexes the credentials' URL prefixes.
func (*Client) Bind(config channel.Config) channel.Planner {
	return planner{config.Credentials, config.URLs()}
}

// Plan binds a request to its credential, checks it, and finds its terms.
func (pl planner) Plan(r channel.Request) (p channel.Plan, _ error) {
	p.Action = r.Action
	u, err := credential.ParseURL(p.Action.Target)
	if err != nil {
		return p, err
	}
	p.Action.Target, p.Action.Operation = u.String(), strings.ToUpper(p.Action.Operation)
	name, ok := pl.index.Match(u)
	if !ok {
		return p, nil
	}
	if others := pl.index.Lookalikes(u); len(others) > 0 {
		return p, fmt.Errorf("a server could read this path as one that belongs to the credential %s: spell it plainly", others[0])
	}
	p.Bound = pl.credentials[name]
	if err := CheckSigner(p.Credential, p.AWSKeyHash, p.Action); err != nil {
		return p, err
	}
	if r.FromTool {
		p.Action = Strip(p.Credential, p.Action)
	}
	if err := Check(p.Credential, p.Action); err != nil {
		return p, err
	}

	gitcall.Plan(&p, r)
	sub := service.Subject{Action: p.Action, URL: u, Git: p.Git, Body: r.Body}
	p.Classify(sub, nil, profile.VerdictOf(&profile.Action{Class: profile.Routine}, profile.Scope{}))
	p.Detail, p.Perishable, p.MayCarryMask = &detail{sub}, ShortLived(p.Action), MayCarryMask(p.Action)
	if (p.Terms.Rule == action.PerCall || p.Terms.Rule == action.Session && p.Credential.PerCall) && IsUpgrade(p.Action) {
		return p, errors.New("a WebSocket cannot be approved per call, since no card can show what it will carry")
	}
	return p, nil
}

// Advertise gives a service's rules. With none, a session's grant covers every call.
func (*Client) Advertise(b channel.Bound) ([]service.Rule, action.Rule) {
	if b.Rules == nil {
		return nil, action.Session
	}
	return b.Rules.Rules(), action.PerCall
}
