package gateway_test

import (
	"slices"
	"testing"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

func TestAnAuditorReadsAllAndDecidesNothing(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	onCall := func(name string) []string {
		people := must(m.rig, m.Admin, wire.ListApprovers, wire.None{})
		return people[slices.IndexFunc(people, func(p wire.Approver) bool { return p.Name == name })].OnCall
	}
	if one, two := onCall("sre-one"), onCall("sre-two"); !slices.Equal(one, []string{"owner of billing"}) || !slices.Equal(two, []string{"next owner of billing"}) {
		t.Errorf("on call: %q and %q", one, two)
	}
	m.grantBy(m.one)
	refused(m.rig, wire.Invalid, m.Admin, wire.AddApprover, wire.NewApprover{Name: "both", Admin: true, Auditor: true})
	must(m.rig, m.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-one", Auditor: new(true)})
	auditor := m.one

	call := m.ask("GET /api/x?q=1") // The grant ended with its giver's role.
	card := m.CardOf(call)
	if seen := must(m.rig, auditor, wire.Live, wire.Named{}).Cards; len(seen) != 1 || seen[0].CanDecide || seen[0].Action != card.Action || card.Owner != "backup" {
		t.Errorf("the auditor sees %+v", seen)
	}
	if got := must(m.rig, auditor, wire.ReadLog, wire.LogQuery{}).Entries; got[0].Event != "vault.created" || !must(m.rig, auditor, wire.Verify, wire.None{}).OK() {
		t.Errorf("the auditor's log starts with %+v", got[0])
	}
	refused(m.rig, wire.Forbidden, auditor, wire.Approve, approvalOf(card))
	refused(m.rig, wire.Forbidden, auditor, wire.Deny, wire.Named{Name: card.RequestID})
	refused(m.rig, wire.Forbidden, auditor, wire.Revoke, wire.Named{Name: card.SessionID})
	refused(m.rig, wire.Forbidden, auditor, wire.Lock, wire.None{})
	refused(m.rig, wire.Conflict, m.backup, wire.OpenException, m.exceptionFor("sre-one"))
}

func (m *team) exceptionFor(name string) wire.NewException {
	until := m.Clock.Now().Add(time.Hour)
	return wire.NewException{Exception: wire.Exception{Service: "billing", Approver: name, Reason: "cover", Until: until, ReviewBy: until}}
}

func TestNobodyReviewsTheirOwnException(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	for name, reviewer := range map[string]*client.Client{"admin": m.Admin, "backup": m.backup} {
		e := must(m.rig, m.one, wire.OpenException, m.exceptionFor(name))
		must(m.rig, m.one, wire.EndException, wire.Named{Name: e.ID})
		refused(m.rig, wire.Forbidden, reviewer, wire.ReviewException, wire.ExceptionReview{ID: e.ID})
		refused(m.rig, wire.Forbidden, m.one, wire.ReviewException, wire.ExceptionReview{ID: e.ID})
		must(m.rig, m.escalation, wire.ReviewException, wire.ExceptionReview{ID: e.ID})
	}

	// With nobody else left who could, its maker may.
	e := must(m.rig, m.one, wire.OpenException, m.exceptionFor("admin"))
	must(m.rig, m.one, wire.EndException, wire.Named{Name: e.ID})
	for _, name := range []string{"backup", "escalation"} {
		must(m.rig, m.Admin, wire.RemoveApprover, wire.Named{Name: name})
	}
	must(m.rig, m.one, wire.ReviewException, wire.ExceptionReview{ID: e.ID})
}
