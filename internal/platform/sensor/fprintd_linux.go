package sensor

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	fprintName   = "net.reactivated.Fprint"
	fprintDevice = fprintName + ".Device"
	busName      = "org.freedesktop.DBus"
	// ownUser is fprintd's name for whoever is calling.
	ownUser = ""
	// patience bounds everything but the wait for a finger.
	patience = 15 * time.Second
)

// fprintd makes a new connection for each probe and scan. The daemon ties a
// claim to a connection, so none can outlive its scan or hear another's result.
type fprintd struct {
	seen atomic.Bool // a reader was here earlier
}

func system() Sensor { return new(fprintd) }

func (*fprintd) OwnLockout() bool { return false }

func (f *fprintd) Probe(ctx context.Context) Reading {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return fromBusError(err)
	}
	defer bus.Close()
	_, reading := f.find(ctx, bus)
	return reading
}

// Scan has no use for the prompt: fprintd shows nothing.
func (f *fprintd) Scan(ctx context.Context, _ string) Reading {
	// The connection outlasts ctx by long enough to hand the reader back.
	life, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(patience, hangUp) })()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(life), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	if err != nil {
		return fromBusError(err)
	}
	defer bus.Close()
	reader, reading := f.find(ctx, bus)
	if reading.State != Ready {
		return reading
	}
	reading = verify(ctx, bus, reader)
	if reading.State == CancelledBySystem && vanishes(ctx, bus, reader) {
		reading.State = Disconnected
	}
	return reading
}

// vanishes reports whether a reader that failed was unplugged. fprintd reports
// that as an unknown error, and takes the reader off its list only when idle.
func vanishes(ctx context.Context, bus *dbus.Conn, reader dbus.BusObject) bool {
	for range 20 {
		if readers, err := listReaders(ctx, bus); err != nil || !slices.Contains(readers, reader.Path()) {
			return true
		}
		time.Sleep(100 * time.Millisecond)
	}
	return false
}

func listReaders(ctx context.Context, bus *dbus.Conn) (paths []dbus.ObjectPath, err error) {
	err = call(ctx, bus.Object(fprintName, "/net/reactivated/Fprint/Manager"), fprintName+".Manager.GetDevices").Store(&paths)
	return paths, err
}

// find returns a reader that knows one of this user's fingers. It is addressed
// by the daemon's unique name, which no other connection can ever have.
func (f *fprintd) find(ctx context.Context, bus *dbus.Conn) (dbus.BusObject, Reading) {
	paths, err := listReaders(ctx, bus)
	var daemon string
	if err == nil {
		err = call(ctx, bus.BusObject(), busName+".GetNameOwner", fprintName).Store(&daemon)
	}
	if err != nil {
		return nil, fromBusError(err)
	}
	reading := Reading{Absent, "NoSuchDevice"}
	if f.seen.Load() {
		reading.State = Disconnected
	}
	for _, path := range paths {
		f.seen.Store(true)
		reader := bus.Object(daemon, path)
		if err := call(ctx, reader, fprintDevice+".ListEnrolledFingers", ownUser).Err; err != nil {
			reading = fromBusError(err)
			continue
		}
		if lidClosed(ctx, bus) && !mayBeExternal(os.DirFS(usbDevices)) {
			return nil, Reading{State: LidClosed}
		}
		return reader, Reading{State: Ready}
	}
	return nil, reading
}

func verify(ctx context.Context, bus *dbus.Conn, reader dbus.BusObject) Reading {
	signals := make(chan *dbus.Signal, 8)
	bus.Signal(signals)
	if err := errors.Join(
		bus.AddMatchSignal(dbus.WithMatchSender(reader.Destination()), dbus.WithMatchMember("VerifyStatus")),
		bus.AddMatchSignal(dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, reader.Destination())),
	); err != nil {
		return fromBusError(err)
	}
	// fprintd refuses to undo a call that it has not finished, so none is abandoned.
	whole := context.WithoutCancel(ctx)
	claim := call(whole, reader, fprintDevice+".Claim", ownUser)
	if claim.Err != nil {
		return fromBusError(claim.Err)
	}
	defer call(whole, reader, fprintDevice+".Release")
	if err := call(whole, reader, fprintDevice+".VerifyStart", "any").Err; err != nil {
		return fromBusError(err)
	}
	defer call(whole, reader, fprintDevice+".VerifyStop")
	for {
		select {
		case <-ctx.Done():
			return Reading{State: CancelledByApp}
		case signal, open := <-signals:
			if !open {
				return Reading{CancelledBySystem, "bus closed"}
			}
			// Results are broadcast: one from before our claim is of someone else's scan.
			if reading, final := verdict(signal, reader); final && signal.Sequence > claim.ResponseSequence {
				return reading
			}
		}
	}
}

// verdict interprets a signal. Anyone on the bus can address one to us, whatever
// our match rules, but only the bus writes its sender.
func verdict(signal *dbus.Signal, reader dbus.BusObject) (reading Reading, final bool) {
	if signal.Sender == busName && signal.Name == busName+".NameOwnerChanged" {
		return Reading{CancelledBySystem, "fprintd ended"}, true
	}
	var (
		status string
		done   bool
	)
	if signal.Sender != reader.Destination() || signal.Path != reader.Path() ||
		signal.Name != fprintDevice+".VerifyStatus" || dbus.Store(signal.Body, &status, &done) != nil {
		return Reading{}, false
	}
	switch status {
	case "verify-match":
		return Reading{Matched, status}, done
	case "verify-no-match":
		return Reading{Missed, status}, done
	case "verify-disconnected":
		return Reading{Disconnected, status}, true
	default: // a bad swipe is not done: the scan goes on
		return Reading{CancelledBySystem, status}, done
	}
}

func call(ctx context.Context, object dbus.BusObject, method string, args ...any) *dbus.Call {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return object.CallWithContext(ctx, method, 0, args...)
}

func fromBusError(err error) Reading {
	failure, named := errors.AsType[dbus.Error](err)
	if !named {
		return Reading{Absent, err.Error()}
	}
	switch failure.Name[strings.LastIndexByte(failure.Name, '.')+1:] {
	case "NoEnrolledPrints":
		return Reading{NotEnrolled, failure.Name}
	case "PermissionDenied", "AccessDenied":
		return Reading{NotPermitted, failure.Name}
	case "AlreadyInUse":
		return Reading{Busy, failure.Name}
	case "UnknownObject", "UnknownMethod":
		return Reading{Disconnected, failure.Name}
	default:
		return Reading{Absent, failure.Name}
	}
}
