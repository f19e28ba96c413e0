package desktop

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

const (
	wholeClock = unix.CLOCK_BOOTTIME
	awakeClock = unix.CLOCK_MONOTONIC

	logindName    = "org.freedesktop.login1"
	logindManager = logindName + ".Manager"
	logindSession = logindName + ".Session"
	properties    = "org.freedesktop.DBus.Properties"

	// redial is the wait for a bus that is not up yet, or has gone.
	redial = 15 * time.Second
)

// listen has hear read the signals that match, for as long as ctx lasts.
func listen(ctx context.Context, connect func(...dbus.ConnOption) (*dbus.Conn, error),
	match dbus.MatchOption, hear func(*dbus.Conn, <-chan *dbus.Signal),
) {
	for live := true; live; live = pause(ctx, redial) {
		bus, err := connect(dbus.WithContext(ctx), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
		if err != nil {
			continue
		}
		signals := make(chan *dbus.Signal, 8)
		bus.Signal(signals)
		if bus.AddMatchSignal(match) == nil && bus.Connected() {
			hear(bus, signals)
		}
		_ = bus.Close()
	}
}

// watchScreen hears screen savers, which each desktop names in its own way.
func watchScreen(ctx context.Context, report func(Event)) {
	listen(ctx, sessionBus, dbus.WithMatchMember("ActiveChanged"), func(_ *dbus.Conn, signals <-chan *dbus.Signal) {
		for signal := range signals {
			if strings.HasSuffix(signal.Name, ".ScreenSaver.ActiveChanged") && saysTrue(signal) {
				report(ScreenLock)
			}
		}
	})
}

// watchSleep hears logind, which also knows when a session is locked.
func watchSleep(ctx context.Context, report func(Event)) {
	listen(ctx, dbus.ConnectSystemBus, dbus.WithMatchSender(logindName), func(bus *dbus.Conn, signals <-chan *dbus.Signal) {
		allowSleep := delaySleep(bus)
		for signal := range signals {
			switch {
			case signal.Name == logindManager+".PrepareForSleep" && fromLogind(bus, signal):
				if saysTrue(signal) {
					report(Sleep)
					allowSleep()
				} else { // awake again
					allowSleep()
					allowSleep = delaySleep(bus)
				}
			case locksSession(signal) && fromLogind(bus, signal) && isOwnSession(bus, signal.Path):
				report(ScreenLock)
			}
		}
		allowSleep()
	})
}

// delaySleep has logind wait before sleeping until allow is called. If logind
// refuses, notice of sleep still comes, but may come too late to act on.
func delaySleep(bus *dbus.Conn) (allow func()) {
	var fd dbus.UnixFD
	if bus.Object(logindName, "/org/freedesktop/login1").
		Call(logindManager+".Inhibit", 0, "sleep", "Yett", "Lock the vault", "delay").Store(&fd) != nil {
		return func() {}
	}
	unix.CloseOnExec(int(fd))
	inhibitor := os.NewFile(uintptr(fd), "inhibitor")
	return func() { _ = inhibitor.Close() }
}

func saysTrue(signal *dbus.Signal) bool { return len(signal.Body) > 0 && signal.Body[0] == true }

// fromLogind keeps other users of the machine from locking the vault.
func fromLogind(bus *dbus.Conn, signal *dbus.Signal) bool {
	var owner string
	err := bus.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, logindName).Store(&owner)
	return err == nil && signal.Sender == owner
}

func locksSession(signal *dbus.Signal) bool {
	if signal.Name == properties+".PropertiesChanged" && len(signal.Body) > 1 {
		changed, _ := signal.Body[1].(map[string]dbus.Variant)
		return signal.Body[0] == logindSession && changed["LockedHint"].Value() == true
	}
	return signal.Name == logindSession+".Lock"
}

// isOwnSession goes by user, since a gateway that systemd started is in no session.
func isOwnSession(bus *dbus.Conn, session dbus.ObjectPath) bool {
	var user struct {
		UID  uint32
		Path dbus.ObjectPath
	}
	err := bus.Object(logindName, session).StoreProperty(logindSession+".User", &user)
	return err == nil && int(user.UID) == os.Getuid()
}
