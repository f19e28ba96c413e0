package console_test

import (
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestSimilarCallsAreGrantedForAWhileAndRevokedAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.runAgent()
	tab := r.signedIn("")
	tab.AddAuthenticator(false)
	tab.EnrolPasskey(passphrase)
	read := r.ask("GET /api/notes")
	tab.Go("inbox/" + read.ID)
	tab.Fill("Grant this for", "3600")
	tab.Approve(read.ID)
	r.want(read, action.Completed, "")

	first := r.ask("POST /api/notes/1 {}")
	tab.Go("inbox/" + first.ID)
	tab.Fill("Allow similar calls for", "900")
	tab.PressIn(consoletest.Card(first.ID), "Allow similar calls")
	r.want(first, action.Completed, "")
	r.want(r.ask("POST /api/notes/2 {}"), action.Completed, "")
	grants := gatewaytest.Must(t, r.Admin, wire.Sessions, wire.None{})[0].Grants
	for i, want := range []time.Duration{time.Hour, 15 * time.Minute} {
		if left := grants[i].Until.Sub(r.Clock.Now()); left > want || left < want-5*time.Minute {
			t.Errorf("%q lasts %v, want %v", grants[i].Words, left, want)
		}
	}

	tab.Go("sessions")
	look(t, tab, "sessions-with-grants", grants[0].Words, grants[1].Words, "no sandbox")
	tab.Press("Revoke this grant: " + grants[1].Words)
	look(t, tab, "revoke-grant", "keeps its other grants")
	tab.PressIn("dialog", "Revoke")
	tab.Until("one grant", `() => document.querySelectorAll('.grant').length === 1`)
	r.want(r.ask("GET /api/notes"), action.Completed, "")
	r.CardOf(r.ask("POST /api/notes/3 {}"))
	r.wantSeen("GET /api/notes", "POST /api/notes/1", "POST /api/notes/2", "GET /api/notes")
}

func TestAnOwnerFindsTheSessionsThatUsedTheirService(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addBilling(r.target.URL)
	outsider := r.AddApprover("outsider")
	r.runAgent()
	private := r.ask("GET /api/private")
	r.ApproveNext()
	r.want(private, action.Completed, "")
	tab := r.signedIn("sre-one")
	tab.Go("sessions")
	tab.See("No agent is using your services")

	change := r.ask("PATCH /v1/routing/eu {}")
	session := wire.Named{Name: r.CardOf(change).SessionID}
	tab.See("It holds no grant that is yours to see.")
	tab.Approve(change.ID)
	r.want(change, action.Completed, "")
	tab.Go("sessions")
	tab.See("Past sessions", "Live", "1 change")
	gatewaytest.Must(t, r.Admin, wire.Revoke, session)
	tab.Press("1 change")
	look(t, tab, "session-of-an-owner", "Revoked", "It made 1 change and 0 reads.", "only what is yours to see", "/v1/routing/eu")
	if tab.Press("All"); strings.Contains(tab.Text("main"), "/api") {
		t.Errorf("the owner reads of another service:\n%s", tab.Text("main"))
	}
	if past, live := gatewaytest.Must(t, outsider, wire.LoggedSessions, wire.LogQuery{}).Sessions, gatewaytest.Must(t, outsider, wire.Sessions, wire.None{}); len(past)+len(live) > 0 {
		t.Errorf("someone with no role sees %+v and %+v", past, live)
	}
}
