package match

import (
	"cmp"
	"net"
	"net/http"
	"strings"

	"example.com/yett/internal/action"
)

// anything stands where a pattern takes any value. No pattern would name it.
const anything = "any-value-0"

// An Example is a call that a pattern matches.
type Example struct {
	Action action.Action
	Git    *action.Git
	Body   []byte
	Words  [][]string
	Shell  bool
}

// Examples returns calls that p matches and narrower patterns do not: one for
// each channel that can carry it.
func (p *Pattern) Examples() []Example {
	overSSH := action.Action{Channel: action.SSH, Operation: anything}
	switch p.Kind {
	case HTTP:
		target := "https://" + net.JoinHostPort(cmp.Or(p.route.Host, anything), "443") + p.route.ExamplePath(anything)
		return []Example{{Action: action.Action{Channel: action.HTTP, Operation: cmp.Or(p.route.Method, strings.ToUpper(anything)), Target: target}}}
	case GraphQL:
		field := strings.TrimPrefix(strings.ReplaceAll(p.operation, "*", "anyValue0"), "mutation ")
		kind, _, _ := strings.Cut(p.operation, " ")
		body := []byte(`{"query": "` + kind + ` {` + field + `}"}`)
		return []Example{{Action: action.Action{Channel: action.HTTP, Operation: http.MethodPost, Target: "https://" + anything + "/graphql", Body: action.BodyOf(body)}, Body: body}}
	case Words:
		return []Example{{Words: [][]string{p.words.example()}}}
	case SSH:
		if overSSH.Operation = p.command.fixed; p.command.open {
			overSSH.Operation = strings.TrimSpace(p.command.fixed + " " + anything)
		}
		return []Example{{Action: overSSH, Shell: true}}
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
	return []Example{{Action: overSSH, Git: git, Shell: true}, {Action: overHTTP, Git: git}}
}
