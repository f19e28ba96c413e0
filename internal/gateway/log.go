package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/activity"
	"example.com/yett/internal/approval"
	"example.com/yett/internal/approver"
	"example.com/yett/internal/audit"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

const maxGuardRecord = 8 << 10

// reader reads the log as c may see it.
func (g *Gateway) reader(c Caller) (activity.Reader, error) {
	w, key := g.view(), g.store.Key()
	if key == nil {
		return activity.Reader{}, errLocked
	}
	reader := activity.Reader{Log: g.store.Log(), Key: key}
	if !c.admin {
		theirs := map[string]bool{}
		for name := range services.All(w.State) {
			theirs[name] = w.concerned(c.Approver, name)
		}
		reader.Allow = func(e audit.Entry) bool {
			return theirs[e.Service] || e.Requester == c.Approver || e.Approver == c.Approver || e.Owner == c.Approver
		}
	}
	return reader, nil
}

// ReadLog gives a page of the log.
func (g *Gateway) ReadLog(ctx context.Context, c Caller, q wire.LogQuery) (wire.LogPage, error) {
	reader, err := g.reader(c)
	if err != nil {
		return wire.LogPage{}, err
	}
	return reader.Page(ctx, q)
}

// TellStory gathers all that the log says of one request.
func (g *Gateway) TellStory(ctx context.Context, c Caller, in wire.Named) (wire.Story, error) {
	reader, err := g.reader(c)
	if err != nil {
		return wire.Story{}, err
	}
	return reader.Story(ctx, in.Name)
}

// Receipt gives the proof that a passkey approved a request.
func (g *Gateway) Receipt(ctx context.Context, c Caller, in wire.Named) (approver.ReceiptFile, error) {
	reader, err := g.reader(c)
	if err != nil {
		return approver.ReceiptFile{}, err
	}
	return reader.Receipt(ctx, in.Name)
}

// Verify verifies the whole log.
func (g *Gateway) Verify(ctx context.Context, _ Caller, _ wire.None) (audit.Report, error) {
	return g.store.Log().Verify(ctx, nil)
}

// Checkpoint gives the latest signed head.
func (g *Gateway) Checkpoint(ctx context.Context, _ Caller, _ wire.None) (audit.Checkpoint, error) {
	return g.store.Log().Checkpoint(ctx)
}

// AdoptLog lets a damaged log go on, with the damage and its adoption on the record.
func (g *Gateway) AdoptLog(ctx context.Context, c Caller, in wire.LogAdoption) (out wire.Adopted, err error) {
	key, _, err := g.unwrap(ctx, c, in.Slot)
	if err != nil {
		return out, err
	}
	g.turning.Lock()
	defer g.turning.Unlock()
	if g.term.Load() != nil {
		return out, wire.Errorf(wire.Conflict, "the vault is open, and has found no damage: if `yett audit verify` has, lock it first")
	}
	err = g.store.Adopt(key, func(tx *store.Tx, damage store.Damage) (string, error) {
		t := g.begin(tx)
		t.by = t.named(in.Approver)
		if !t.by.Admin || !t.by.Verifier.Matches(approver.CleanPassphrase(in.Passphrase)) {
			return "", wire.Errorf(wire.WrongProof, "that is not an admin's passphrase")
		}
		if out.Problem = damage.Problem; !damage.Rows {
			return t.by.Name, nil
		}
		if !in.Configuration {
			return "", wire.Errorf(wire.Damaged, "more than the log is damaged (%s), so an old rule or approver may be back. Restore a backup, or add --configuration to keep what can be read, with every credential made per-call", damage.Problem)
		}
		out.Advice = "Every credential is now per-call, and devices, invites and exceptions are gone. Check `yett approver list` and `yett vault slot list`, apply your service files again, then edit the credentials."
		t.distrustRows()
		return t.by.Name, nil
	})
	g.catalog.Store(nil)
	if _, refusal := errors.AsType[*wire.Error](err); err != nil && !refusal {
		err = wire.Errorf(wire.Conflict, "%v", err)
	}
	return out, err
}

// distrustRows takes away all that a replayed or missing row could have given.
func (t *txn) distrustRows() {
	for name, held := range credentials.All(t.State) {
		held.PerCall, held.Binding = true, newID("bnd")
		held.Version++
		credentials.Put(t.tx, name, held)
	}
	for name, p := range people.All(t.State) {
		if !p.joined() {
			people.Delete(t.tx, name)
		}
	}
	for id, r := range requests.All(t.State) {
		if _, ended := t.tx.Outcome(id); ended {
			requests.Delete(t.tx, id)
		} else {
			r.State.Phase = approval.Running // Its row may be older than its start.
			t.interrupt(r, action.BySystem, "the store was damaged")
		}
	}
	empty(t, devices)
	empty(t, runnerKeys)
	empty(t, exceptions)
	empty(t, incidents)
	empty(t, shifts)
	empty(t, sessions)
	empty(t, terms)
	empty(t, enrolments)
	t.note("config.distrusted", "", "every credential is now per-call")
}

func empty[T any](t *txn, table store.Table[T]) {
	for name := range table.All(t.State) {
		table.Delete(t.tx, name)
	}
}

// Archive moves old records to a file.
func (g *Gateway) Archive(ctx context.Context, c Caller, in wire.Archiving) (out wire.Archived, err error) {
	if g.now().Sub(in.Before) < 24*time.Hour {
		return out, wire.Errorf(wire.Invalid, "only records more than a day old can be archived")
	}
	reader, err := g.reader(c)
	if err != nil {
		return out, err
	}
	through, err := reader.LastBefore(ctx, in.Before)
	if err != nil {
		return out, err
	} else if through == 0 {
		return out, wire.Errorf(wire.NotFound, "the log has no records from before then")
	}
	out.File = filepath.Join(g.cfg.Home, fmt.Sprintf("audit-through-%d.jsonl", through))
	file, err := os.OpenFile(out.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return out, wire.Errorf(wire.Conflict, "%v", err)
	}
	defer file.Close()
	written := false
	flush := func() error {
		dir, err := os.Open(g.cfg.Home)
		if err != nil {
			return err
		}
		defer dir.Close()
		written = true
		return errors.Join(file.Sync(), dir.Sync())
	}
	err = g.store.Archive(ctx, through, file, flush, func(tx *store.Tx, records audit.Range) error {
		out.Records = records
		tx.Record(audit.Entry{Event: "audit.archived", Approver: c.Approver, Name: filepath.Base(out.File), Stretch: records})
		return nil
	})
	if err != nil && !written {
		_ = os.Remove(out.File)
	}
	return out, g.explain(err)
}

// RecordGuard adds a guard's account of an action, with who gave it.
func (g *Gateway) RecordGuard(_ context.Context, c Caller, in wire.GuardRecord) (wire.None, error) {
	if len(in.Data) > maxGuardRecord {
		return wire.None{}, wire.Errorf(wire.Invalid, "a guard's record is limited to 8 KiB")
	}
	if !g.limits.guardRecords.Allow() {
		return wire.None{}, wire.Errorf(wire.TooMany, "guards may add 20 records a second")
	}
	return wire.None{}, g.update(func(t *txn) error {
		if !t.open() {
			return errLocked
		}
		d, _ := devices.Get(t.State, c.deviceKey)
		t.tx.Record(audit.Entry{
			Event: "guard.action", Service: clip(in.Service, 100), Action: clip(in.Action, 1000), Data: in.Data,
			Requester: d.Requester, Detail: "as declared by a guard at " + c.Source,
		})
		return nil
	})
}

// SigningKey gives the public key of the gateway's Web Bot Auth signatures.
func (g *Gateway) SigningKey(context.Context, Caller, wire.None) (json.RawMessage, error) {
	if signer := g.signer.Load(); signer != nil {
		return signer.JWKS(), nil
	}
	return nil, errLocked
}
