package service

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
)

var github = credential.Credential{Name: "gh", Kind: credential.GitHub, URLs: []string{"https://api.github.com"}}

func serviceOf(t *testing.T, text string) *Service {
	t.Helper()
	file, problems := parse("s.yaml", []byte("service: code\nactive_owner: owner\ncredentials: [gh]\n"+text), nil)
	problems = append(problems, file.Bind(World{People: []Person{{Name: "owner"}}, Credentials: map[string]credential.Credential{"gh": github}})...)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return file.Services[0]
}

// decide takes "METHOD PATH", or a GraphQL document.
func decide(s *Service, c credential.Credential, call string) string {
	method, path, _ := strings.Cut(call, " ")
	var body []byte
	if !strings.HasPrefix(path, "/") {
		method, path, body = "POST", "/graphql", fmt.Appendf(nil, `{"query": %q}`, call)
	}
	u, _ := url.Parse("https://api.github.com" + path)
	sub := Subject{Action: action.Action{Channel: action.HTTP, Operation: method, Target: u.String(), Body: action.BodyOf(body)}, URL: u, Body: body}
	site := profile.For(s.Classed(c), u)
	d := s.Decide(sub, c, site.Profile, site.Classify(profile.Call{Action: sub.Action, URL: u, Body: body}))
	return strings.TrimSpace(fmt.Sprintln(d.Terms.Rule, d.Terms.Risk, d.Terms.Confirm, d.Similar.Key))
}

func TestAServiceStatesItsDifferencesFromAProfile(t *testing.T) {
	amended := serviceOf(t, `profile: github
approval_rules: {merge: prohibited, edit_issues: per_call, mint_credentials: per_call, payroll: per_call, star: session}
actions:
  payroll: {match: "GET /repos/acme/payroll/{file}", confirm: biometric}
  star: {match: graphql mutation addStar}
`)
	plain := serviceOf(t, "approval_rules: {read: session, drop: prohibited}\nactions: {read: {match: POST /graphql}, drop: {match: graphql mutation deleteRef}}")
	session, refuse, perCall := github, github, github
	session.Writes, refuse.Writes, perCall.PerCall = credential.WritesSession, credential.WritesRefuse, true
	const comment, merge, mint = "POST /repos/acme/app/issues/1/comments", "PUT /repos/acme/app/pulls/1/merge", "POST /user/keys"
	for _, c := range []struct {
		service    *Service
		credential credential.Credential
		call, want string
	}{
		{nil, github, "query {a}", "session routine click"},
		{nil, github, comment, "per_call bounded click github acme/app"},
		{nil, perCall, comment, "per_call high_impact click"},
		{nil, github, merge, "per_call high_impact click"},
		{nil, session, merge, "session routine click"},
		{nil, session, mint, "prohibited high_impact click"},
		{nil, refuse, comment, "prohibited bounded click"},
		{nil, refuse, "GET /repos/acme/app/hooks", "per_call high_impact click"},
		{amended, github, "query {a}", "session routine click"},
		{amended, github, comment, "per_call bounded click github acme/app"},
		{amended, github, "POST /repos/acme/app/issues", "per_call bounded click"},
		{amended, session, merge, "prohibited high_impact click"},
		{amended, github, "mutation {deleteRef {x} mergePullRequest {x}}", "prohibited high_impact click"},
		{amended, github, "mutation {addStar {x}}", "session routine click"},
		{amended, github, "mutation {addStar {x} deleteRef {x}}", "per_call high_impact click"},
		{amended, github, mint, "per_call high_impact passkey"},
		{amended, github, "GET /repos/ACME/payroll/x", "per_call high_impact biometric"},
		{plain, github, "GET /user", "per_call high_impact passkey"},
		{plain, session, comment, "per_call high_impact passkey"},
		{plain, refuse, "mutation {addStar {x}}", "prohibited high_impact click"},
		{plain, github, "query {a}", "session routine click"},
		{plain, github, "mutation {a: deleteRef {x}}", "prohibited high_impact passkey"},
		{plain, github, "mutation {unfinished", "prohibited high_impact passkey"},
	} {
		if got := decide(c.service, c.credential, c.call); got != c.want {
			t.Errorf("%s, with writes %q: got %s, want %s", c.call, c.credential.Writes, got, c.want)
		}
	}
	looser := File{Services: []*Service{serviceOf(t, "profile: github\napproval_rules: {delete: session}")}}
	changes := fmt.Sprint(looser.Diff(World{Services: map[string]*Service{"code": amended}}))
	for _, want := range []string{"merge: prohibited → per_call true", "delete: per_call → session true"} {
		if !strings.Contains(changes, want) {
			t.Errorf("the changes lack %q: %s", want, changes)
		}
	}
}

func TestPasskeyWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"profile: github": "",
		"profile: github\napproval_rules: {mint_credentials: per_call}":     "nobody can approve mint_credentials.",
		"approval_rules: {edit: per_call}\nactions: {edit: {match: PUT /}}": "nobody can approve edit, or a call that no rule names.",
	} {
		file := File{Services: []*Service{serviceOf(t, text)}}
		if got := strings.Join(file.PasskeyWarnings(World{}, []string{"stranger"}), ""); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q", text, got)
		}
		if got := file.PasskeyWarnings(World{}, []string{"owner"}); got != nil {
			t.Errorf("%s: with the owner's passkey, got %q", text, got)
		}
	}
}
