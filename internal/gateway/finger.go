package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	// maxMisses in a row lock out a sensor that has no lockout of its own.
	maxMisses  = 5
	probeEvery = time.Second
	// probeTimeout leaves a busy machine time to answer, since silence ends cards.
	probeTimeout  = 10 * time.Second
	lockoutAdvice = "Five scans in a row were not recognised. To restore the sensor, confirm who you are in the console or with `yett sensor restore`; that approves nothing."
)

// finger is what this node knows of its fingerprint sensor.
type finger struct {
	sensor sensor.Sensor

	mu     sync.Mutex
	last   sensor.Reading
	misses int
	// Readings are numbered as they are asked for, and last is number lastAsked.
	asked     atomic.Uint64
	lastAsked uint64
	// scanning is the request being scanned for, and stopScan ends that scan.
	scanning string
	stopScan context.CancelCauseFunc
}

// probe asks the system whether the sensor is usable, unless it is in use. A
// caller that gives up learns nothing, or its going would end others' cards.
func (f *finger) probe(ctx context.Context) {
	if f.sensor == nil || f.current() != "" {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	asked := f.asked.Add(1)
	if reading := f.sensor.Probe(bounded); ctx.Err() == nil {
		f.saw(reading, asked)
	}
}

func (f *finger) current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.scanning
}

// saw notes a reading, unless one that was asked for later has overtaken it. Only
// a rejected finger counts towards a lockout.
func (f *finger) saw(r sensor.Reading, asked uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case r.State == sensor.Matched:
		f.misses = 0
	case r.State == sensor.Missed && !f.sensor.OwnLockout():
		f.misses++
	case asked < f.lastAsked:
	case r.State == sensor.Ready || r.State == sensor.LockedOut || r.State.Unavailable():
		f.last, f.lastAsked = r, asked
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
		// In this order, the view is new enough to have the card that is being scanned for.
		id := g.finger.current()
		w := g.view()
		if id != "" {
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
	if w := g.view(); w.term != nil && w.noWayToUnlock() && g.finger.current() == "" {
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
		case r.Term != t.term.ID || t.noWayToUnlock() || t.g.finger.current() == r.ID:
			return r // It is another node's sensor, lockIfShutOut's to end, or being scanned for.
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
