package gateway_test

import (
	"slices"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

func (m *team) shift(of *client.Client) wire.Shift {
	m.t.Helper()
	return must(m.rig, of, wire.Shifts, wire.None{})[0]
}

func TestTheBackupAdoptsTheirOwnGrant(t *testing.T) {
	m := newTeam(t)
	first := m.ask("GET /api/first")
	id := m.Cards(1)[0].RequestID
	if sessions := m.shift(m.two).Sessions; len(sessions) != 1 {
		t.Errorf("with only a card open, the shift has the sessions %+v", sessions)
	}
	must(m.rig, m.one, wire.Pass, wire.Named{Name: id})
	m.approve(m.backup)
	m.want(first, action.Completed, "")
	must(m.rig, m.one, wire.OfferShift, wire.Offer{Service: "billing", To: "backup"})
	adoptable := m.shift(m.backup).CanAdopt
	if len(adoptable) != 1 || len(m.shift(m.one).CanAdopt) != 0 {
		t.Fatalf("the incoming owner can adopt %q", adoptable)
	}
	must(m.rig, m.backup, wire.AdoptGrant, wire.Adoption{GrantID: adoptable[0]})
	must(m.rig, m.backup, wire.AcceptShift, wire.Named{Name: "billing"})
	m.want(m.ask("GET /api/again"), action.Completed, "")
}

func TestAnOfferEndsAndDisplacesNobody(t *testing.T) {
	m := newTeam(t)
	service, adoption := wire.Named{Name: "billing"}, wire.Adoption{GrantID: m.grantBy(m.one).ID}
	for _, ender := range []*client.Client{m.one, m.backup} {
		must(m.rig, m.one, wire.OfferShift, wire.Offer{Service: "billing", To: "backup"})
		must(m.rig, m.two, wire.AdoptGrant, adoption)
		must(m.rig, m.backup, wire.AdoptGrant, adoption)
		if next := m.shift(m.two).Next; !slices.Equal(next, []wire.IncomingOwner{{Name: "backup", Offered: true}, {Name: "sre-two"}}) {
			t.Errorf("with an offer open, next are %+v", next)
		}
		refused(m.rig, wire.Forbidden, m.two, wire.EndOffer, service)
		must(m.rig, ender, wire.EndOffer, service)
		refused(m.rig, wire.Forbidden, m.backup, wire.AcceptShift, service)
		refused(m.rig, wire.NotFound, ender, wire.EndOffer, service)
		if adopters := m.shift(m.two).Sessions[0].Grants[0].Adopters; !slices.Equal(adopters, []string{"sre-two"}) {
			t.Errorf("after the offer, the grant is adopted by %q", adopters)
		}
	}
	m.turnShift()
	m.want(m.ask("GET /api/again"), action.Completed, "")
}

func TestWhatEndsWithAnExceptionIsNoPartOfAHandover(t *testing.T) {
	m := newTeam(t)
	contractor, outsider := m.AddApprover("contractor"), m.AddApprover("outsider")
	due := time.Now().AddDate(0, 0, 7).In(time.FixedZone("", -11*3600))
	made := must(m.rig, m.one, wire.OpenException, wire.NewException{Exception: wire.Exception{
		Service: "billing", Approver: "contractor", Reason: "A migration", Until: m.Clock.Now().Add(time.Hour), ReviewBy: due,
	}})
	m.grantBy(contractor)
	if shift := m.shift(m.two); len(shift.Sessions[0].Grants) != 1 || len(shift.ShiftGrants)+len(shift.CanAdopt) != 0 {
		t.Errorf("the incoming owner sees %+v", shift)
	}
	listed := func(to *client.Client) wire.ListedException {
		return must(m.rig, to, wire.ListExceptions, wire.None{})[0]
	}
	if e := listed(outsider); e.CanEnd || !listed(contractor).CanEnd || e.ReviewBy.Format(time.RFC3339) != due.Format(time.RFC3339) {
		t.Errorf("someone with no part in it sees %+v", e)
	}
	must(m.rig, contractor, wire.EndException, wire.Named{Name: made.ID})
	if listed(contractor).CanReview || listed(outsider).CanReview || listed(m.one).CanReview || !listed(m.backup).CanReview {
		t.Error("the review is offered to the wrong people")
	}
	if must(m.rig, outsider, wire.ListServices, wire.None{})[0].CanIntervene {
		t.Error("someone with no role is offered incidents")
	}
}

func TestMachinesWithOneHostNameAreToldApart(t *testing.T) {
	r := newRig(t)
	enrol := func(key string) wire.Device {
		code := must(r, r.Local, wire.Enrol, wire.Enrolling{Key: key + "-0123456789abcdefghijklmnop", Name: "laptop"}).Code
		return must(r, r.Admin, wire.ConfirmDevice, wire.DeviceCode{Code: code})
	}
	first, second := enrol("first"), enrol("second")
	if first.Name != "laptop" || second.Name != "laptop-"+second.ID[4:10] {
		t.Errorf("they are named %s and %s", first.Name, second.Name)
	}
	refused(r, wire.Conflict, r.Admin, wire.RenameDevice, wire.DeviceName{ID: second.ID, Name: " Laptop"})
	refused(r, wire.NotFound, r.AddApprover("other"), wire.RenameDevice, wire.DeviceName{ID: second.ID, Name: "mine"})
	must(r, r.Admin, wire.RenameDevice, wire.DeviceName{ID: second.ID, Name: "desk"})
	if name := must(r, r.Admin, wire.ListDevices, wire.None{})[1].Name; name != "desk" {
		t.Errorf("it is now named %s", name)
	}
}
