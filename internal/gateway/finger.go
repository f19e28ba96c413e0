package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/approval"
	"example.com/yett/internal/audit"
	"example.com/yett/internal/sensor"
	"example.com/yett/internal/wire"
)

const (
	// maxMisses in a row lock out a sensor that has no lockout of its own.
	maxMisses     = 5
	probeEvery    = time.Second
	probeTimeout  = 3 * time.Second
	lockoutAdvice = "Five scans in a row were not recognised. To restore the sensor, confirm who you are in the console or with `yett sensor restore`; that approves nothing."
)

// finger is what this node knows of its fingerprint sensor.
type finger struct {
	sensor sensor.Sensor

	mu     sync.Mutex
	last   sensor.Reading
	misses int
	// scanning is the request being scanned for, and stopScan ends that scan.
	scanning string
	stopScan context.CancelCauseFunc
}

// probe asks the system whether the sensor is usable, unless it is in use.
func (f *finger) probe(ctx context.Context) {
	if f.sensor == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if f.current() == "" {
		f.saw(f.sensor.Probe(ctx))
	}
}

func (f *finger) current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.scanning
}

// saw notes a reading. Only a rejected finger counts towards a lockout.
func (f *finger) saw(r sensor.Reading) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case r.State == sensor.Matched:
		f.misses = 0
	case r.State == sensor.Missed && !f.sensor.OwnLockout():
		f.misses++
	case r.State == sensor.Ready || r.State == sensor.LockedOut || r.State.Unavailable():
		f.last = r
	}
}

func (f *finger) restore() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.misses = 0
}

func (f *finger) status() wire.Sensor {
	status, _ := f.reading()
	return status
}

// reading gives the sensor's state, and the framework's name for it.
func (f *finger) reading() (wire.Sensor, string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.sensor == nil:
		return wire.Sensor{Advice: "This gateway has no fingerprint sensor, since nobody sits at its machine."}, ""
	case f.misses >= maxMisses:
		return wire.Sensor{LockedOut: true, Advice: lockoutAdvice}, "five misses"
	case f.last.State == "" || f.last.State == sensor.Ready:
		return wire.Sensor{Ready: f.last.State == sensor.Ready}, ""
	default:
		return wire.Sensor{LockedOut: f.last.State == sensor.LockedOut, Advice: f.last.State.Advice()}, f.last.Code
	}
}

// watchSensor keeps the reading fresh while there is a card to use it on, and
// stops a scan whose card has gone.
func (g *Gateway) watchSensor() {
	var probed time.Time
	for g.cfg.Sensor != nil && settle(g.life, g.store.Changed()) {
		w := g.view()
		if id := g.finger.current(); id != "" {
			if _, err := w.openCard(id); err != nil {
				g.finger.cancel(id, action.ByAgent)
			}
		}
		if time.Since(probed) >= probeEvery && (w.anyCard() || w.noWayToUnlock()) {
			g.finger.probe(g.life)
			probed = time.Now()
			g.lockIfShutOut()
		}
	}
}

func (w world) anyCard() bool {
	for _, r := range requests.All(w.State) {
		if r.State.Phase == approval.Pending {
			return true
		}
	}
	return false
}

// lockIfShutOut locks a vault whose only gate is a sensor that is locked out.
func (g *Gateway) lockIfShutOut() {
	if w := g.view(); w.term != nil && w.noWayToUnlock() {
		if err := g.lock(closing{reason: action.ByLock, only: w.term, noWayBack: true, detail: "the fingerprint sensor is locked out"}); err != nil {
			g.cfg.Log.Error("the lock could not be recorded", "error", err)
		}
	}
}

func (g *Gateway) noPathAdvice(r request) string {
	if r.State.Confirm == action.Passkey {
		return "This needs a passkey, and nobody who may decide has one. They can add one in the console at " + g.cfg.URL + "."
	}
	return "This needs a fingerprint. " + cmp.Or(g.finger.status().Advice, "The sensor cannot be used now.")
}

// checkPath follows whether a permitted way to confirm r works now.
func (t *txn) checkPath(r request, a authority) request {
	event, entry := approval.Event{Kind: approval.PathBack}, audit.Entry{Event: "approval.path_restored"}
	switch r.State.Confirm {
	case action.Passkey:
		if !slices.ContainsFunc(a.seats, func(s seat) bool { return len(t.g.party.Usable(t.named(s.Name).Approver)) > 0 }) {
			event.Kind, entry.Event = approval.PathLost, "approval.path_unavailable"
		}
	case action.Biometric:
		status, code := t.g.finger.reading()
		entry = audit.Entry{Event: audit.BiometricRestored, Name: code}
		switch {
		case r.Term != t.term.ID || t.noWayToUnlock():
			return r // It is another node's sensor, or lockIfShutOut's to end.
		case status.LockedOut:
			event.Kind, entry.Event = approval.Lockout, audit.BiometricLockout
		case !status.Ready:
			event.Kind, entry.Event = approval.PathLost, audit.BiometricUnavailable
		}
	}
	next, terminal, _ := approval.Step(r.State, event)
	if next == r.State {
		return r
	}
	if event.Kind != approval.PathBack {
		entry.Detail = t.g.noPathAdvice(r)
	}
	if terminal != "" {
		t.tx.Record(r.fill(entry))
	}
	r, _ = t.step(r, event, entry)
	return r
}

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
	reading, by, err := g.finger.scan(ctx, r)
	if err != nil {
		return out, err
	}
	err = g.change(c, func(t *txn) (err error) {
		if r, err = t.shown(in); err != nil {
			return err
		}
		out, err = t.scanned(r, reading, by)
		return err
	})
	g.lockIfShutOut()
	return out, err
}

// scan invites a touch only if the system says that the sensor is usable. For a
// cancelled scan it also says by whom.
func (f *finger) scan(ctx context.Context, r request) (sensor.Reading, action.Reason, error) {
	f.probe(ctx)
	if status, code := f.reading(); status.LockedOut {
		return sensor.Reading{State: sensor.LockedOut, Code: code}, "", nil
	} else if !status.Ready {
		return sensor.Reading{State: sensor.Absent, Code: code}, "", nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f.mu.Lock()
	if f.scanning != "" {
		f.mu.Unlock()
		return sensor.Reading{}, "", wire.Errorf(wire.Conflict, "the sensor is waiting for a touch on another card")
	}
	f.scanning, f.stopScan = r.ID, cancel
	f.mu.Unlock()

	reading := f.sensor.Scan(ctx, "approve "+clip(summary(r.Line), 120))
	f.saw(reading)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scanning = ""
	switch {
	case ctx.Err() != nil:
		return sensor.Reading{State: sensor.CancelledByApp, Code: reading.Code}, interruptedBy(ctx), nil
	case reading.State == sensor.CancelledByPerson:
		return reading, action.ByApprover, nil
	case reading.State == sensor.CancelledByApp:
		return reading, action.ByAgent, nil
	default:
		return reading, action.BySystem, nil
	}
}

func (f *finger) cancel(id string, by action.Reason) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scanning == id {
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
