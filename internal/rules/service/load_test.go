package service

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/yamlfile"
)

func readTestdata(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func fromTestdata(path string) ([]byte, error) {
	return yamlfile.ReadFile(filepath.Join("testdata", filepath.Base(path)), yamlfile.MaxSize)
}

// expect checks that there is one line for each of want, and that it starts so.
func expect[T any](t *testing.T, got []T, want ...string) {
	t.Helper()
	lines := make([]string, len(got))
	for i, g := range got {
		lines[i] = fmt.Sprint(g)
	}
	if !slices.EqualFunc(lines, want, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(lines, "\n"), strings.Join(want, "\n"))
	}
}

func TestTheMinimalFilePassesAndListsWhatIsOpen(t *testing.T) {
	f, problems := Load("testdata/minimal-service.yaml")
	expect(t, problems)
	const s = "billing-api-production: "
	expect(t, f.Unbound(), s+"active_owner billing-oncall", s+"backup_owner", s+"escalation", s+"no credentials",
		s+"the action read_customer_records has no match", s+"the action", s+"the action", s+"the action")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := readTestdata(t, "billing.yaml")
	stored := func(text string) string {
		f, problems := parse("s.yaml", []byte(text), fromTestdata)
		expect(t, problems)
		f.Lines = nil
		data, _ := json.Marshal(f)
		return string(data)
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"blank lines":  "---\n\n" + strings.ReplaceAll(clean, "\n", "  \n\n") + "---\n",
		"letter case":  strings.NewReplacer("service:", "Service:", "session", "Session", "risk: bounded", "Risk: BOUNDED").Replace(clean),
		"one pattern":  strings.Replace(clean, `["POST /v1/vendor-keys"]`, "POST /v1/vendor-keys", 1),
	} {
		if got, want := stored(text), stored(clean); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestEveryMistakeHasItsLine(t *testing.T) {
	_, problems := parse("s.yaml", []byte(`service: personal
active_ownr: a
approval_timeout: 11m
credentials: [k, k]
approval_rules:
  a: session
  b: per-call
  c: per_call
  a: prohibited
actions:
  a:
    risk: high_impact
    match:
      - GET /a/{x}
      - GET /{y}/b
      - get /c
      - GET https://h.example/c
      - GET /c?d=1
      - GET /c/*
      - GET /c/{
      - ssh ls /var/*
      - git push main
  c: {risk: bounded, confirm: finger, colour: red}
  d: {match: /d}
---
role: r
---
role: r
calendar: absent.ics
---
role: s
calendar: webcal://h.example/secret
---
role: t
calendar: billing.yaml
---
role: u
pagerduty: {schedule: PI7DH85}
---
team: x
`), fromTestdata)
	expect(t, problems,
		"s.yaml:1: the name personal", "s.yaml:1: the service needs an active_owner", `s.yaml:2: unknown key "active_ownr"`,
		"s.yaml:3: approval_timeout must", `s.yaml:4: the credential "k" is already`, "s.yaml:7: the rule of b must be",
		`s.yaml:9: the key "a" was already given on line 6`, "s.yaml:12: a high_impact action can never be session",
		`s.yaml:15: bad pattern "GET /{y}/b": it conflicts with "GET /a/{x}"`, "s.yaml:16: bad", "s.yaml:17: bad", "s.yaml:18: bad",
		"s.yaml:19: bad", "s.yaml:20: bad", "s.yaml:21: bad", "s.yaml:22: bad",
		`s.yaml:23: unknown key "colour"`, "s.yaml:23: a bounded action needs a rollback", "s.yaml:23: confirm must",
		`s.yaml:24: the action "d" has no rule`, "s.yaml:26: a role needs exactly one", "s.yaml:28: there is already a role",
		"s.yaml:29: cannot read the calendar absent.ics", "s.yaml:32: a feed's URL is a secret",
		"s.yaml:38: pagerduty needs a credential", "s.yaml:40: a document needs", "billing.yaml:1: this is not iCalendar")
}

func TestLimits(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("service: s\ncredentials: &big [" + strings.Repeat("aaaaaaaaaa,", 5000) + "]\nactions:\n")
	for i := range 5000 {
		fmt.Fprintf(&bomb, "  a%d: {match: *big}\n", i)
	}
	for text, want := range map[string]string{
		"":                                      "no service and no role",
		"service: s\n\tteam: x":                 ":2: this is not valid YAML",
		strings.Repeat("#", yamlfile.MaxSize+1): "larger than 1 MiB",
		strings.Repeat("[", 100_000):            "max depth",
		"```yaml":                               ":1: this line is a Markdown code fence",
		"service: s\r\n\r\n```\r\n":             ":3: this line is a Markdown code fence",
		"service: &a [*a]":                      ":1: expected one value",
		bomb.String():                           "aliases expand",
	} {
		path := filepath.Join(t.TempDir(), "s.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, problems := Load(path); len(problems) == 0 || !strings.Contains(problems[0].String(), want) {
			t.Errorf("%.20q: got %.300v, want %q", text, problems, want)
		}
	}
}

var people = []Person{
	{"sre-one", "sre-one@example.com"}, {"sre-two", "sre-two@example.com"},
	{"duty-manager", "duty-manager@example.com"}, {Name: "incident-commander"},
}

func world() World {
	return World{Services: map[string]*Service{}, People: people, Credentials: map[string]credential.Credential{
		"billing-admin": {Name: "billing-admin", Kind: credential.Bearer, URLs: []string{"https://api.example.com/v1"}, Confirm: action.Click},
		"billing-db":    {Name: "billing-db", Kind: credential.SSHKey, SSH: &credential.SSHHost{}, Confirm: action.Click},
		"finger":        {Name: "finger", Kind: credential.Bearer, URLs: []string{"https://other.example.com"}, Confirm: action.Biometric},
		"rota":          {Name: "rota", Kind: credential.Feed},
	}}
}

// edited returns billing.yaml with some text replaced, as a gateway receives it.
func edited(t *testing.T, oldnew ...string) (f File) {
	t.Helper()
	loaded, problems := parse("s.yaml", []byte(strings.NewReplacer(oldnew...).Replace(readTestdata(t, "billing.yaml"))), fromTestdata)
	expect(t, problems)
	data, _ := json.Marshal(loaded)
	if err := json.Unmarshal(data, &f); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestNoBreakSpacesAreSpaces(t *testing.T) {
	expect(t, edited(t, " ", "\u00a0").Diff(edited(t).after(world())))
}

func TestBind(t *testing.T) {
	expect(t, edited(t).Bind(world()))
	expect(t, edited(t, "calendar: attendee.ics", "calendar: {credential: rota}").Bind(world()))
	for _, c := range [][3]string{
		{`["POST /v1/vendor-keys"]`, "[]", "s.yaml:8: the rule create_vendor_credentials matches nothing"},
		{"POST /v1/vendor-keys", "POST /vendor-keys", `s.yaml:20: the pattern "POST /vendor-keys" matches nothing`},
		{", billing-db", "", `s.yaml:13: the pattern "ssh systemctl status *" matches nothing`},
		{"billing-db", "absent", `s.yaml:10: there is no credential named "absent"`},
		{"billing-db", "billing-db, rota", "s.yaml:10: the credential rota is a calendar feed"},
		{"billing-db", "billing-db, finger", "s.yaml:18: change_remote_configuration asks for click, but the credential finger asks for biometric"},
		{"incident-commander", "nobody", `s.yaml:4: "nobody" is neither`},
		{"person: duty-manager", "person: nobody", `s.yaml:26: "nobody" is not an approver`},
		{"billing-oncall", "SRE-one", "s.yaml:22: SRE-one is the name of an approver"},
		{"attendee.ics", "{credential: finger}", "s.yaml:23: the credential finger is of kind bearer"},
		{"calendar: attendee.ics", "pagerduty: {schedule: P1, credential: finger}", "s.yaml:23: the credential finger is not bound to https://api.pagerduty.com/oncalls"},
	} {
		expect(t, edited(t, c[0], c[1]).Bind(world()), c[2])
	}
	w := world()
	w.Services["other"] = &Service{Name: "other", Credentials: []string{"billing-db"}}
	f := edited(t)
	expect(t, f.Bind(w), "s.yaml:10: the credential billing-db is in the service other")
	f.Services = append(f.Services, &Service{Name: "other", ActiveOwner: "sre-one"})
	expect(t, f.Bind(w))
}

func TestBindTrustsNothing(t *testing.T) {
	for text, want := range map[string]string{
		`{"services": [null]}`:                        "the file has an empty",
		`{"roles": [{"name": "r", "calendar": "x"}]}`: "bad calendar",
		`{"services": [{"name": "s", "active_owner": "sre-one", "approval_timeout": -1}]}`:                                         "approval_timeout",
		`{"services": [{"name": "s", "active_owner": "sre-one", "actions": [{"name": "a", "rule": "always"}]}]}`:                   "the rule of a",
		`{"services": [{"name": "s", "active_owner": "sre-one", "actions": [{"name": "a", "rule": "session", "match": ["/{"]}]}]}`: "bad pattern",
	} {
		var f File
		if err := json.Unmarshal([]byte(text), &f); err != nil {
			t.Fatal(err)
		}
		expect(t, f.Bind(world()), want)
	}
}

func TestDiff(t *testing.T) {
	w := edited(t).after(world())
	diff := func(f File, w World) (lines []string) {
		for _, c := range f.Diff(w) {
			lines = append(lines, map[bool]string{true: "looser ", false: ""}[c.Looser]+c.Text)
		}
		return lines
	}
	expect(t, diff(edited(t), w))
	for _, c := range [][]string{
		{"create_vendor_credentials: prohibited", "create_vendor_credentials: per_call", "looser create_vendor_credentials: prohibited → per_call"},
		{"risk: bounded", "risk: routine", "looser change_remote_configuration: risk: bounded → routine"},
		{"confirm: click", "confirm: passkey", "change_remote_configuration: confirm: click → passkey"},
		{`"GET /v1/customers/{id}",`, `"GET /v1/customers/{id}", "GET /v1/keys",`, `looser "GET /v1/keys" is added to read_customer_records: unnamed (per_call`},
		{`"GET /v1/customers/{id}",`, `"GET /v1/customers/{id}", git fetch,`, `looser "git fetch" is added`},
		{`"GET /v1/customers/{id}",`, "", `"GET /v1/customers/{id}" is dropped`},
		{`"POST /v1/vendor-keys"`, `"ssh reboot"`, `looser "POST /v1/vendor-keys" is dropped`, `"ssh reboot" is added`},
		{"GET /v1/customers/{id}", "GET /v1/customers/{key}", `"GET /v1/customers/{key}" is added`, `"GET /v1/customers/{id}" is dropped`},
		{"payments\ncredentials: [billing-admin, ", "money\ncredentials: [", "looser the credential billing-admin leaves for personal", "team: payments → money"},
		{"escalation: incident-commander", "escalation: sre-two", "looser escalation: incident-commander → sre-two"},
		{"person: duty-manager", "person: sre-two", "looser held by: duty-manager → sre-two"},
		{"attendee.ics", "summary.ics", "the calendar's entries change"},
	} {
		expect(t, diff(edited(t, c[0], c[1]), w), c[2:]...)
	}
	expect(t, diff(edited(t), edited(t, "[billing-admin, ", "[").after(world())), "looser the credential billing-admin joins from personal")
	onlyOne := edited(t).after(world())
	onlyOne.Roles["billing-oncall"] = &Role{Calendar: strings.ReplaceAll(readTestdata(t, "recurring.ics"), "sre-two", "sre-one")}
	expect(t, diff(edited(t), onlyOne), "looser sre-two is new to the calendar", "the calendar's")

	// The new pattern is no looser than an unnamed call, yet it beats a prohibition.
	hosted := []string{"actions:", "actions:\n  all: {match: api.example.com/}", "approval_rules:", "approval_rules:\n  all: per_call"}
	expect(t, diff(edited(t, hosted...), w), `looser "api.example.com/" is added to all`)
}

func FuzzServiceFile(f *testing.F) {
	f.Add(shop, "GET", "/v1/open/a%2Fb;c")
	f.Add(readTestdata(f, "billing.yaml"), "ssh", "sudo reboot")
	f.Fuzz(func(t *testing.T, text, method, target string) {
		file, problems := parse("s.yaml", []byte(text), fromTestdata)
		if len(problems) > 0 {
			return
		}
		file.Bind(world())
		if changes := file.Diff(file.after(world())); len(changes) > 0 {
			t.Errorf("a file differs from itself: %v", changes)
		}
		sub := command(target)
		if u, err := credential.ParseURL("https://api.example.com" + target); err == nil && method != "ssh" {
			sub = Subject{Action: action.Action{Channel: action.HTTP, Operation: method, Target: u.String()}, URL: u}
		}
		for _, s := range file.Services {
			terms := s.Terms(sub)
			if s.compiled() == nil || !terms.Confirm.Valid() || terms.Rule == action.Session && (terms.Name == "" || terms.Risk == action.HighImpact) {
				t.Errorf("got %+v", terms)
			}
		}
	})
}
