package desktop

import (
	"context"
	"os/exec"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

const (
	wholeClock = unix.CLOCK_MONOTONIC_RAW
	awakeClock = unix.CLOCK_UPTIME_RAW
)

// NotifyAdvice says what to do if a notification does not show.
const NotifyAdvice = "Yett's notifications come from Script Editor. Open that app, run the script `display notification \"test\"`, " +
	"and allow it; then check System Settings > Notifications > Script Editor, and that no Focus is on"

// notify passes the texts as arguments, so that they are never read as script.
func notify(ctx context.Context, title, body string) error {
	return exec.CommandContext(ctx, "/usr/bin/osascript",
		"-e", "on run argv",
		"-e", "display notification (item 2 of argv) with title (item 1 of argv)",
		"-e", "end run", "--", title, body).Run()
}

// bind loads a system framework and points each function at its symbol.
func bind(framework string, functions map[string]any) bool {
	lib, err := purego.Dlopen("/System/Library/Frameworks/"+framework+".framework/"+framework, purego.RTLD_NOW)
	if err != nil {
		return false
	}
	for name, function := range functions {
		symbol, err := purego.Dlsym(lib, name)
		if err != nil {
			return false
		}
		purego.RegisterFunc(function, symbol)
	}
	return true
}

// watchSleep hears IOKit, which waits up to 30 seconds for each answer.
func watchSleep(ctx context.Context, report func(Event)) {
	var (
		register   func(refcon uintptr, port *uintptr, callback uintptr, notifier *uint32) uint32
		deregister func(notifier *uint32) int32
		queueFor   func(priority int, flags uint) uintptr
		deliverOn  func(port, queue uintptr)
		destroy    func(port uintptr)
		allow      func(power uint32, change uintptr) int32
		disconnect func(power uint32) int32
	)
	if !bind("IOKit", map[string]any{
		"IORegisterForSystemPower": &register, "IODeregisterForSystemPower": &deregister,
		"dispatch_get_global_queue": &queueFor, "IONotificationPortSetDispatchQueue": &deliverOn,
		"IONotificationPortDestroy": &destroy, "IOAllowPowerChange": &allow, "IOServiceClose": &disconnect,
	}) {
		return
	}
	const canSleep, willSleep = 0xe0000270, 0xe0000280
	var (
		port            uintptr
		power, notifier uint32
	)
	power = register(0, &port, purego.NewCallback(func(_ uintptr, _, message uint32, change uintptr) {
		if message == willSleep {
			report(Sleep)
		}
		if message == willSleep || message == canSleep {
			allow(power, change)
		}
	}), &notifier)
	if power == 0 {
		return
	}
	deliverOn(port, queueFor(0, 0))
	<-ctx.Done()
	deregister(&notifier)
	disconnect(power)
	destroy(port)
}

// watchScreen polls, because the notice of a lock goes only to the main thread's run loop.
func watchScreen(ctx context.Context, report func(Event)) {
	var (
		session   func() uintptr
		newString func(allocator uintptr, s string, encoding uint32) uintptr
		lookUp    func(dictionary, key uintptr) uintptr
		isTrue    func(boolean uintptr) bool
		release   func(object uintptr)
	)
	if !bind("CoreGraphics", map[string]any{"CGSessionCopyCurrentDictionary": &session}) ||
		!bind("CoreFoundation", map[string]any{
			"CFStringCreateWithCString": &newString, "CFDictionaryGetValue": &lookUp,
			"CFBooleanGetValue": &isTrue, "CFRelease": &release,
		}) {
		return
	}
	const utf8 = 0x08000100
	key := newString(0, "CGSSessionScreenIsLocked", utf8)
	defer release(key)
	for was := false; pause(ctx, glance); {
		locked := false
		if facts := session(); facts != 0 {
			value := lookUp(facts, key)
			locked = value != 0 && isTrue(value)
			release(facts)
		}
		if locked && !was {
			report(ScreenLock)
		}
		was = locked
	}
}
