package gateway_test

import (
	"crypto/rand"
	"testing"
	"time"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestAStepBackLengthensNothing(t *testing.T) {
	const back = 100 * time.Hour
	for name, step := range map[string]func(*team){
		"while open": func(m *team) { m.StepBack(back) },
		"while locked": func(m *team) {
			must(m.rig, m.Local, wire.Lock, wire.None{})
			m.Clock.Advance(-back)
			m.Unlock()
			testenv.Eventually(m.t, "the step's record", func() bool { return len(m.Log(wire.LogQuery{Search: "vault.clock_stepped"})) > 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTeam(t)
			end := m.Clock.Now().Add(time.Hour)
			must(m.rig, m.one, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{Reference: "INC-1", Services: []string{"billing"}, Actions: []string{"read"}, ExpiresAt: end}})
			must(m.rig, m.one, wire.OpenException, wire.NewException{Exception: wire.Exception{Service: "billing", Approver: "sre-two", Reason: "migration", Until: end, ReviewBy: end}})
			invite := must(m.rig, m.Admin, wire.AddApprover, wire.NewApprover{Name: "late"}).Invite
			token := must(m.rig, m.Admin, wire.AddRunner, wire.NewRunner{Name: "ci", ExpiresAt: end}).Token
			code := must(m.rig, m.Local, wire.Enrol, wire.Enrolling{Key: rand.Text(), Name: "laptop"}).Code

			step(m)
			if open := must(m.rig, m.Admin, wire.ListIncidents, wire.None{}); len(open) != 1 || end.Sub(open[0].ExpiresAt).Round(time.Hour) != back {
				t.Errorf("the incidents are %+v, and one should have its hour left", open)
			}
			if open := must(m.rig, m.Admin, wire.ListExceptions, wire.None{}); len(open) != 1 || end.Sub(open[0].Until).Round(time.Hour) != back {
				t.Errorf("the exceptions are %+v, and one should have its hour left", open)
			}
			m.Clock.Advance(73 * time.Hour)
			refused(m.rig, wire.WrongProof, m.Local, wire.Join, wire.Joining{Invite: invite, Passphrase: gatewaytest.Passphrase})
			refused(m.rig, wire.WrongProof, m.Local, wire.Enrol, wire.Enrolling{Key: rand.Text(), Name: "runner", Token: token})
			refused(m.rig, wire.NotFound, m.SignIn(gatewaytest.Admin), wire.ConfirmDevice, wire.DeviceCode{Code: code})
		})
	}
}

func TestAStepBackDoesNotLengthenAHandover(t *testing.T) {
	m := newTeam(t)
	must(m.rig, m.one, wire.OfferShift, wire.Offer{Service: "billing", To: "backup", Until: m.Clock.Now().Add(time.Minute)})
	must(m.rig, m.backup, wire.AcceptShift, wire.Named{Name: "billing"})
	m.StepBack(time.Hour)
	m.Clock.Advance(10 * time.Minute)
	if duty := must(m.rig, m.Local, wire.OnCall, wire.OnCallQuery{Name: "billing"}); *duty.Owner != "sre-one" {
		t.Errorf("ten minutes on, a minute's handover still makes %s the owner", *duty.Owner)
	}
}

func TestAStepBackRevivesNoAssertion(t *testing.T) {
	r := newRig(t)
	proof := wire.SignInProof{Assertion: r.assertion(r.Local, r.enrol(r.Admin), wire.ForSignIn, "")}
	must(r, r.Local, wire.SignIn, proof)
	r.Clock.Advance(2 * time.Hour)
	must(r, r.Admin, wire.SetRoute, notify.Route{}) // Any change sweeps, even between two ticks.
	r.StepBack(2 * time.Hour)
	if len(r.Log(wire.LogQuery{Search: "vault.swept"})) == 0 {
		t.Fatal("the spent challenge was not swept")
	}
	refused(r, wire.WrongProof, r.Local, wire.SignIn, proof)
}
