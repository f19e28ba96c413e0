// Package biometric follows the state of a node's fingerprint sensor, and lends it to
// one card at a time. It may touch the sensor, and decides nothing.
package biometric

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/wire"
)

const (
	// maxMisses in a row lock out a sensor that has no lockout of its own.
	maxMisses = 5
	// ProbeEvery is how often the sensor is looked for.
	ProbeEvery = time.Second
	// probeTimeout leaves a busy machine time to answer, since silence ends cards.
	probeTimeout  = 10 * time.Second
	lockoutAdvice = "Five scans in a row were not recognised. To restore the sensor, confirm who you are in the console or with `yett sensor restore`; that approves nothing."
)

// Reader is what this node knows of its fingerprint sensor.
type Reader struct {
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

// NewReader returns a Reader of s, which is nil on a machine that nobody sits at.
func NewReader(s sensor.Sensor) *Reader { return &Reader{sensor: s} }

// Probe asks the system whether the sensor is usable, unless it is in use. A
// caller that gives up learns nothing, or its going would end others' cards.
func (f *Reader) Probe(ctx context.Context) {
	if f.sensor == nil || f.Current() != "" {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	asked := f.asked.Add(1)
	if reading := f.sensor.Probe(bounded); ctx.Err() == nil {
		f.saw(reading, asked)
	}
}

// Current is the request that is being scanned for, if any.
func (f *Reader) Current() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.scanning
}

// saw notes a reading, unless one that was asked for later has overtaken it. Only
// a rejected finger counts towards a lockout.
func (f *Reader) saw(r sensor.Reading, asked uint64) {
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

// Restore ends the lockout that follows too many misses.
func (f *Reader) Restore() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.misses = 0
}

// Status is the sensor's state at the last reading.
func (f *Reader) Status() wire.Sensor {
	status, _ := f.Reading()
	return status
}

// Reading gives the sensor's state, and the framework's name for it.
func (f *Reader) Reading() (wire.Sensor, string) {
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

// Claim reserves the sensor for one card, until its reading is on the record.
func (f *Reader) Claim(id string, stop context.CancelCauseFunc) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scanning == "" {
		f.scanning, f.stopScan = id, stop
		return true
	}
	return false
}

// Release undoes Claim.
func (f *Reader) Release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scanning, f.stopScan = "", nil
}

// Scan invites a touch only if the system said that the sensor is usable. For a
// cancelled scan it also says by whom.
func (f *Reader) Scan(ctx context.Context, prompt string) (sensor.Reading, action.Reason) {
	if status, code := f.Reading(); !status.Ready {
		return sensor.Reading{State: sensor.Absent, Code: code}, ""
	}
	reading := f.sensor.Scan(ctx, prompt)
	f.saw(reading, f.asked.Add(1))
	switch {
	case ctx.Err() != nil:
		return sensor.Reading{State: sensor.CancelledByApp, Code: reading.Code}, cancelledBy(ctx)
	case reading.State == sensor.CancelledByPerson:
		return reading, action.ByApprover
	case reading.State == sensor.CancelledByApp:
		return reading, action.ByAgent
	default:
		return reading, action.BySystem
	}
}

// Cancel stops the scan for a request, if one is under way.
func (f *Reader) Cancel(id string, by action.Reason) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.scanning == id && f.stopScan != nil {
		f.stopScan(cancellation(by))
	}
}

// A cancellation says who stopped a scan.
type cancellation action.Reason

func (c cancellation) Error() string { return "cancelled by " + string(c) }

// cancelledBy names who ended ctx. If nobody called Cancel, the scan's caller left.
func cancelledBy(ctx context.Context) action.Reason {
	if c, ok := errors.AsType[cancellation](context.Cause(ctx)); ok {
		return action.Reason(c)
	}
	return action.ByAgent
}
