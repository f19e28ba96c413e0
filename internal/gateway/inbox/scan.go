package inbox

import (
	"context"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/identity/biometric"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// watchSensor keeps the reading fresh while there is a card to use it on, and
// stops a scan whose card has gone.
func (box *Inbox) watchSensor() {
	var probed time.Time
	for box.Config.Sensor != nil && state.WaitForChange(box.Life, box.Store.Changed()) {
		// In this order, the view is new enough to have the card that is being scanned for.
		id := box.Sensor.Current()
		snap := box.View()
		if id != "" {
			if _, err := snap.OpenCard(id); err != nil {
				box.Sensor.Cancel(id, action.ByAgent)
			}
		}
		if time.Since(probed) >= biometric.ProbeEvery && (anyCard(snap) || snap.NoWayToUnlock()) {
			box.Sensor.Probe(box.Life)
			probed = time.Now()
			box.ReconcileSoon()
		}
	}
}

func anyCard(snap state.Snapshot) bool {
	for _, r := range state.Requests.All(snap.State) {
		if r.State.Phase == approval.Pending {
			return true
		}
	}
	return false
}

// Scan asks for one fingerprint for one card.
func (box *Inbox) Scan(ctx context.Context, c state.Caller, in wire.Approval) (out wire.Scanned, err error) {
	var r state.Request
	var grant *state.Grant
	if err := box.Change(c, func(t *state.Txn) (err error) {
		if r, err = shownCard(t, in); err != nil {
			return err
		}
		if grant, err = r.GrantFor(in.Extent); err != nil {
			return err
		}
		if _, ok := deciderFor(t, r); ok && !r.State.Confirm.Accepts(action.Biometric) {
			return box.gateway.WeakerThan(r)
		}
		return nil
	}); err != nil {
		return out, err
	}
	box.Sensor.Probe(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !box.Sensor.Claim(r.ID, cancel) {
		return out, wire.Errorf(wire.Conflict, "the sensor is waiting for a touch on another card")
	}
	reading, by := box.Sensor.Scan(ctx, prompt(r, grant))
	err = box.Change(c, func(t *state.Txn) (err error) {
		if r, err = shownCard(t, in); err != nil {
			return err
		}
		out, err = box.scanned(t, r, in.Extent, reading, by)
		return err
	})
	box.Sensor.Release()
	box.ReconcileSoon()
	return out, err
}

// prompt is what the system's own dialogue says that a touch will do.
func prompt(r state.Request, grant *state.Grant) string {
	if grant != nil {
		return action.Clip(grant.Statement(), 200)
	}
	return "approve " + action.Clip(summary(r.Line), 120)
}

// scanned applies a reading to its card. What follows for cards that need the
// sensor is left to checkPath.
func (box *Inbox) scanned(t *state.Txn, r state.Request, extent wire.Extent, reading sensor.Reading, by action.Reason) (wire.Scanned, error) {
	entry := audit.Entry{Approver: t.By.Name, Name: reading.Code}
	status := t.Node.Sensor.Status()
	if reading.State == sensor.Missed {
		r, _ = t.Step(r, approval.Event{Kind: approval.ScanMissed}, entry)
	}
	message := status.Advice
	switch {
	case reading.State == sensor.Matched:
		decider, ok := deciderFor(t, r)
		if !ok {
			return wire.Scanned{}, nil
		}
		return wire.Scanned{Approved: true, FirstOfTwo: r.State.NeedsSecond, Message: "Approved."}, box.gateway.Approve(t, r, gateway.Consent{By: decider, Confirm: action.Biometric, Extent: extent})
	case status.LockedOut:
		if entry.Event = audit.BiometricLockout; r.State.Confirm == action.Click {
			_, _ = t.Step(r, approval.Event{Kind: approval.Lockout}, entry)
		}
	case reading.State == sensor.Missed:
		return wire.Scanned{Missed: true, Message: "That finger was not recognised. Try again."}, nil
	case reading.State == sensor.Busy:
		message = "Another program is using the sensor. Try again."
	case reading.State.Unavailable():
		if entry.Event = audit.BiometricUnavailable; r.State.Confirm == action.Click {
			t.Tx.Record(r.Fill(entry))
		}
	default:
		return scanCancelled(t, r, entry, by), nil
	}
	if r.State.Confirm == action.Click {
		message += " You can still approve with a click."
	}
	return wire.Scanned{Message: message}, nil
}

// scanCancelled ends a card that only a finger could approve, unless it was the
// app that let go: a closed page is no decision.
func scanCancelled(t *state.Txn, r state.Request, entry audit.Entry, by action.Reason) wire.Scanned {
	entry.Event = audit.BiometricCancelled
	entry.Detail = map[action.Reason]string{action.ByApprover: "by the person", action.ByAgent: "by the app", action.BySystem: "by the system"}[by]
	t.Tx.Record(r.Fill(entry))
	if r.State.Confirm == action.Biometric && by != action.ByAgent {
		for _, member := range t.CardGroup(r.Card.Group) {
			t.Interrupt(member, by, "the scan was cancelled "+entry.Detail)
		}
	}
	return wire.Scanned{Message: "Cancelled."}
}

// CancelScan is the person's way out of a scan, where the system offers none.
func (box *Inbox) CancelScan(_ context.Context, _ state.Caller, in wire.Named) (wire.None, error) {
	box.Sensor.Cancel(in.Name, action.ByApprover)
	return wire.None{}, nil
}

// RestoreSensor ends a lockout that the gateway itself counted.
func (box *Inbox) RestoreSensor(ctx context.Context, c state.Caller, proof wire.FreshProof) (wire.None, error) {
	var err error
	restore := func(t *state.Txn) error {
		t.Note("vault.sensor_restored", "", "")
		t.AfterCommit(box.Sensor.Restore)
		return nil
	}
	if proof.Assertion != nil {
		err = box.people.WithFreshProof(ctx, c, proof, restore)
	} else if err = box.people.CheckPassphrase(ctx, c, box.View().PersonNamed(c.Approver), proof.Passphrase); err == nil {
		err = box.Change(c, restore)
	}
	box.Sensor.Probe(ctx)
	return wire.None{}, err
}
