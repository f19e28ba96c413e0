package sensor

import (
	"fmt"
	"regexp"
)

// This file interprets macOS's answers. It is portable so that it is tested everywhere.

const (
	laSystemCancel = -4
	laNotAvailable = -6
)

var laErrors = map[int]Reading{
	-1:             {Missed, "authenticationFailed"},
	-2:             {CancelledByPerson, "userCancel"},
	-3:             {CancelledByPerson, "userFallback"},
	laSystemCancel: {CancelledBySystem, "systemCancel"},
	-5:             {NotEnrolled, "passcodeNotSet"},
	laNotAvailable: {Absent, "biometryNotAvailable"},
	-7:             {NotEnrolled, "biometryNotEnrolled"},
	-8:             {LockedOut, "biometryLockout"},
	-9:             {CancelledByApp, "appCancel"},
	-10:            {CancelledByApp, "invalidContext"},
	-11:            {Absent, "companionNotAvailable"},
	-12:            {NotPaired, "biometryNotPaired"},
	-13:            {Disconnected, "biometryDisconnected"},
	-14:            {CancelledBySystem, "invalidDimensions"},
	-1004:          {NotPermitted, "notInteractive"},
}

// fromLAError interprets the code of a failed scan. macOS has no code for a
// closed lid, and gives one of two others, so for those it asks lidClosed.
func fromLAError(code int, lidClosed func() bool) Reading {
	reading, known := laErrors[code]
	if !known {
		return Reading{CancelledBySystem, fmt.Sprintf("LAError(%d)", code)}
	}
	reading.Code = "LAError." + reading.Code
	if (code == laSystemCancel || code == laNotAvailable) && lidClosed() {
		reading.State = LidClosed
	}
	return reading
}

// fromLAProbe interprets a refusal to start, in which nothing was scanned, and
// so nothing can have been missed or cancelled.
func fromLAProbe(code int, lidClosed func() bool) Reading {
	reading := fromLAError(code, lidClosed)
	if !reading.State.Unavailable() && reading.State != LockedOut {
		reading.State = Absent
	}
	return reading
}

// clamshellClosed matches what ioreg prints for a closed lid.
var clamshellClosed = regexp.MustCompile(`"AppleClamshellState" = Yes\b`)
