package sensor

import (
	"context"
	"io/fs"
	"os"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/godbus/dbus/v5"

	"example.com/yett/internal/testenv"
)

func newSensor(t *testing.T, busAddress string) Sensor {
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", busAddress)
	return &oneAtATime{Sensor: system()}
}

func startScan(ctx context.Context, s Sensor) <-chan Reading {
	result := make(chan Reading, 1)
	go func() { result <- s.Scan(ctx, "approve") }()
	return result
}

func expect(t *testing.T, got Reading, want State) {
	t.Helper()
	if got.State != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}

func TestWithoutFprintd(t *testing.T) {
	for _, address := range []string{"unix:path=" + t.TempDir() + "/none", testenv.StartBus(t).Address} {
		s := newSensor(t, address)
		expect(t, s.Probe(t.Context()), Absent)
		expect(t, s.Scan(t.Context(), ""), Absent)
	}
}

func TestFprintd(t *testing.T) {
	rig := testenv.StartFprintd(t)
	s, ctx := newSensor(t, rig.Bus.Address), t.Context()
	expect(t, s.Probe(ctx), NotEnrolled)
	expect(t, s.Scan(ctx, ""), NotEnrolled)
	rig.Enrol()
	touch := func(t *testing.T, finger testenv.Finger, want State) {
		t.Helper()
		result := startScan(ctx, s)
		rig.Touch(finger)
		expect(t, <-result, want)
	}

	t.Run("a probe invites no touch", func(t *testing.T) {
		expect(t, s.Probe(ctx), Ready)
		if rig.Scanning() {
			t.Error("the reader is waiting for a finger")
		}
	})
	t.Run("match and miss", func(t *testing.T) {
		touch(t, testenv.RightFinger, Matched)
		touch(t, testenv.WrongFinger, Missed)
	})
	t.Run("a bad swipe is no miss", func(t *testing.T) {
		result := startScan(ctx, s)
		rig.Fumble()
		rig.Touch(testenv.RightFinger)
		expect(t, <-result, Matched)
	})
	t.Run("one scan at a time, and cancelling frees the reader", func(t *testing.T) {
		first, cancel := context.WithCancel(ctx)
		result := startScan(first, s)
		rig.AwaitScan()
		expect(t, s.Scan(ctx, ""), Busy)
		expect(t, system().Scan(ctx, ""), Busy) // as another program would
		expect(t, s.Probe(ctx), Ready)
		cancel()
		expect(t, <-result, CancelledByApp)
		touch(t, testenv.RightFinger, Matched)
	})
	t.Run("only fprintd is believed", func(t *testing.T) {
		result := startScan(ctx, s)
		rig.AwaitScan()
		announceMatch(t, rig.Bus.Connect(t))
		rig.Touch(testenv.WrongFinger)
		expect(t, <-result, Missed)
	})
	t.Run("polkit refuses", func(t *testing.T) {
		rig.Refuse(true)
		defer rig.Refuse(false)
		expect(t, s.Probe(ctx), NotPermitted)
		expect(t, s.Scan(ctx, ""), NotPermitted)
	})
	t.Run("the lid", func(t *testing.T) {
		if mayBeExternal(os.DirFS(usbDevices)) {
			t.Skip("this machine may have an external reader")
		}
		var closed atomic.Bool
		testenv.Export(t, rig.Bus.Connect(t, "org.freedesktop.login1"), "/org/freedesktop/login1", busName+".Properties", map[string]any{
			"Get": func(_, name string) (dbus.Variant, *dbus.Error) {
				return dbus.MakeVariant(name == "LidClosed" && closed.Load()), nil
			},
		})
		closed.Store(true)
		expect(t, s.Probe(ctx), LidClosed)
		expect(t, s.Scan(ctx, ""), LidClosed)
		closed.Store(false)
		expect(t, s.Probe(ctx), Ready)
	})
	t.Run("unplugged during a scan", func(t *testing.T) {
		result := startScan(ctx, s)
		rig.AwaitScan()
		rig.Unplug()
		expect(t, <-result, Disconnected)
		expect(t, s.Probe(ctx), Disconnected)
		rig.Replug()
		touch(t, testenv.RightFinger, Matched)
	})
	t.Run("unplugged while idle", func(t *testing.T) {
		rig.Unplug()
		expect(t, s.Scan(ctx, ""), Disconnected)
		rig.Replug()
		expect(t, s.Probe(ctx), Ready)
	})
	t.Run("fprintd dies during a scan", func(t *testing.T) {
		result := startScan(ctx, s)
		rig.AwaitScan()
		rig.Stop()
		expect(t, <-result, Disconnected)
	})
}

// announceMatch sends fprintd's signal of a match to everyone on the test's bus,
// from a connection that is not fprintd's.
func announceMatch(t *testing.T, conn *dbus.Conn) {
	body := []any{"verify-match", true}
	var names []string
	if err := conn.BusObject().Call(busName+".ListNames", 0).Store(&names); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if name[0] != ':' {
			continue
		}
		conn.Send(&dbus.Message{Type: dbus.TypeSignal, Body: body, Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldDestination: dbus.MakeVariant(name),
			dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath("/net/reactivated/Fprint/Device/0")),
			dbus.FieldInterface:   dbus.MakeVariant(fprintDevice),
			dbus.FieldMember:      dbus.MakeVariant("VerifyStatus"),
			dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(body...)),
		}}, nil)
	}
	conn.BusObject().Call(busName+".GetId", 0) // the bus has now passed them all on
}

func TestMayBeExternal(t *testing.T) {
	for _, c := range []struct {
		what, class, removable, driver string
		want                           bool
	}{
		{"a built-in reader", "ff", "fixed", "", false},
		{"a plugged-in reader", "ff", "removable", "", true},
		{"a reader in use, behind a hub", "ff", "unknown", "usbfs", true},
		{"a dock's network adapter", "ff", "removable", "r8152", false},
		{"a keyboard", "03", "removable", "usbhid", false},
	} {
		usb := fstest.MapFS{
			"1-2/removable":           {Data: []byte(c.removable + "\n")},
			"1-2:1.0/bInterfaceClass": {Data: []byte(c.class + "\n")},
		}
		if c.driver != "" {
			usb["1-2:1.0/driver"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../drivers/" + c.driver)}
		}
		if got := mayBeExternal(usb); got != c.want {
			t.Errorf("%s: got %v", c.what, got)
		}
	}
}
