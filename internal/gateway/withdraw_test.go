package gateway_test

import (
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func TestADenyHoldsOnAFullDisk(t *testing.T) {
	r, faults := faultyRig(t)
	call := r.ask("DELETE /admin/x")
	card := r.Cards(1)[0]
	faults.DiskFull()
	if must(r, r.Admin, wire.Deny, wire.Named{Name: card.RequestID}).Warning == "" {
		t.Error("nothing says that the denial is not recorded")
	}
	r.want(call, action.Denied, action.Rejected)
	r.Cards(0)
	faults.Heal()
	refused(r, wire.NotFound, r.Admin, wire.Approve, approvalOf(card))
	denied := r.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, audit.RequestDenied)[2]
	if denied.Reason != action.Rejected || denied.Approver != gatewaytest.Admin {
		t.Errorf("the log has %+v", denied)
	}
}

func TestARevokeHoldsOnAFullDisk(t *testing.T) {
	r, faults := faultyRig(t)
	running := r.ask("GET /api/hang")
	r.awaitSeen(2)
	faults.DiskFull()
	r.revoke()
	r.want(running, action.OutcomeUnknown, "")
	r.want(r.ask("GET /api/full"), action.Denied, action.SessionRevoked)
	if s := must(r, r.Local, wire.Sessions, wire.None{})[0]; s.State != "revoked" || len(s.Grants) > 0 {
		t.Errorf("the session is shown as %+v", s)
	}
	faults.Heal()
	r.want(r.ask("GET /api/healed"), action.Denied, action.SessionRevoked)
	r.wantEvents(running.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionUnknown)
	if revoked := r.Log(wire.LogQuery{Search: "session.revoked"}); len(revoked) != 1 {
		t.Errorf("the log has %+v", revoked)
	}
	r.wantSeen("GET /api/first", "GET /api/hang")
}

func TestALockHoldsOnAFullDisk(t *testing.T) {
	r, faults := faultyRig(t)
	faults.DiskFull()
	refused(r, wire.Unavailable, r.Local, wire.Lock, wire.None{})
	faults.Heal()
	r.want(r.ask("GET /api/a"), action.AwaitingUnlock, "")
	r.wantSeen("GET /api/first")
}
