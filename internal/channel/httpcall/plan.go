package httpcall

import (
	"fmt"
	"net/url"
	"strings"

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
	lesson  *profile.Lesson
	// kubernetes is set for a call on a cluster's resource.
	kubernetes bool
	// replaced names the header in which a tool sent a key of its own, if it did.
	replaced string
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
	// What one credential's targets have said tells nothing of another's.
	facts := func(key string) string { return r.Fact(p.Credential.Binding + " " + key) }
	d := new(detail)
	if p.Action = keepIssued(p.Credential, p.Action, facts); r.FromTool {
		d.replaced, p.Action = replacedKey(p.Credential, p.Action), Strip(p.Credential, p.Action)
		if u.RawQuery != "" {
			u, _ = url.Parse(p.Action.Target) // It has only lost parameters.
		}
	}
	if err := Check(p.Credential, p.Action); err != nil {
		return p, err
	}
	gitcall.Plan(&p, r)
	p.Detail, p.Perishable, p.MayCarryMask = d, ShortLived(p.Action), MayCarryMask(p.Action)
	err = classify(&p, d, u, r.Body, facts)
	return p, err
}
