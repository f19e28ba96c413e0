package sensor

import (
	"context"
	"strings"
	"testing"
)

func TestEveryLAErrorHasAnOutcome(t *testing.T) {
	type outcomes struct{ scan, scanLidClosed, probe State }
	want := map[int]outcomes{
		-1:    {Missed, Missed, Absent},
		-2:    {CancelledByPerson, CancelledByPerson, Absent},
		-3:    {CancelledByPerson, CancelledByPerson, Absent},
		-4:    {CancelledBySystem, LidClosed, Absent},
		-5:    {NotEnrolled, NotEnrolled, NotEnrolled},
		-6:    {Absent, LidClosed, Absent},
		-7:    {NotEnrolled, NotEnrolled, NotEnrolled},
		-8:    {LockedOut, LockedOut, LockedOut},
		-9:    {CancelledByApp, CancelledByApp, Absent},
		-10:   {CancelledByApp, CancelledByApp, Absent},
		-11:   {Absent, Absent, Absent},
		-12:   {NotPaired, NotPaired, NotPaired},
		-13:   {Disconnected, Disconnected, Disconnected},
		-14:   {CancelledBySystem, CancelledBySystem, Absent},
		-1004: {NotPermitted, NotPermitted, NotPermitted},
		0:     {CancelledBySystem, CancelledBySystem, Absent},
		-999:  {CancelledBySystem, CancelledBySystem, Absent},
	}
	open, closed := func() bool { return false }, func() bool { return true }
	for code, want := range want {
		got := outcomes{fromLAError(code, open).State, fromLAError(code, closed).State, fromLAProbe(code, open).State}
		if got != want {
			t.Errorf("code %d gives %v, want %v", code, got, want)
		}
		if name := fromLAError(code, open).Code; !strings.HasPrefix(name, "LAError") {
			t.Errorf("code %d is logged as %q", code, name)
		}
	}
	if got := fromLAProbe(-4, closed); got != (Reading{LidClosed, "LAError.systemCancel"}) {
		t.Errorf("a probe with the lid closed gives %v", got)
	}
}

func TestClamshellState(t *testing.T) {
	const open = `  | "AppleClamshellCausesSleep" = Yes` + "\n" + `  | "AppleClamshellState" = No`
	if clamshellClosed.MatchString(open) || !clamshellClosed.MatchString(strings.Replace(open, "No", "Yes", 1)) {
		t.Error("ioreg's output is misread")
	}
}

func TestEachFailureHasItsOwnAdvice(t *testing.T) {
	unavailable := []State{LidClosed, Disconnected, NotPaired, NotEnrolled, NotPermitted, Absent}
	for _, system := range []string{"linux", "darwin"} {
		seen := map[string]bool{"": true}
		for i, state := range append(unavailable, Missed, Busy, LockedOut, CancelledByApp) {
			if state.Unavailable() != (i < len(unavailable)) {
				t.Errorf("%s: Unavailable is %v", state, state.Unavailable())
			}
			advice := state.adviceOn(system)
			if seen[advice] {
				t.Errorf("%s on %s has no advice of its own", state, system)
			}
			seen[advice] = true
		}
	}
}

type lateMatch struct {
	Sensor
	before func()
}

func (s lateMatch) Scan(context.Context, string) Reading {
	s.before()
	return Reading{State: Matched}
}

func TestAMatchAfterCancellingApprovesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := &oneAtATime{Sensor: lateMatch{before: cancel}}
	if got := s.Scan(ctx, ""); got.State != CancelledByApp {
		t.Errorf("got %v", got)
	}
}
