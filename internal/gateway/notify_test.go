package gateway_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestNotificationsReachARealNtfy(t *testing.T) {
	t.Parallel()
	ntfy, m := testenv.StartNtfy(t), newTeam(t)
	route := func(topic string, key credential.Secret) notify.Route {
		return notify.Route{Kind: notify.Ntfy, URL: credential.Secret(ntfy.URL + "/" + topic), Key: key}
	}
	must(m.rig, m.one, wire.SetRoute, route("one", ""))
	refused(m.rig, wire.Conflict, m.one, wire.ConfirmRoute, wire.None{})
	must(m.rig, m.one, wire.SetRoute, route("one", testenv.NtfyToken))
	must(m.rig, m.two, wire.SetRoute, route("two", testenv.NtfyToken))
	must(m.rig, m.one, wire.ConfirmRoute, wire.None{})
	ntfy.Await("one", "Yett can reach you here")

	must(m.rig, m.one, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{Reference: "INC-1", Services: []string{"billing"}, Actions: []string{"change"}}})
	m.ask("PATCH /api/routing?key=private")
	card := m.Cards(1)[0]
	if got := ntfy.Await("one", "Approval needed: billing"); got.Click != card.URL || got.Priority != 4 ||
		!strings.Contains(got.Message, "It is for sre-one to decide") || strings.Contains(got.Message, "private") {
		t.Errorf("the commander got %+v", got)
	}
	must(m.rig, m.one, wire.DelegateIncident, wire.Delegation{Reference: "INC-1", To: "sre-two"})
	if got := ntfy.Await("two", "Approval needed: billing"); got.Click != card.URL {
		t.Errorf("the new delegate got %+v", got)
	}
}

func TestARouteThatFailsIsNotConfirmed(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	var gone atomic.Bool
	pager := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if gone.Load() {
			w.WriteHeader(http.StatusGone)
		}
	}))
	t.Cleanup(pager.Close)
	must(m.rig, m.two, wire.SetRoute, notify.Route{Kind: notify.Ntfy, URL: credential.Secret(pager.URL + "/private-topic")})
	must(m.rig, m.two, wire.ConfirmRoute, wire.None{})
	gone.Store(true)
	must(m.rig, m.one, wire.OfferShift, wire.Offer{Service: "billing", To: "sre-two"})
	testenv.Eventually(t, "the failure to show", func() bool { return m.shift(m.one).Next[0].RouteProblem != "" })
	if next := m.shift(m.one).Next[0]; !next.RouteConfirmed.IsZero() || !strings.Contains(next.RouteProblem, "410") || strings.Contains(next.RouteProblem, "private") {
		t.Errorf("the outgoing owner sees %+v", next)
	}
	gone.Store(false)
	must(m.rig, m.two, wire.ConfirmRoute, wire.None{})
	if next := m.shift(m.one).Next[0]; next.RouteConfirmed.IsZero() || next.RouteProblem != "" {
		t.Errorf("once it works again, the outgoing owner sees %+v", next)
	}
}
