package match

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"

	"example.com/yett/internal/action"
)

// anything stands where a pattern takes any value. No pattern would name it.
const anything = "any-value-0"

// An Example is a call that a pattern matches.
type Example struct {
	Action action.Action
	Git    *action.Git
}

// Examples returns calls that p matches and narrower patterns do not: one for
// each channel that can carry it.
func (p *Pattern) Examples() []Example {
	overSSH := action.Action{Channel: action.SSH, Operation: anything}
	switch p.Kind {
	case HTTP:
		return []Example{{Action: p.route.example()}}
	case SSH:
		if overSSH.Operation = p.command.fixed; p.command.open {
			overSSH.Operation = strings.TrimSpace(p.command.fixed + " " + anything)
		}
		return []Example{{Action: overSSH}}
	}
	git, program := &action.Git{Step: action.GitFetch}, "git-upload-pack"
	if name := p.ref.name; name != "" {
		if p.ref.open {
			name += anything
		}
		git = &action.Git{Step: action.GitPush, Refs: []action.RefUpdate{{Name: name, New: anything}}}
		program = "git-receive-pack"
	}
	overSSH.Operation = program + " '" + anything + "'"
	overHTTP := action.Action{
		Channel: action.HTTP, Operation: http.MethodPost, Target: "https://" + anything + "/" + anything + "/" + program,
		Header: http.Header{"Content-Type": {"application/x-" + program + "-request"}},
	}
	return []Example{{overSSH, git}, {overHTTP, git}}
}

func (r *route) example() action.Action {
	target := "https://" + net.JoinHostPort(cmp.Or(r.host, anything), "443")
	for _, s := range r.segments {
		target += "/" + url.PathEscape(cmp.Or(s.text, anything))
	}
	if r.subtree {
		target += strings.Repeat("/"+anything, 16)
	} else if r.slash {
		target += "/"
	}
	return action.Action{Channel: action.HTTP, Operation: cmp.Or(r.method, strings.ToUpper(anything)), Target: target}
}

// Eclipses reports whether p wins calls from the other pattern only because it
// names a host and the other does not.
func (p *Pattern) Eclipses(other string) bool {
	if p.route.host == "" {
		return false
	}
	q, err := Parse(other)
	if err != nil || q.Kind != HTTP || q.route.host != "" {
		return false
	}
	a, b := &p.route, &q.route
	if !a.takes(cmp.Or(b.method, a.method), a.host) && !b.takes(a.method, "") {
		return false
	}
	if len(a.segments) > len(b.segments) {
		a, b = b, a
	}
	for i, s := range a.segments {
		if t := b.segments[i]; !s.wild && !t.wild && s.folded != t.folded {
			return false
		}
	}
	return a.subtree || len(a.segments) == len(b.segments)
}
