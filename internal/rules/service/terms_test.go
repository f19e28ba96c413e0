package service

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/gitwire"
)

const shop = `
service: shop
active_owner: sre-one
approval_rules: {read: session, change: per_call, never: prohibited}
actions:
  read:
    match:
      - GET /v1/customers/{id}
      - GET /v1/customers
      - GET /v1/projects/{id}/issues/{n}
      - GET /v1/projects/{group}/{name}/issues/{n}
      - GET /v1/teams/a%2Fb
      - /v1/open/
      - POST /v1/search
      - GET /v1/admin/health
      - GET /v1/report.csv
      - HEAD /v1/export
      - ssh systemctl *
      - ssh uptime
      - ssh sudo reboot --help
      - ssh bash -s
      - ssh git *
      - ssh git branch -d *
      - ssh sh -c cat
      - git fetch
      - git push refs/heads/*
  change:
    match: ["PATCH /v1/routing/{name}", "ssh systemctl restart *", "git push refs/heads/main"]
    risk: bounded
    rollback: Put it back.
  never:
    match:
      - GET /v1/customers/export
      - GET /v1/customers/{id}/keys
      - POST /v1/open/vendor-keys
      - DELETE /v1/open/{id}
      - /v1/admin/
      - GET /v1/report.pdf
      - GET /v1/export
      - internal.example.com/
      - /secret.git/
      - ssh systemctl stop *
      - ssh reboot
      - ssh git branch -D *
      - POST /v1/open/admin.php
      - ssh rm -rf /data
      - git push refs/heads/release/*
`

func mustParse(t testing.TB, text string) File {
	t.Helper()
	f, problems := parse("s.yaml", []byte(text), nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return f
}

// request takes "METHOD PATH-OR-URL", then headers as "Name: value".
func request(t testing.TB, line string, headers ...string) Subject {
	t.Helper()
	method, target, _ := strings.Cut(line, " ")
	if strings.HasPrefix(target, "/") {
		target = "https://api.example.com" + target
	}
	u, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	a := action.Action{Channel: action.HTTP, Operation: method, Target: target, Header: http.Header{}}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		a.Header[name] = append(a.Header[name], value)
	}
	return Subject{Action: a, URL: u, Git: gitwire.Recognise(a)}
}

func command(line string) Subject {
	a := action.Action{Channel: action.SSH, Target: "deploy@db:22", Operation: line, Body: action.BodyOf([]byte("0000"))}
	return Subject{Action: a, Shell: true, Git: gitwire.Recognise(a)}
}

func TestHTTPSpellings(t *testing.T) {
	s := mustParse(t, shop).Services[0]
	for want, lines := range map[string][]string{
		"read": {
			"GET /v1/customers/cus_AbC", "HEAD /v1/customers/1", "GET /v1/customers/100%25", "GET /v1/customers/a%3Fb;c", "PUT /v1/open/a%2Fb",
			"GET /v1/projects/7/issues/1", "GET /v1/projects/group%2Fproject/issues/1", "GET /v1/teams/a%2Fb",
			"GET /v1/customers/a%40b.example?expand=1", "GET /v1/customers", "GET /v1/%63ustomers/1",
			"GET /v1/admin/health", "GET /v1/report.csv",
			"PUT /v1/open/a/b/", "POST /v1/search?_method=", "GET /v1/projects/index.php/issues/1", "GET /v1/open/vendor-keys", "GET https://API.example.com.:8443/v1/customers/1",
		},
		"change": {"PATCH /v1/routing/EU"},
		"": {
			"GET /v1/customers/1%2Fcards", "GET /v1/customers/1%252Fcards", "GET /v1/customers/1%5Ccards", "GET /v1/projects/7%3F/issues/1",
			"DELETE /v1/customers/1", "get /v1/customers/1", "GET /V1/customers/1", "GET /v1/customers/1/",
			"GET /v1//customers/1", "GET /v1/customers/;x", "GET /v1/customers/%20", "GET /v1/customers/%2F", "GET /v1/open//a",
			"POST /v1/search?_method=PUT", "PATCH /v1/Routing/eu", "GET /v1/customers/%252e%252e", "GET /", "GET https://api.example.com",
		},
		"never": {
			"POST /v1/open/vendor-keys", "post /v1/open/vendor-keys", "POST /v1/open/Vendor-Keys", "POST /v1/open/vendor-keys/",
			"POST /v1/open//vendor-keys", "POST //v1/open/vendor-keys//", "POST /v1/open/vendor-keys;a=b", "POST /v1;x/open/vendor-keys",
			"POST /v1/open/vendor%2Dkeys", "POST /v1/open/vendor%252Dkeys", "POST /v1/open/vendor%25u002Dkeys", "POST /v1/open%2Fvendor-keys",
			"POST /v1/open%5Cvendor-keys", "POST /v1/open/vendor-keys.", "POST /v1/open/vendor-keys%20", "POST /v1/open/vendor-keys.json",
			"POST /v1/open/vendor-keys.en.json/", "POST /v1/open/vendor-keys%00.png", "POST /v1/open/vendor-keys%3Fa/b", "POST /v1/open/vendor-keys;/x",
			"POST /v1/open/vendor-%E2%84%AAey%C5%BF", "POST /v1/open/x%2F..%2Fvendor-keys", "POST /v1/open/x/..;/vendor-keys",
			"POST /v1/open/vendor-keys;a%2Fb", "POST /v1/open/%EF%BD%96endor-keys",
			"GET /v1/customers/EXPORT", "HEAD /v1/customers/export", "GET /v1/customers/1%2Fkeys", "GET /v1/customers/a%2Fb/KEYS",
			"GET /v1/admin", "GET /v1/admin/%68ealth", "GET /v1/ADMIN/users", "HEAD /v1/export", "GET /v1/report.PDF", "GET /v1/report",
			"POST /v1/open/7?_method=delete", "POST /v1/open/7?a=1;%5Fmethod=DELETE", "POST /v1/open/7?.method=DELETE",
			"POST /v1/open/index.php/vendor-keys", "POST /Index.php/v1/open/vendor-keys", "POST /v1/open/admin.php/x", "POST /v1/open/7?[_method]a=b]=DELETE",
			"GET https://Internal.example.com./v1/customers/1", "GET /a%" + strings.Repeat("25", 500) + "41",
		},
	} {
		for _, line := range lines {
			if got := s.Terms(request(t, line)); got.Name != want {
				t.Errorf("%s is %+v, want %q", line, got, want)
			}
		}
	}
}

func TestOverridingHeaders(t *testing.T) {
	s := mustParse(t, shop).Services[0]
	for _, c := range [][3]string{
		{"POST /v1/open/7", "X-HTTP-Method-Override: DELETE", "never"},
		{"POST /v1/open/7", "x_http.method: put, delete", "never"},
		{"POST /v1/search", "X-Method-Override: PUT", ""},
		{"POST /v1/search", "X-Method-Override: POST", "read"},
		{"GET /v1/customers/1", "X-Original-URL: /v1/ADMIN/users?a=1", "never"},
		{"GET /v1/customers/1", "X-Rewrite-Url: https://api.example.com/v1/export", "never"},
		{"GET /v1/customers/1", "X-Original-URL: /elsewhere", ""},
		{"GET /v1/customers/1", "X-Forwarded-Host: internal.example.com", "never"},
		{"GET /v1/customers/1", `Forwarded: for=x;Host="internal.example.com"`, "never"},
		{"GET /v1/customers/1", "X-Method-Override: " + strings.Join(strings.Split("abcdefghijklmnopqrst", ""), ","), "never"},
	} {
		if got := s.Terms(request(t, c[0], c[1])); got.Name != c[2] {
			t.Errorf("%s with %s is %+v, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestOverridingBodies(t *testing.T) {
	const form, parts = "application/x-www-form-urlencoded", "multipart/form-data; boundary=B"
	part := func(name string) string {
		return "--B\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\nDELETE\r\n--B--\r\n"
	}
	s := mustParse(t, shop).Services[0]
	for _, c := range []struct{ contentType, body, want string }{
		{form, "amount=1&payment_method=card", "read"},
		{form, "a=1&_method=DELETE", "never"},
		{"", "_method=DELETE", "never"},
		{parts, part("file"), "read"},
		{parts, part("_method"), "never"},
		{parts, "--B\r\nbroken", "never"},
		{"application/json", `{"a": "&_method=DELETE&"}`, "read"},
		{"application/json", `{"_method": "DELETE"}`, "never"},
	} {
		sub := request(t, "POST /v1/open/7", "Content-Type: "+c.contentType)
		sub.Action.Body = action.BodyOf([]byte(c.body))
		sub.Body = []byte(c.body)
		if got := s.Terms(sub).Name; got != c.want {
			t.Errorf("%q is %q, want %q", c.body, got, c.want)
		}
		if sub.Action.Operation = http.MethodPut; (s.Terms(sub).Name == "never") != (c.want == "never" && c.contentType == form) {
			t.Errorf("in a PUT, %q is %+v", c.body, s.Terms(sub))
		}
	}
}

func TestABodyThatIsNotAtHandIsWatched(t *testing.T) {
	s := mustParse(t, shop).Services[0]
	for _, c := range [][3]string{
		{"POST /v1/search", "POST", "sent"}, {"POST /v1/search", "PUT", "cut"},
		{"POST /v1/open/7", "PUT", "sent"}, {"POST /v1/open/7", "DELETE", "cut"},
		{"POST /v1/customers/1", "PUT", "sent"}, {"POST /v1/customers/export", "GET", "cut"},
	} {
		sub := request(t, c[0], "Content-Type: application/json")
		sub.Action.Body.Streamed = true
		if _, err := io.ReadAll(s.Watch(sub, strings.NewReader(`{"_method": "`+c[1]+`"}`), -1)); (err != nil) != (c[2] == "cut") {
			t.Errorf("%s asking for %s gave %v, and should be %s", c[0], c[1], err, c[2])
		}
	}
	for encoding, want := range map[string]string{"gzip": "read", "br": "never"} {
		sub := request(t, "POST /v1/open/7", "Content-Type: application/json", "Content-Encoding: "+encoding)
		if sub.Action.Body.Streamed = true; s.Terms(sub).Name != want {
			t.Errorf("JSON in %s is %+v, want %s", encoding, s.Terms(sub), want)
		}
	}
}

func TestSSHSpellings(t *testing.T) {
	s := mustParse(t, shop).Services[0]
	for want, lines := range map[string][]string{
		"read":   {"uptime", "systemctl", "systemctl status billing.service", "systemctl status reboot", "sudo reboot --help", "git status", "git branch -d old"},
		"change": {"systemctl restart billing", "systemctl --no-block restart billing"},
		"": {
			"uptime -p", "uptime ", " uptime", "sudo uptime", "systemctl status a; id", "systemctl status $(id)", "systemctl status 'a'",
			"systemctl status a\nid", "systemctl status a\n", "systemctl status *", "systemctl  status", "systemctlx", "echo reboot", "rm /data", "",
			"sudo systemctl restart billing",
		},
		"never": {
			"reboot", " reboot ", "reboot now", "/sbin/reboot", "sudo -n reboot", "sudo -u root /sbin/REBOOT", `re'bo'"ot"`, `\reboot`,
			"uptime; reboot", "uptime&&reboot", "echo $(reboot)", "echo `reboot`", "sh -c 'reboot'", `bash -lc "cd /; reboot"`, "A=1 reboot",
			"nohup timeout 5 reboot >/dev/null 2>&1 &", ">/dev/null reboot", "{ reboot; }", "if true; then reboot; fi", "re\\\nboot",
			"systemctl stop db", "systemctl  stop\tdb", "systemctl --now stop db", "systemctl -H db stop db", "systemctl${IFS}stop db",
			"git branch -d -D old", "echo >`reboot`", "rm -fr /data/", "rm -r -f //data", "rm /tmp/a /data -rf", "sudo reboot --help; reboot",
			"git receive-pack --stateless-rpc shop.git", "git-receive-pack 'shop.git'; true",
		},
	} {
		for _, line := range lines {
			if got := s.Terms(command(line)); got.Name != want {
				t.Errorf("%q is %+v, want %q", line, got, want)
			}
		}
	}
	script := command("bash -s")
	script.Body = []byte("cd /\nreboot\n")
	if got := s.Terms(script); got.Rule != action.Prohibited {
		t.Errorf("a script on standard input is %+v", got)
	}
	for line, want := range map[string]action.Rule{"bash -s": action.PerCall, "sh -c cat": action.Session} {
		piped := command(line)
		if piped.Action.Body = (action.Body{Streamed: true}); s.Terms(piped).Rule != want {
			t.Errorf("%s, with input that is still to come, is %+v", line, s.Terms(piped))
		}
	}
}

func TestGit(t *testing.T) {
	s := mustParse(t, shop).Services[0]
	forward := func(name string) action.RefUpdate { return action.RefUpdate{Name: "refs/" + name, Old: "a", New: "b"} }
	forced := action.RefUpdate{Name: "refs/heads/x", Old: "a", New: "b", PossiblyForced: true}
	const pushType = "Content-Type: application/x-git-receive-pack-request"
	for _, c := range []struct {
		want string
		refs []action.RefUpdate
	}{
		{"read", []action.RefUpdate{forward("heads/x"), {Name: "refs/heads/new", New: "b"}}},
		{"change", []action.RefUpdate{forward("heads/x"), forward("heads/main")}},
		{"change", []action.RefUpdate{forward("heads/Main")}},
		{"never", []action.RefUpdate{forward("heads/main"), forward("heads/RELEASE/1")}},
		{"", []action.RefUpdate{forward("heads/x"), forward("tags/v1")}},
		{"", []action.RefUpdate{forced}},
		{"", []action.RefUpdate{forward("heads/main"), forced}},
		{"", []action.RefUpdate{{Name: "refs/heads/x", Old: "a"}}},
		{"", nil},
	} {
		for _, sub := range []Subject{command("git-receive-pack 'shop.git'"), request(t, "POST /shop.git/git-receive-pack", pushType)} {
			sub.Git.Refs = c.refs
			if got := s.Terms(sub); got.Name != c.want {
				t.Errorf("%v over %s is %+v, want %q", c.refs, sub.Action.Channel, got, c.want)
			}
		}
	}
	for line, want := range map[string]action.Rule{
		"GET /shop.git/info/refs?service=git-upload-pack":    action.Session,
		"GET /shop.git/info/refs?service=git-receive-pack":   action.Session,
		"GET /secret.git/info/refs?service=git-upload-pack":  action.Prohibited,
		"GET /secret.git/info/refs?service=git-receive-pack": action.Prohibited,
	} {
		if got := s.Terms(request(t, line)); got.Rule != want {
			t.Errorf("%s is %+v, want %s", line, got, want)
		}
	}
	for _, line := range []string{"POST /v1/charges%3F/git-receive-pack", "POST /v1/charges/git-receive-pack?_method=PUT"} {
		for _, git := range []action.Git{{Step: action.GitPush, Refs: []action.RefUpdate{forward("heads/x")}}, {Step: action.GitListing}} {
			sub := request(t, line, pushType)
			sub.Git = &git
			if got := s.Terms(sub); got.Rule != action.PerCall {
				t.Errorf("%s, which only resembles a %s, is %+v", line, git.Step, got)
			}
		}
	}
}

func TestACatchAllLeavesNamedCallsQuiet(t *testing.T) {
	s := mustParse(t, `{service: s, active_owner: o, approval_rules: {read: session, rest: prohibited}, actions: {
  read: {match: ["GET /users/{$}", "GET /tickets.json", "GET /files/", "GET /a/{id}", "ssh ls *", git fetch, git push refs/*]},
  rest: {match: [/, "ssh *"]}}}`).Services[0]
	for _, sub := range []Subject{
		request(t, "GET /users/"), request(t, "GET /tickets.json"), request(t, "GET /files/"), request(t, "HEAD /a/B.txt"),
		request(t, "GET /r/info/refs?service=git-receive-pack"), command("ls -l"), command("git-upload-pack 'r'"),
	} {
		if got := s.Terms(sub); got.Rule != action.Session {
			t.Errorf("%s is %+v", sub.Action.Line(), got)
		}
	}
	if got := s.Terms(command("ls; id")); got.Rule != action.Prohibited {
		t.Errorf("shell syntax escapes the catch-all: %+v", got)
	}
}

func TestDefaultsSurviveJSON(t *testing.T) {
	stored, err := json.Marshal(mustParse(t, "require_purpose: true\napproval_timeout: 5m"+shop).Services[0])
	if err != nil {
		t.Fatal(err)
	}
	s := new(Service)
	if err := json.Unmarshal(stored, s); err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	for line, want := range map[string]action.Terms{
		"GET /v1/customers":   {Name: "read", Rule: action.Session, Risk: action.Routine, Confirm: action.Click},
		"PATCH /v1/routing/a": {Name: "change", Rule: action.PerCall, Risk: action.Bounded, Confirm: action.Click, Rollback: "Put it back."},
		"GET /other":          {Rule: action.PerCall, Risk: action.HighImpact, Confirm: action.Passkey},
	} {
		sub := request(t, line)
		want.Timeout, want.NeedsPurpose = 5*time.Minute, true
		all.Go(func() {
			if got := s.Terms(sub); got != want {
				t.Errorf("%s is %+v, want %+v", line, got, want)
			}
		})
	}
	all.Wait()
}

func TestPatternsThatDoNotCompileAllowNothing(t *testing.T) {
	s := &Service{Actions: []Action{{Name: "a", Rule: action.Session, Match: []string{"/", "/{"}}}}
	if got := s.Terms(request(t, "GET /")); got.Rule != action.Prohibited {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkTerms(b *testing.B) {
	s, sub := mustParse(b, shop).Services[0], request(b, "GET /v1/customers/cus_123", "Accept: */*")
	for b.Loop() {
		s.Terms(sub)
	}
}
