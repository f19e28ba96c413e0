package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

const billing = `service: billing-api
active_owner: billing-oncall
backup_owner: duty-manager
escalation: duty-manager
approval_rules:
  read_customer_records: session
  change_payment_routing: per_call
  create_vendor_credentials: prohibited
credentials: [billing-admin]
approval_timeout: 10m
actions:
  read_customer_records:
    match: ["GET /v1/customers/{id}"]
  change_payment_routing:
    match: ["PATCH /v1/routing/{name}"]
    risk: bounded
    rollback: Restore the previous provider with the same call.
  create_vendor_credentials:
    match: ["POST /v1/vendor-keys"]
---
role: billing-oncall
calendar: billing.ics
`

// addBilling applies a service at a URL. It is sre-one's for an hour and then
// sre-two's, and duty-manager backs both. It gives their clients.
func (r *rig) addBilling(url string) map[string]*client.Client {
	r.t.Helper()
	people := map[string]*client.Client{}
	for _, name := range []string{"sre-one", "sre-two", "duty-manager"} {
		people[name] = r.AddApprover(name)
	}
	r.AddCredential(credential.Credential{Name: "billing-admin", URLs: []string{url + "/v1"}}, secret)
	turn := r.Clock.Now().UTC().Add(time.Hour)
	shift := func(name string, from time.Time) string {
		const stamp = "20060102T150405Z"
		return fmt.Sprintf("BEGIN:VEVENT\nUID:%[1]s\nDTSTAMP:%[2]s\nDTSTART:%[2]s\nDTEND:%[3]s\nSUMMARY:On call\nATTENDEE:mailto:%[1]s@example.com\nEND:VEVENT\n",
			name, from.Format(stamp), from.Add(8*time.Hour).Format(stamp))
	}
	calendar := "BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:test\n" + shift("sre-one", turn.Add(-8*time.Hour)) + shift("sre-two", turn) + "END:VCALENDAR\n"
	dir := r.t.TempDir()
	for name, content := range map[string]string{"billing.yaml": billing, "billing.ics": calendar} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			r.t.Fatal(err)
		}
	}
	file, problems := service.Load(filepath.Join(dir, "billing.yaml"))
	if len(problems) > 0 {
		r.t.Fatal(problems)
	}
	plan := gatewaytest.Must(r.t, r.Admin, wire.PlanServices, file)
	gatewaytest.Must(r.t, r.Admin, wire.ApplyServices, wire.Application{File: file, Changes: plan.Changes})
	return people
}

func TestDrillAcrossAShiftChange(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pager := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(pager.Close)
	gatewaytest.Must(t, r.addBilling(r.target.URL)["sre-two"], wire.SetRoute, notify.Route{Kind: notify.Ntfy, URL: credential.Secret(pager.URL + "/topic")})
	outgoing := r.signedIn("sre-one")
	incoming, backup := outgoing.NewProfile(r.URL), outgoing.NewProfile(r.URL)
	incoming.Phone()
	incoming.SignIn("sre-two", passphrase)
	backup.SignIn("duty-manager", passphrase)
	turn := *gatewaytest.Must(t, r.Local, wire.OnCall, wire.OnCallQuery{Name: "billing-api"}).Until
	r.Clock.Advance(turn.Sub(r.Clock.Now()) - 5*time.Minute)

	read := r.ask("GET /v1/customers/42")
	outgoing.Approve(read.ID)
	r.want(read, action.Completed, "")
	change := r.ask(`PATCH /v1/routing/eu {"provider":"backup"}`)
	card, seen := consoletest.Card(change.ID), r.Cards(1)[0]
	outgoing.SeeIn(card, "Change payment routing?", "Bounded", "Restore the previous provider", "Approve", "Pass on")
	backup.SeeIn(card, "Waiting for sre-one", "duty-manager as backup, from")

	incoming.Go("shifts")
	incoming.See("Yours next", "billing-admin", "PATCH "+r.target.URL+"/v1/routing/eu")
	incoming.Press("Confirm my notifications")
	incoming.See("Notifications confirmed")
	incoming.Press("Adopt")
	incoming.Press("Adopt")
	incoming.See("Adopted by")

	r.Clock.Advance(turn.Sub(r.Clock.Now()))
	incoming.See("Yours now", "sre-two as owner")
	if code := refusal(outgoing, wire.Approve.Name, wire.Approval{RequestID: change.ID, Digest: seen.Digest}); code != wire.Forbidden {
		t.Fatalf("the old owner's approval gave %q", code)
	}
	outgoing.Until("the old owner's card to go", `(card) => !document.querySelector(card + ' .primary')`, card)
	r.wantSeen("GET /v1/customers/42")
	incoming.Approve(change.ID)
	r.want(change, action.Completed, "")
	r.want(r.ask("GET /v1/customers/43"), action.Completed, "")

	backup.Go("activity/" + change.ID)
	backup.See("It ran, and the target answered 200.", "Approval refused", "by sre-one", "by sre-two", "These records are authentic")
	r.wantStory(
		"session.started", "approval.granted sre-one", "action.finished",
		"approval.pending", "shift.route_confirmed sre-two", "shift.adopted sre-two", "shift.changed",
		"approval.refused sre-one", "approval.granted sre-two", "action.started", "action.finished")
}

// wantStory checks that the log has these events in this order, each by the approver named.
func (r *rig) wantStory(want ...string) {
	r.t.Helper()
	var told []string
	for _, e := range r.Log(wire.LogQuery{}) {
		told = append(told, string(e.Event)+" "+e.Approver)
	}
	rest := told
	for _, step := range want {
		i := slices.IndexFunc(rest, func(line string) bool { return strings.HasPrefix(line, step) })
		if i < 0 {
			r.t.Fatalf("the log lacks %q in its place:\n%s", step, strings.Join(told, "\n"))
		}
		rest = rest[i+1:]
	}
}

func TestEmergencyIncidentExceptionAndHandover(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	owner := r.addBilling(r.target.URL)["sre-one"]
	tab := r.signedIn("")
	tab.AddAuthenticator(true)
	tab.EnrolPasskey(passphrase)

	tab.Press("Incidents")
	tab.Press("Open an incident")
	tab.Fill("Reference", "INC-482")
	tab.Press("billing-api")
	tab.Press("change payment routing")
	tab.Press("Open")
	tab.Press("This is an emergency: use my passkey")
	tab.Press("Open")
	tab.Press("Delegate: INC-482")
	tab.Fill("Delegate", "sre-two")
	tab.Press("Delegate")
	tab.See("delegate sre-two")
	tab.Press("Close: INC-482")
	tab.Press("Close")
	tab.See("No incident is open.")

	gatewaytest.Must(t, owner, wire.OfferShift, wire.Offer{Service: "billing-api", To: gatewaytest.Admin})
	tab.Press("Shifts")
	tab.Press("Accept the shift")
	tab.Press("Accept")
	tab.Press("Hand over")
	tab.Press("Offer") // to whoever is next
	tab.See("sre-two by offer")

	tab.Press("Incidents")
	tab.Press("Make an exception")
	tab.Fill("Who may decide", "sre-one")
	tab.Fill("Reason", "Finishing the migration")
	inZone := func(name string) {
		consoletest.Call(tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name})
	}
	inZone("America/St_Johns")
	due := r.Clock.Now().AddDate(0, 0, 3)
	tab.Fill("Review by", due.Format(time.DateOnly))
	tab.Press("Make it")
	tab.See("sre-one may decide")
	inZone("Pacific/Auckland")
	tab.Go("shifts")
	tab.Go("incidents")
	tab.See("review by " + due.Format("Jan 2, 2006"))
	tab.Press("End")
	tab.Press("End")
	tab.See("Awaits review")
	tab = tab.NewProfile(r.URL + "/#/incidents")
	tab.SignIn("duty-manager", passphrase)
	tab.Press("Review")
	tab.Fill("What you found", "Nothing amiss")
	tab.Press("Mark as reviewed")
	tab.See("No exception lasts")
	r.wantStory("incident.opened admin", "incident.delegated", "incident.closed", "shift.accepted admin", "shift.offered admin",
		"exception.opened admin", "exception.ended", "exception.reviewed")
}

func TestABackupIsShownAsStandingInOnceTheOwnerIsRemoved(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addBilling(r.target.URL)
	tab := r.signedIn("duty-manager")
	tab.Go("shifts")
	gatewaytest.Must(t, r.Admin, wire.RemoveApprover, wire.Named{Name: "sre-one"})
	look(t, tab, "shift-standing-in", "You are standing in", "duty-manager standing in")
}
