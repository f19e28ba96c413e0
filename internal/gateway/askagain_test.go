package gateway_test

import (
	"crypto/rand"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestNoWordIsLeftForAnAgentThatHasExited(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	key := rand.Text()
	must(r, r.Admin, wire.ConfirmDevice, wire.DeviceCode{Code: must(r, r.Local, wire.Enrol, wire.Enrolling{Key: key}).Code})
	caller, err := r.People.Identify(state.Caller{}, "", key, wire.Agents)
	if err != nil {
		t.Fatal(err)
	}
	s, err := r.Gateway.Attach(caller, wire.Hello{Door: wire.MCP, Instance: rand.Text(), Process: new(action.Process)})
	if err != nil {
		t.Fatal(err)
	}
	ask := gatewaytest.HTTP("GET", r.target.URL+"/api/late", "").Ask
	ask.ID = action.NewRequestID()
	go r.Gateway.Call(t.Context(), s, ask, nil, unheard{})
	r.Cards(1)
	r.Clock.Advance(11 * time.Minute)

	id := wire.Named{Name: ask.ID}
	testenv.Eventually(t, "the card to expire", func() bool { return must(r, r.Admin, wire.Fate, id).CanAskAgain })
	s.Detach()
	testenv.Eventually(t, "the session to end", func() bool { return !must(r, r.Admin, wire.Fate, id).CanAskAgain })
	if _, err := client.Do(t.Context(), r.Admin, wire.AskAgain, id); !wire.Is(err, wire.Conflict) {
		t.Errorf("got %v, want a conflict", err)
	}
}
