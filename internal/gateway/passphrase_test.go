package gateway_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const (
	oldPassphrase = gatewaytest.Passphrase
	newPassphrase = "otter lantern quarry"
)

func (r *rig) wantSlots(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range must(r, r.Local, wire.Slots, wire.None{}) {
		got = append(got, s.Name+" of "+s.Holder)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the slots are %q, want %q", got, want)
	}
}

func (r *rig) wantRecord(event audit.Event, name string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.Log(wire.LogQuery{}), func(e audit.Entry) bool { return e.Event == event && e.Name == name }) {
		r.t.Errorf("the log has no %s of %s", event, name)
	}
}

func TestANewPassphraseEndsTheOldOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	elsewhere := r.SignIn(gatewaytest.Admin)
	must(r, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Passphrase, Name: "same", Passphrase: oldPassphrase})
	must(r, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Passphrase, Name: "spare", Passphrase: "a spare way to open it"})

	proof := wire.FreshProof{Passphrase: oldPassphrase}
	refused(r, wire.WrongProof, r.Admin, wire.ChangePassphrase, wire.PassphraseChange{Passphrase: newPassphrase})
	refused(r, wire.Invalid, r.Admin, wire.ChangePassphrase, wire.PassphraseChange{Passphrase: "password", Proof: proof})
	set := must(r, r.Admin, wire.ChangePassphrase, wire.PassphraseChange{Passphrase: newPassphrase, Proof: proof})
	if set.Slot != "passphrase" || !slices.Equal(set.OtherSlots, []string{"spare"}) {
		t.Errorf("the change gave %+v", set)
	}
	r.wantRecord("config.passphrase_changed", gatewaytest.Admin)
	refused(r, wire.Unauthenticated, elsewhere, wire.ListApprovers, wire.None{})
	r.Restart()
	refused(r, wire.WrongProof, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: oldPassphrase})
	must(r, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: newPassphrase})
	refused(r, wire.WrongProof, r.Local, wire.SignIn, wire.SignInProof{Passphrase: oldPassphrase})
	must(r, r.Local, wire.SignIn, wire.SignInProof{Passphrase: newPassphrase})
}

func TestAPasskeySetsAPassphraseAndGivesNoSlot(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	one := r.AddApprover("sre-one")
	proof := wire.FreshProof{Assertion: r.assertion(one, r.enrol(one), wire.ForEnrolment, "")}
	must(r, one, wire.ChangePassphrase, wire.PassphraseChange{Passphrase: newPassphrase, Proof: proof})
	must(r, r.Local, wire.SignIn, wire.SignInProof{Approver: "sre-one", Passphrase: newPassphrase})
	r.wantSlots("passphrase of admin")
}

func TestARecoveryKeyResetsItsHolderAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var told atomic.Bool
	phone := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "sre-one has a new passphrase") {
			told.Store(true)
		}
	}))
	defer phone.Close()
	must(r, r.Admin, wire.SetRoute, notify.Route{Kind: notify.Slack, URL: credential.Secret(phone.URL)})
	one := r.AddApprover("sre-one")
	must(r, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-one", Keyholder: new(true)})
	device := r.enrol(one)
	slot := wire.NewSlot{Kind: vault.Recovery, Proof: wire.FreshProof{Passphrase: oldPassphrase}}
	refused(r, wire.PasskeyNeeded, one, wire.AddSlot, slot)
	slot.Proof = wire.FreshProof{Assertion: r.assertion(one, device, wire.ForEnrolment, "")}
	key := must(r, one, wire.AddSlot, slot).RecoveryKey

	refused(r, wire.WrongProof, r.Local, wire.Recover, wire.Recovery{RecoveryKey: oldPassphrase, Passphrase: newPassphrase})
	refused(r, wire.Invalid, r.Local, wire.Recover, wire.Recovery{RecoveryKey: key, Passphrase: "12345678"})
	if set := must(r, r.Local, wire.Recover, wire.Recovery{RecoveryKey: key, Passphrase: newPassphrase}); set.Approver != "sre-one" || set.PasskeysRemoved != 1 {
		t.Errorf("the recovery gave %+v", set)
	}
	refused(r, wire.Unauthenticated, one, wire.ListApprovers, wire.None{})
	refused(r, wire.WrongProof, r.Local, wire.SignIn, wire.SignInProof{Assertion: r.assertion(r.Local, device, wire.ForSignIn, "")})
	r.wantRecord("config.approver_recovered", "sre-one")
	testenv.Eventually(t, "the admin to be told", told.Load)

	r.Restart()
	set := must(r, r.Local, wire.Recover, wire.Recovery{RecoveryKey: strings.ToLower(key), Passphrase: newPassphrase + " again"})
	must(r, r.Local.As(set.Token), wire.ListApprovers, wire.None{})
	r.wantSlots("passphrase of admin", "passphrase-2 of sre-one", "recovery of sre-one")
	r.Restart()
	refused(r, wire.WrongProof, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: newPassphrase})
	r.Unlock()
}

func TestASlotEndsWithItsHolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	one, two := r.AddApprover("sre-one"), r.AddApprover("sre-two")
	slot := wire.NewSlot{Kind: vault.Passphrase, Passphrase: newPassphrase}
	refused(r, wire.Forbidden, one, wire.AddSlot, slot)
	must(r, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-one", Keyholder: new(true)})
	must(r, one, wire.AddSlot, slot)
	slot.Holder = "SRE-Two"
	refused(r, wire.Forbidden, one, wire.AddSlot, slot)
	must(r, r.Admin, wire.AddSlot, slot)
	refused(r, wire.Invalid, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Recovery, Holder: "sre-two"})
	refused(r, wire.Invalid, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Passphrase, Passphrase: "password"})
	refused(r, wire.Forbidden, two, wire.RemoveSlot, wire.Named{Name: "passphrase-2"})
	r.wantSlots("passphrase of admin", "passphrase-2 of sre-one", "passphrase-3 of sre-two")

	must(r, r.Admin, wire.RemoveApprover, wire.Named{Name: "sre-two"})
	must(r, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-one", Keyholder: new(false)})
	r.wantSlots("passphrase of admin")
	refused(r, wire.Conflict, r.Admin, wire.EditApprover, wire.ApproverEdit{Name: gatewaytest.Admin, Admin: new(false)})
}

func TestSigningOutEndsThatTokenAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.SignIn(gatewaytest.Admin)
	must(r, tab, wire.SignOut, wire.None{})
	refused(r, wire.Unauthenticated, tab, wire.Live, wire.Named{})
	r.wantRecord("approver.signed_out", gatewaytest.Admin)
}

func TestANewPersonInheritsNoRecordsWithAName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	one, call := r.AddApprover("sre-one"), r.ask("DELETE /admin/x")
	must(r, one, wire.Deny, wire.Named{Name: r.CardOf(call).RequestID})
	must(r, one, wire.TellStory, wire.Named{Name: call.ID})
	must(r, r.Admin, wire.RemoveApprover, wire.Named{Name: "sre-one"})

	invite := must(r, r.Admin, wire.AddApprover, wire.NewApprover{Name: "sre-one"}).Invite
	refused(r, wire.Invalid, r.Local, wire.Join, wire.Joining{Invite: invite, Passphrase: "password"})
	one = r.Local.As(must(r, r.Local, wire.Join, wire.Joining{Invite: r.URL + "/#/join/" + invite, Passphrase: newPassphrase}).Token)
	refused(r, wire.NotFound, one, wire.TellStory, wire.Named{Name: call.ID})
	if seen := must(r, one, wire.ReadLog, wire.LogQuery{}).Entries; len(seen) != 1 || seen[0].Event != "config.approver_joined" {
		t.Errorf("the new person reads %+v", seen)
	}
}

func TestAnApproverWithNoRoleSeesNoRunningCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	outsider := r.AddApprover("sre-one")
	r.grant()
	r.ask("GET /api/hang")
	r.awaitSeen(2)
	for c, want := range map[*client.Client]bool{r.Admin: true, outsider: false} {
		for _, s := range append(must(r, c, wire.Sessions, wire.None{}), must(r, c, wire.Live, wire.Named{}).Sessions...) {
			if len(s.Running) > 0 != want {
				t.Errorf("running: %q, want some: %v", s.Running, want)
			}
		}
	}
}
