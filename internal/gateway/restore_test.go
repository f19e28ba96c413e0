package gateway_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/admin"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/wire"
)

func TestARestoreBringsNoAuthorityBack(t *testing.T) {
	m := newTeam(t)
	m.grantBy(m.one)
	later := m.Clock.Now().Add(time.Hour)
	must(m.rig, m.one, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{Reference: "INC-1", Services: []string{"billing"}, Actions: []string{"wipe"}}})
	must(m.rig, m.one, wire.OpenException, wire.NewException{Exception: wire.Exception{Service: "billing", Approver: "sre-two", Reason: "cover", Until: later, ReviewBy: later}})
	invite := must(m.rig, m.Admin, wire.AddApprover, wire.NewApprover{Name: "newcomer"})
	card := m.ask("POST /admin/x")
	m.Cards(1)

	log, err := store.OpenLog(t.Context(), m.Options.Location)
	var backup bytes.Buffer
	if err != nil || errors.Join(log.Backup(t.Context(), &backup), log.Close()) != nil {
		t.Fatal("the backup failed", err)
	}
	m.ApproveNext()
	m.want(card, action.Completed, "")

	m.Stop()
	moved := storetest.Postgres(t)
	moved.Home = m.Home() // The agent's socket stays where it is.
	restore := func(passphrase string) error {
		_, err := admin.Restore(t.Context(), moved, bytes.NewReader(backup.Bytes()), func() (vault.Proof, error) { return vault.Proof{Passphrase: passphrase}, nil })
		return err
	}
	if wrong, right, twice := restore("not the passphrase"), restore(gatewaytest.Passphrase), restore(gatewaytest.Passphrase); wrong == nil || right != nil || !errors.Is(twice, store.ErrExists) {
		t.Fatalf("with a wrong passphrase: %v; with the right one: %v; a second time: %v", wrong, right, twice)
	}
	m.Options.Location = moved
	m.Restart()
	m.Unlock()

	m.Cards(0)
	m.wantEvents(card.ID, audit.RequestCreated, audit.ApprovalPending, audit.ActionUnknown)
	refused(m.rig, wire.Unauthenticated, m.one, wire.ListApprovers, wire.None{})
	refused(m.rig, wire.WrongProof, m.Local, wire.Join, wire.Joining{Invite: invite.Invite, Passphrase: gatewaytest.Passphrase})
	if len(must(m.rig, m.Admin, wire.ListIncidents, wire.None{})) > 0 || !must(m.rig, m.Admin, wire.ListExceptions, wire.None{})[0].Ended {
		t.Error("an incident or an exception came back")
	}
	if !slices.ContainsFunc(m.Log(wire.LogQuery{}), func(e audit.Entry) bool { return e.Event == "vault.restored" }) {
		t.Error("the restore is not on the record")
	}
	m.grantBy(m.SignIn("sre-one")) // The same process needs a new grant, and gets one.
}
