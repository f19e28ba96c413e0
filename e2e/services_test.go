package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/testenv"
)

// servicesPrelude plays the reader of docs/reference/services.md, who types a passphrase
// when asked, and copies each id from the listing before.
const servicesPrelude = `set -e
yett() { command yett --passphrase-file passphrase "$@"; }
id_in() {
	key=$1; shift
	until id=$(yett --json "$@" | sed -n "s/.*\"$key\":\"\([^\"]*\)\".*/\1/p"); [ -n "$id" ]; do sleep 0.1; done
	echo "$id"
}
`

func TestTheServicesGuideWorksAsWritten(t *testing.T) {
	t.Parallel()
	curl(t)
	h, target, slack := newHome(t), newTally(t), newTally(t)
	guide, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "services.md"))
	if err != nil {
		t.Fatal(err)
	}
	h.write("billing-token", tallyToken)
	h.write("slack-url", slack.URL)
	script := servicesPrelude
	ids := strings.NewReplacer("https://billing.example.com", target.URL, "explain REQUEST_ID", "explain $request",
		"yett approve REQUEST_ID", "request=$(id_in request_id pending); yett approve $request", "yett pass REQUEST_ID", "yett pass $(id_in request_id pending)",
		"GRANT_ID", "$(id_in grant_id sessions)", "EXCEPTION_ID", "$(id_in id exception)")
	for _, block := range regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		if block[1] == "yaml" {
			h.write("billing.yaml", block[2])
		} else {
			script += ids.Replace(block[2])
		}
	}
	// The agents that the guide leaves running end with the script's process group.
	run := h.start(h.program(testenv.Program(t, "bash", "bash"), "-c", "trap 'echo status $?; kill 0' EXIT\n"+script))
	run.wait()
	mentions(t, run.output(), "status 0", "sre-one (owner)", "You now answer for billing", "sre-two decides on change_routing", "Reviewed exc_")

	testenv.Eventually(t, "both calls", func() bool { return len(target.reached()) == 2 })
	granted := h.events("approval.granted")
	if len(granted) != 2 || granted[0].Approver != "sre-one" || granted[1].Approver != "duty-manager" {
		t.Errorf("the owner and then the backup should have decided: %+v", granted)
	}
	if len(h.events("session.grant_carried_over")) != 1 || len(slack.reached()) == 0 {
		t.Error("the grant was not carried over, or the incoming owner was never notified")
	}
}

func TestServiceFilesAreCheckedAndAppliedWithConsent(t *testing.T) {
	t.Parallel()
	const file = "service: billing\nactive_owner: oncall\ncredentials: [api]\napproval_rules: {read: session}\nactions: {read: {match: 'GET /v1/'}}\n---\nrole: oncall\ncalendar: oncall.ics\n"
	next := time.Now().AddDate(0, 0, 7).UTC()
	calendar := "BEGIN:VCALENDAR\nVERSION:2.0\nBEGIN:VEVENT\nUID:1\nDTSTART:" + next.Format("20060102T150405Z") + "\nDURATION:PT1H\nSUMMARY:On call - stranger\nEND:VEVENT\nEND:VCALENDAR\n"
	h := emptyHome(t)
	h.write("oncall.ics", calendar)
	mentions(t, h.start(h.command("service", "check", h.write("good.yaml", file))).succeeds(), "well formed")
	h.turnsDown(h.command("service", "check", h.write("bad.yaml", strings.Replace(file, "credentials", "secrets", 1))), "", 1, "bad.yaml:3")

	h = newHome(t)
	h.write("oncall.ics", calendar)
	path := h.write("billing.yaml", file)
	h.turnsDown(h.person("service", "apply", path), "", 1, "api")
	target := h.bindTally()
	mentions(t, h.start(h.command("service", "check", path)).succeeds(), "Warning", "stranger")
	h.atKeyboard("service", "apply", path).sees("Apply?").types("\r").sees("nothing was changed").exits(1)
	h.turnsDown(h.command("service", "oncall", "billing"), "", 1, "no service")

	proposed := h.start(h.command("service", "apply", path, "--console", "--json"))
	h.approveNext()
	omits(t, proposed.succeeds(), "null")
	mentions(t, h.start(h.command("service", "oncall", "billing", "--json", "--at", "1h")).succeeds(), `"owner":null`, `"backup":null`, `"escalation":null`, `"until":`)
	mentions(t, h.start(h.command("service", "explain", "get", target.URL+"/v1/x")).succeeds(), "is read in billing")
	mentions(t, h.start(h.command("service", "explain", "ssh", "web", "ls -l")).succeeds(), "no credential")
	h.ok("service", "apply", h.write("strict.yaml", strings.Replace(file, "session", "per_call", 1)))
	if plan := h.ok("service", "apply", h.write("loose.yaml", "team: payments\n"+file)); !strings.HasPrefix(plan, "  LOOSER") || !strings.Contains(plan, "payments") {
		t.Errorf("the looser change should come first:\n%s", plan)
	}
	h.turnsDown(h.person("service", "remove", "billing"), "", 1, "still owns api")
}

func TestJoiningAndNotifications(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	invite := decode[map[string]string](t, h.ok("approver", "add", "sre-one", "--json"))["invite"]
	k := h.atKeyboard("approver", "join").whispers("Invite", invite).whispers("Choose", passphrase).whispers("again", passphrase)
	k.sees("joined as sre-one").exits(0)
	omits(t, k.shown.String(), invite)
	h.turnsDown(h.person("approver", "join", invite), "", 1, "used")

	var key atomic.Value
	key.Store("not yet known")
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); testenv.VerifyWebhook(r.Header, body, key.Load().(string)) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer receiver.Close()
	notify := []string{"--as", "sre-one", "approver", "notify"}
	omits(t, h.turnsDown(h.person(append(notify, "slack")...), receiver.URL+"/secret-path", 1, "did not go through"), "secret-path")
	omits(t, h.turnsDown(h.person(append(notify, receiver.URL+"/secret-path")...), "", 2, "standard input"), "secret-path")
	printed := h.feed(receiver.URL+"/secret-path\n", append(notify, "webhook")...)
	h.turnsDown(h.person(notify...), "", 1, "did not go through")
	key.Store(strings.TrimSpace(printed))
	h.ok(notify...)
	omits(t, h.ok("approver", "list", "--json")+h.ok("audit", "log", "--json"), "secret-path", "whsec_")

	h.ok(append(notify, "off")...)
	h.turnsDown(h.person(notify...), "", 1, "no notification route")
	h.ok("approver", "remove", "sre-one")
	omits(t, h.ok("approver", "list"), "sre-one")
}
