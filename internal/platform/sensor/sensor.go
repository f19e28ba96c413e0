// Package sensor asks the operating system to check a fingerprint, with no
// password to fall back on: fprintd on Linux, LocalAuthentication on macOS.
package sensor

import (
	"context"
	"runtime"
	"sync/atomic"
)

// A Sensor is the fingerprint reader of the machine that the gateway runs on.
// It recognises the fingers of the gateway's own user.
type Sensor interface {
	// Probe says whether a scan could start. It never invites a touch.
	Probe(ctx context.Context) Reading
	// Scan waits for one finger, or until ctx ends, which is CancelledByApp.
	// While another scan is under way it answers Busy: it does not queue, lest
	// a touch meant for one card land on the next.
	Scan(ctx context.Context, prompt string) Reading
	// OwnLockout reports whether the system stops scans after too many misses.
	// If not, the caller must count them.
	OwnLockout() bool
}

// A Reading is the outcome of a probe or a scan.
type Reading struct {
	State State `json:"state"`
	// Code is the framework's name for what happened: for the log, never the card.
	Code string `json:"code,omitempty"`
}

// State is what a sensor reported. Only Matched approves anything, and only
// Missed uses up an attempt.
type State string

// The states.
const (
	Ready     State = "ready"
	Matched   State = "matched"
	Missed    State = "missed"
	Busy      State = "busy"
	LockedOut State = "locked_out"

	LidClosed    State = "lid_closed"
	Disconnected State = "disconnected"
	NotPaired    State = "not_paired"
	NotEnrolled  State = "not_enrolled"
	NotPermitted State = "not_permitted"
	Absent       State = "absent"

	CancelledByPerson State = "cancelled_by_person"
	CancelledByApp    State = "cancelled_by_app"
	CancelledBySystem State = "cancelled_by_system"
)

// Unavailable reports whether there is no sensor to touch just now.
func (s State) Unavailable() bool {
	switch s {
	case LidClosed, Disconnected, NotPaired, NotEnrolled, NotPermitted, Absent:
		return true
	default:
		return false
	}
}

// Cancelled reports whether a scan was called off before a finger was judged.
func (s State) Cancelled() bool {
	return s == CancelledByPerson || s == CancelledByApp || s == CancelledBySystem
}

// Advice tells the person what is wrong and how to put it right. It is empty
// for Ready and Matched.
func (s State) Advice() string { return s.adviceOn(runtime.GOOS) }

func (s State) adviceOn(system string) string {
	if advice, differs := macAdvice[s]; differs && system == "darwin" {
		return advice
	}
	if s.Cancelled() {
		return "Cancelled."
	}
	return advice[s]
}

var advice = map[State]string{
	Missed:       "That finger was not recognised. Try again.",
	Busy:         "The fingerprint reader is in use. Finish or cancel the other scan, then try again.",
	LockedOut:    "Fingerprint scans are off after too many misses.",
	LidClosed:    "The lid is closed, so the fingerprint reader is out of reach. Open the lid, or connect an external reader.",
	Disconnected: "The fingerprint reader is disconnected. Plug it in again.",
	NotPaired:    "The fingerprint reader is not paired with this machine. Connect it by cable to pair it.",
	NotEnrolled:  "No fingerprint is enrolled for this user. Add one in the system's settings, or with fprintd-enroll.",
	NotPermitted: "The system does not let the gateway use the fingerprint reader. Run the gateway from your desktop session.",
	Absent:       "No fingerprint reader was found. Connect one, and check that fprintd is installed.",
}

var macAdvice = map[State]string{
	LockedOut:    "macOS turned Touch ID off after too many misses. Lock the screen and unlock it with your password to restore it.",
	LidClosed:    "The lid is closed, so Touch ID is out of reach. Open the lid, or connect a keyboard with Touch ID.",
	Disconnected: "The keyboard with Touch ID is disconnected. Switch it on, charge it or plug it in.",
	NotEnrolled:  "Touch ID is not set up. Add a fingerprint in System Settings, under Touch ID & Password.",
	Absent:       "Touch ID is not available on this Mac. Connect a keyboard with Touch ID.",
}

var machine = &oneAtATime{Sensor: system()}

// System returns this machine's sensor. Where there is none, it reads Absent.
func System() Sensor { return machine }

type oneAtATime struct {
	Sensor
	scanning atomic.Bool
}

func (s *oneAtATime) Scan(ctx context.Context, prompt string) Reading {
	if !s.scanning.CompareAndSwap(false, true) {
		return Reading{State: Busy}
	}
	defer s.scanning.Store(false)
	// A match that comes after the caller gave up is for nobody.
	if ctx.Err() == nil {
		if reading := s.Sensor.Scan(ctx, prompt); ctx.Err() == nil {
			return reading
		}
	}
	return Reading{State: CancelledByApp}
}
