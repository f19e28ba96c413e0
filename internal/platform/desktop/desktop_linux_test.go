package desktop

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"example.com/yett/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNotifyShowsPlainText(t *testing.T) {
	bus := testenv.StartBus(t)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", bus.Address)
	if Notify(t.Context(), "title", "body") == nil {
		t.Error("no error without a notification server")
	}
	const name = "org.freedesktop.Notifications"
	shown := make(chan [2]string, 1)
	testenv.Export(t, bus.Connect(t, name), "/org/freedesktop/Notifications", name, map[string]any{
		"Notify": func(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
			shown <- [2]string{title, body}
			return 1, nil
		},
	})
	must(t, Notify(t.Context(), "<b>a</b>\n", "<a href='x'>b</a> & \x00\xff\u202e\nc"))
	if got, want := <-shown, [2]string{`‹b›a‹/b›\n`, `&lt;a href='x'&gt;b&lt;/a&gt; &amp; \x00\xff\u202e` + "\nc"}; got != want {
		t.Errorf("shown %q, want %q", got, want)
	}
	must(t, Notify(t.Context(), "", strings.Repeat("é", 5000)))
	if got := <-shown; got[1] != strings.Repeat("é", maxBody)+"…" {
		t.Errorf("a long body is shown as %q", got[1])
	}
}

// watch runs Watch. Each call of its handler lasts until the event is received.
func watch(t *testing.T, system, session string) <-chan Event {
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", system)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", session)
	events, ended := make(chan Event), make(chan error)
	go func(ctx context.Context) {
		ended <- Watch(ctx, func(e Event) {
			select {
			case events <- e:
			case <-ctx.Done():
			}
		})
	}(t.Context())
	t.Cleanup(func() { must(t, <-ended) })
	return events
}

// An inhibitor is a pipe, as logind's are: it is held until its last writer closes.
type inhibitor struct{ reader, writer *os.File }

func (i inhibitor) held() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(i.reader.Fd()), Events: unix.POLLIN}}, 0)
	return n <= 0
}

const ownSession, otherSession = "/org/freedesktop/login1/session/own", "/org/freedesktop/login1/session/other"

func startLogind(t *testing.T, bus testenv.Bus) (*dbus.Conn, <-chan inhibitor) {
	logind, taken := bus.Connect(t, logindName), make(chan inhibitor, 4)
	testenv.Export(t, logind, "/org/freedesktop/login1", logindManager, map[string]any{
		"Inhibit": func(what, _, _, mode string) (dbus.UnixFD, *dbus.Error) {
			r, w, err := os.Pipe()
			if err != nil || what != "sleep" || mode != "delay" {
				t.Errorf("Inhibit(%s, %s): %v", what, mode, err)
			}
			defer func() { taken <- inhibitor{r, w} }()
			return dbus.UnixFD(w.Fd()), nil
		},
	})
	for path, uid := range map[dbus.ObjectPath]int{ownSession: os.Getuid(), otherSession: os.Getuid() + 1} {
		testenv.Export(t, logind, path, properties, map[string]any{
			"Get": func(_, _ string) (dbus.Variant, *dbus.Error) {
				return dbus.MakeVariant(struct {
					UID  uint32
					Path dbus.ObjectPath
				}{uint32(uid), "/user"}), nil
			},
		})
	}
	return logind, taken
}

func TestLogind(t *testing.T) {
	bus := testenv.StartBus(t)
	logind, inhibitors := startLogind(t, bus)
	events := watch(t, bus.Address, "unix:path="+t.TempDir()+"/none")
	expect := func(want Event) {
		t.Helper()
		if got := <-events; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	hint := func(locked bool) {
		must(t, logind.Emit(ownSession, properties+".PropertiesChanged", logindSession,
			map[string]dbus.Variant{"LockedHint": dbus.MakeVariant(locked)}, []string{}))
	}
	for range 2 {
		lock := <-inhibitors
		must(t, logind.Emit(ownSession, logindSession+".Lock"))
		expect(ScreenLock)
		hint(true)
		expect(ScreenLock)
		must(t, lock.writer.Close()) // the watcher has its copy by now

		// None of these is an event, or Sleep would not be the next.
		hint(false)
		must(t, logind.Emit(otherSession, logindSession+".Lock"))
		must(t, bus.Connect(t).Emit(ownSession, logindSession+".Lock"))

		must(t, logind.Emit("/org/freedesktop/login1", logindManager+".PrepareForSleep", true))
		must(t, logind.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err)
		if !lock.held() {
			t.Fatal("sleep was allowed before the handler returned")
		}
		expect(Sleep)
		_, err := io.ReadAll(lock.reader)
		must(t, err)
		must(t, logind.Emit("/org/freedesktop/login1", logindManager+".PrepareForSleep", false))
	}
}

func TestScreenSavers(t *testing.T) {
	for _, name := range []string{"org.freedesktop.ScreenSaver", "org.gnome.ScreenSaver"} {
		t.Run(name, func(t *testing.T) {
			bus := testenv.StartBus(t)
			saver := bus.Connect(t, name)
			events := watch(t, "unix:path="+t.TempDir()+"/none", bus.Address)
			testenv.Eventually(t, "a screen lock", func() bool {
				must(t, saver.Emit("/ScreenSaver", name+".ActiveChanged", true))
				select {
				case e := <-events:
					return e == ScreenLock
				default:
					return false
				}
			})
		})
	}
}
