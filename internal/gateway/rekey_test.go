package gateway_test

import (
	"slices"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func (r *rig) keyChanges() int {
	r.t.Helper()
	head, err := must(r, r.Local, wire.Checkpoint, wire.None{}).Open()
	if err != nil {
		r.t.Fatal(err)
	}
	return len(head.Keys) - 1
}

func TestWhateverEndsASlotChangesTheKeyAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.grant()
	r.ask("GET /api/hang")
	r.awaitSeen(2)
	waiting := r.ask("POST /admin/x")
	r.CardOf(waiting)
	for _, name := range []string{"sre-one", "sre-two", "sre-three"} {
		r.AddApprover(name)
	}
	must(r, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-two", Keyholder: new(true)})
	for name, holder := range map[string]string{"spare": "", "ones": "sre-one", "twos": "sre-two"} {
		must(r, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Passphrase, Name: name, Holder: holder, Passphrase: "a spare way to open it"})
	}
	recovery := must(r, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Recovery}).RecoveryKey
	signingKey := must(r, r.Admin, wire.SigningKey, wire.None{})
	if key := must(r, r.Admin, wire.RemoveApprover, wire.Named{Name: "sre-three"}); key.Rekeyed || r.keyChanges() != 0 {
		t.Errorf("removing someone who never held the key gave %+v", key)
	}

	changes := []wire.KeyChange{
		must(r, r.Admin, wire.Rekey, wire.Rekeying{}),
		must(r, r.Admin, wire.RemoveSlot, wire.Named{Name: "spare"}),
		must(r, r.Admin, wire.RemoveApprover, wire.Named{Name: "sre-one"}),
		must(r, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-two", Keyholder: new(false)}).KeyChange,
		must(r, r.Admin, wire.ChangePassphrase, wire.PassphraseChange{Passphrase: newPassphrase, Proof: wire.FreshProof{Passphrase: oldPassphrase}}).KeyChange,
	}
	recovered := must(r, r.Local, wire.Recover, wire.Recovery{RecoveryKey: recovery, Passphrase: oldPassphrase})
	r.Admin, changes = r.Local.As(recovered.Token), append(changes, recovered.KeyChange)
	if slices.ContainsFunc(changes, func(key wire.KeyChange) bool { return !key.Rekeyed }) || r.keyChanges() != len(changes) {
		t.Fatalf("the key changed %d times: %+v", r.keyChanges(), changes)
	}
	if running := must(r, r.Admin, wire.Sessions, wire.None{})[0].Running; len(running) != 1 {
		t.Errorf("still running: %q", running)
	}
	r.want(r.ask("GET /api/next"), action.Completed, "")
	r.ApproveNext()
	r.want(waiting, action.Completed, "")
	r.wantEvents(waiting.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)

	r.Restart()
	must(r, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: recovery})
	if now := must(r, r.SignIn("admin"), wire.SigningKey, wire.None{}); string(now) != string(signingKey) {
		t.Errorf("the key that sites pin went from %s to %s", signingKey, now)
	}
}

func TestARekeyLocksTheOtherNodeInGoodOrder(t *testing.T) {
	t.Parallel()
	r, peer, _ := twoNodes(t)
	call := r.ask("POST /admin/x")
	peer.CardOf(call)
	if key := must(r, peer.Admin, wire.Rekey, wire.Rekeying{}); !key.Rekeyed || key.LockedNodes != 1 {
		t.Fatalf("the rekey gave %+v", key)
	}
	r.want(call, action.Cancelled, action.ByLock)
	r.want(r.ask("GET /api/next"), action.AwaitingUnlock, "")
	r.Unlock()
	r.grant()
	if report := must(r, peer.Admin, wire.Verify, wire.None{}); !report.OK() {
		t.Error(report.Problem)
	}
}
