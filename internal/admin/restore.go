package admin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
)

// Restore fills an empty location from a backup, or else leaves it empty. Ask is
// called once the backup is known to be one.
func Restore(ctx context.Context, at store.Location, backup io.Reader, ask func() (vault.Proof, error)) (records uint64, err error) {
	var key *vault.Key
	var opened vault.Slot
	unwrap := func(slots []vault.Slot) (*vault.Key, error) {
		proof, err := ask()
		if err != nil {
			return nil, err
		}
		trouble := errors.New("that opens none of the backup's slots")
		for _, opened = range slots {
			if key, err = opened.Unwrap(ctx, proof); err == nil {
				return key, nil
			} else if !errors.Is(err, vault.ErrWrongProof) {
				trouble = err
			}
		}
		return nil, trouble
	}
	err = store.Restore(ctx, at, backup, unwrap, func(tx *store.Tx, last uint64) error {
		records = last
		tx.Record(audit.Entry{Event: "vault.restored", Name: opened.Name, Detail: fmt.Sprintf("from a backup that ends at record %d", records)})
		endRestored((&state.Txn{Snapshot: state.Snapshot{State: tx.State, Now: tx.Now().UTC()}, Tx: tx}))
		return nil
	})
	if key != nil {
		key.Wipe()
	}
	return records, err
}

// endRestored ends whatever was under way when the backup was taken, since any
// of it may have been used up or withdrawn afterwards. There is no gateway in t.
func endRestored(t *state.Txn) {
	const why = "the vault was restored from a backup"
	t.Tx.RaiseEpoch()
	for _, r := range state.Requests.All(t.State) {
		r.State.Phase = approval.Running // A card may have been approved since.
		t.Interrupt(r, action.BySystem, why)
	}
	gateway.EndLiveSessions(t, why)
	for _, in := range state.Incidents.All(t.State) {
		for _, name := range in.Services {
			t.Tx.Record(audit.Entry{Event: "incident.closed", Service: name, Incident: in.Reference, Detail: why})
		}
	}
	for id, e := range state.Exceptions.All(t.State) {
		if !e.Ended {
			e.Ended = true
			state.Exceptions.Put(t.Tx, id, e)
			t.Tx.Record(audit.Entry{Event: "exception.ended", Service: e.Service, Exception: id, Name: e.Approver, Detail: why})
		}
	}
	for name, p := range state.People.All(t.State) {
		if !p.Joined() {
			p.InviteExpires = t.Now
			state.People.Put(t.Tx, name, p)
		}
	}
	for name, s := range state.Shifts.All(t.State) {
		s.Offer = nil
		state.Shifts.Put(t.Tx, name, s)
	}
	empty(t, state.Incidents)
	empty(t, state.Enrolments)
	empty(t, state.UnlockPeriods)
}
