package gateway

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// Scan asks for one fingerprint for one card.
func (g *Gateway) Scan(ctx context.Context, c Caller, in wire.Approval) (out wire.Scanned, err error) {
	var r request
	if err := g.change(c, func(t *txn) (err error) {
		if r, err = t.shown(in); err != nil {
			return err
		}
		if _, ok := t.seatAt(r); ok && !r.State.Confirm.Accepts(action.Biometric) {
			return g.weakerThan(r)
		}
		return nil
	}); err != nil {
		return out, err
	}
	g.finger.probe(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !g.finger.claim(r.ID, cancel) {
		return out, wire.Errorf(wire.Conflict, "the sensor is waiting for a touch on another card")
	}
	reading, by := g.finger.scan(ctx, r.prompt())
	err = g.change(c, func(t *txn) (err error) {
		if r, err = t.shown(in); err != nil {
			return err
		}
		out, err = t.scanned(r, reading, by)
		return err
	})
	g.finger.release()
	g.lockIfShutOut()
	g.poke()
	return out, err
}

// prompt is what the system's own dialogue says that a touch will do.
func (r request) prompt() string {
	if r.Card.Offer != nil {
		return clip(r.subject().action.Operation, 200)
	}
	return "approve " + clip(summary(r.Line), 120)
}

// claim reserves the sensor for one card, until its reading is on the record.
func (f *finger) claim(id string, stop context.CancelCauseFunc) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scanning == "" {
		f.scanning, f.stopScan = id, stop
		return true
	}
	return false
}

func (f *finger) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scanning, f.stopScan = "", nil
}

// scan invites a touch only if the system said that the sensor is usable. For a
// cancelled scan it also says by whom.
func (f *finger) scan(ctx context.Context, prompt string) (sensor.Reading, action.Reason) {
	if status, code := f.reading(); !status.Ready {
		return sensor.Reading{State: sensor.Absent, Code: code}, ""
	}
	reading := f.sensor.Scan(ctx, prompt)
	f.saw(reading, f.asked.Add(1))
	switch {
	case ctx.Err() != nil:
		return sensor.Reading{State: sensor.CancelledByApp, Code: reading.Code}, interruptedBy(ctx)
	case reading.State == sensor.CancelledByPerson:
		return reading, action.ByApprover
	case reading.State == sensor.CancelledByApp:
		return reading, action.ByAgent
	default:
		return reading, action.BySystem
	}
}

func (f *finger) cancel(id string, by action.Reason) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scanning == id && f.stopScan != nil {
		f.stopScan(interruption(by))
	}
}

// scanned applies a reading to its card. What follows for cards that need the
// sensor is left to checkPath.
func (t *txn) scanned(r request, reading sensor.Reading, by action.Reason) (wire.Scanned, error) {
	entry := audit.Entry{Approver: t.by.Name, Name: reading.Code}
	status := t.g.finger.status()
	if reading.State == sensor.Missed {
		r, _ = t.step(r, approval.Event{Kind: approval.ScanMissed}, entry)
	}
	message := status.Advice
	switch {
	case reading.State == sensor.Matched:
		seat, ok := t.seatAt(r)
		if !ok {
			return wire.Scanned{}, nil
		}
		return wire.Scanned{Approved: true, Message: "Approved."}, t.approve(r, seat, action.Biometric, nil)
	case status.LockedOut:
		if entry.Event = audit.BiometricLockout; r.State.Confirm == action.Click {
			_, _ = t.step(r, approval.Event{Kind: approval.Lockout}, entry)
		}
	case reading.State == sensor.Missed:
		return wire.Scanned{Missed: true, Message: "That finger was not recognised. Try again."}, nil
	case reading.State == sensor.Busy:
		message = "Another program is using the sensor. Try again."
	case reading.State.Unavailable():
		if entry.Event = audit.BiometricUnavailable; r.State.Confirm == action.Click {
			t.tx.Record(r.fill(entry))
		}
	default:
		return t.scanCancelled(r, entry, by), nil
	}
	if r.State.Confirm == action.Click {
		message += " You can still approve with a click."
	}
	return wire.Scanned{Message: message}, nil
}

// scanCancelled ends a card that only a finger could approve, unless it was the
// app that let go: a closed page is no decision.
func (t *txn) scanCancelled(r request, entry audit.Entry, by action.Reason) wire.Scanned {
	entry.Event = audit.BiometricCancelled
	entry.Detail = map[action.Reason]string{action.ByApprover: "by the person", action.ByAgent: "by the app", action.BySystem: "by the system"}[by]
	t.tx.Record(r.fill(entry))
	if r.State.Confirm == action.Biometric && by != action.ByAgent {
		for _, member := range t.group(r.Card.Group) {
			t.interrupt(member, by, "the scan was cancelled "+entry.Detail)
		}
	}
	return wire.Scanned{Message: "Cancelled."}
}

// CancelScan is the person's way out of a scan, where the system offers none.
func (g *Gateway) CancelScan(_ context.Context, _ Caller, in wire.Named) (wire.None, error) {
	g.finger.cancel(in.Name, action.ByApprover)
	return wire.None{}, nil
}

// RestoreSensor ends a lockout that the gateway itself counted.
func (g *Gateway) RestoreSensor(ctx context.Context, c Caller, proof wire.FreshProof) (wire.None, error) {
	var err error
	restore := func(t *txn) error {
		t.note("vault.sensor_restored", "", "")
		t.then(g.finger.restore)
		return nil
	}
	if proof.Assertion != nil {
		err = g.withFreshProof(ctx, c, proof, restore)
	} else if err = g.checkPassphrase(ctx, c, g.view().named(c.Approver), proof.Passphrase); err == nil {
		err = g.change(c, restore)
	}
	g.finger.probe(ctx)
	return wire.None{}, err
}
