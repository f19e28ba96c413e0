package testenv

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	fprintName   = "net.reactivated.Fprint"
	fprintDevice = fprintName + ".Device"
)

// A Finger is a made-up fingerprint.
type Finger uint64

// RightFinger is the one that Enrol enrols.
const (
	RightFinger Finger = iota + 1
	WrongFinger
)

// Fprintd is the real fprintd on a private bus, with a virtual reader.
type Fprintd struct {
	Bus Bus

	t       testing.TB
	conn    *dbus.Conn
	dir     string
	reader  dbus.BusObject
	stop    func()
	refuses atomic.Bool
}

// StartFprintd starts fprintd with a reader and nothing enrolled.
func StartFprintd(t testing.TB) *Fprintd {
	t.Helper()
	f := &Fprintd{Bus: StartBus(t), t: t, dir: ShortDir(t), stop: func() {}}
	f.conn = f.Bus.Connect(t, "org.freedesktop.PolicyKit1")
	type subject struct {
		Kind    string
		Details map[string]dbus.Variant
	}
	type ruling struct {
		Authorized, Challenge bool
		Details               map[string]string
	}
	Export(t, f.conn, "/org/freedesktop/PolicyKit1/Authority", "org.freedesktop.PolicyKit1.Authority", map[string]any{
		"CheckAuthorization": func(_ subject, action string, _ map[string]string, _ uint32, _ string) (ruling, *dbus.Error) {
			othersFingers := action == "net.reactivated.fprint.device.setusername"
			return ruling{Authorized: !f.refuses.Load() && !othersFingers}, nil
		},
	})
	f.Replug()
	return f
}

// Env is what a process needs in its environment to find this fprintd.
func (f *Fprintd) Env() []string { return []string{"DBUS_SYSTEM_BUS_ADDRESS=" + f.Bus.Address} }

// Refuse sets whether polkit denies every use of the reader.
func (f *Fprintd) Refuse(refuse bool) { f.refuses.Store(refuse) }

// Stop ends the daemon as a crash would. Replug starts it again.
func (f *Fprintd) Stop() { f.stop() }

// Replug brings the reader back with its enrolments. fprintd finds a virtual
// reader only as it starts, so this restarts it.
func (f *Fprintd) Replug() {
	f.t.Helper()
	f.stop()
	Eventually(f.t, "the last fprintd to leave the bus", func() bool {
		return f.conn.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, fprintName).Err != nil
	})
	cmd := exec.Command(Program(f.t, "fprintd", "fprintd"), "--no-timeout")
	cmd.Env = append(append(os.Environ(), f.Env()...), "STATE_DIRECTORY="+f.dir, "FP_VIRTUAL_IMAGE="+f.socket(),
		"FP_DRIVERS_WHITELIST=virtual_image", "FP_DRIVERS_ALLOWLIST=virtual_image") // leave real readers alone
	f.stop = startDaemon(f.t, cmd)
	Eventually(f.t, "fprintd to find its reader", func() bool {
		path, found := f.defaultReader()
		f.reader = f.conn.Object(fprintName, path)
		return found
	})
}

func (f *Fprintd) defaultReader() (path dbus.ObjectPath, found bool) {
	err := f.conn.Object(fprintName, "/net/reactivated/Fprint/Manager").Call(fprintName+".Manager.GetDefaultDevice", 0).Store(&path)
	return path, err == nil
}

func (f *Fprintd) socket() string { return filepath.Join(f.dir, "reader") }

// Enrol enrols RightFinger for the user who runs the test.
func (f *Fprintd) Enrol() {
	f.t.Helper()
	f.call("Claim", "")
	f.call("EnrollStart", "right-index-finger")
	for done := false; !done; {
		done = f.present("EnrollStatus", RightFinger.image())
	}
	f.call("EnrollStop")
	f.call("Release")
}

// AwaitScan waits until the reader is waiting for a finger.
func (f *Fprintd) AwaitScan() {
	f.t.Helper()
	Eventually(f.t, "a scan to start", f.Scanning)
}

// Scanning reports whether the reader is waiting for a finger.
func (f *Fprintd) Scanning() bool {
	var needed bool
	return f.reader.StoreProperty(fprintDevice+".finger-needed", &needed) == nil && needed
}

// Touch waits for a scan, puts finger on the reader and waits for the verdict.
func (f *Fprintd) Touch(finger Finger) {
	f.t.Helper()
	f.present("VerifyStatus", finger.image())
}

// Fumble waits for a scan and swipes too briefly, which leaves the scan running.
func (f *Fprintd) Fumble() {
	f.t.Helper()
	f.present("VerifyStatus", readerMessage(-1, 1))
}

// Unplug removes the reader, whether or not a scan is running. To be sure of
// interrupting one, call AwaitScan first.
func (f *Fprintd) Unplug() {
	f.t.Helper()
	unplug := readerMessage(-5, 0)
	if f.Scanning() {
		f.send(unplug)
	} else { // the virtual reader listens only while it is in use
		f.call("Claim", "")
		f.call("EnrollStart", "left-thumb")
		f.present("EnrollStatus", unplug)
		f.reader.Call(fprintDevice+".EnrollStop", 0)
		f.reader.Call(fprintDevice+".Release", 0)
	}
	Eventually(f.t, "fprintd to lose its reader", func() bool {
		_, found := f.defaultReader()
		return !found
	})
}

func (f *Fprintd) call(method string, args ...any) {
	f.t.Helper()
	if err := f.reader.Call(fprintDevice+"."+method, 0, args...).Err; err != nil {
		f.t.Fatalf("fprintd's %s: %v", method, err)
	}
}

// present sends a message to the reader, and reports whether the signal that
// fprintd answers with says that it is done.
func (f *Fprintd) present(signal string, message []byte) (done bool) {
	f.t.Helper()
	f.AwaitScan()
	listener := f.Bus.Connect(f.t)
	defer listener.Close()
	signals := make(chan *dbus.Signal, 16)
	listener.Signal(signals)
	if err := listener.AddMatchSignal(dbus.WithMatchMember(signal)); err != nil {
		f.t.Fatal(err)
	}
	f.send(message)
	for {
		select {
		case s := <-signals:
			if s.Name == fprintDevice+"."+signal {
				return s.Body[1] == true
			}
		case <-time.After(90 * time.Second):
			f.t.Fatal("gave up waiting for fprintd's " + signal)
		}
	}
}

func (f *Fprintd) send(message []byte) {
	f.t.Helper()
	conn, err := net.Dial("unix", f.socket())
	if err != nil {
		f.t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write(message); err != nil {
		f.t.Fatal(err)
	}
}

// readerMessage starts an image of a width and height, or, if negative, is a command.
func readerMessage(a, b int32) []byte {
	message, _ := binary.Append(nil, binary.NativeEndian, [2]int32{a, b})
	return message
}

// image draws rings of ridges, with a fork at each of some random points.
func (finger Finger) image() []byte {
	const side, margin, ridge = 256, 28, 9
	random := rand.New(rand.NewPCG(uint64(finger), 0))
	var forks [36][2]float64
	for i := range forks {
		forks[i] = [2]float64{margin + random.Float64()*(side-2*margin), margin + random.Float64()*(side-2*margin)}
	}
	pixels := readerMessage(side, side)
	for i := range side * side {
		x, y := float64(i%side), float64(i/side)
		phase := 2 * math.Pi * math.Hypot(x-side/2, y-side/2) / ridge
		for n, fork := range forks {
			phase += float64(1-n%2*2) * math.Atan2(y-fork[1], x-fork[0])
		}
		pixels = append(pixels, byte(127+120*math.Cos(phase)))
	}
	return pixels
}
