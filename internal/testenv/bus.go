package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"
)

// A Bus is a private dbus-daemon, on which anyone may own any name.
type Bus struct {
	// Address is the value for DBUS_SYSTEM_BUS_ADDRESS or DBUS_SESSION_BUS_ADDRESS.
	Address string
}

// StartBus starts a bus that lasts as long as the test.
func StartBus(t testing.TB) Bus {
	t.Helper()
	daemon, dir := Program(t, "dbus-daemon", "dbus-daemon"), ShortDir(t)
	socket, config := filepath.Join(dir, "bus"), filepath.Join(dir, "bus.conf")
	if err := os.WriteFile(config, []byte(`<busconfig>
  <listen>unix:path=`+socket+`</listen>
  <auth>EXTERNAL</auth>
  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>`), 0o600); err != nil {
		t.Fatal(err)
	}
	startDaemon(t, exec.Command(daemon, "--nofork", "--config-file", config))
	Eventually(t, "dbus-daemon to listen", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	return Bus{Address: "unix:path=" + socket}
}

// Connect returns a connection that owns the given names until the test ends.
func (b Bus) Connect(t testing.TB, names ...string) *dbus.Conn {
	t.Helper()
	conn, err := dbus.Connect(b.Address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	for _, name := range names {
		if _, err := conn.RequestName(name, dbus.NameFlagDoNotQueue); err != nil {
			t.Fatal(err)
		}
	}
	return conn
}

// Export serves the given methods of one interface at path.
func Export(t testing.TB, conn *dbus.Conn, path dbus.ObjectPath, iface string, methods map[string]any) {
	t.Helper()
	if err := conn.ExportMethodTable(methods, path, iface); err != nil {
		t.Fatal(err)
	}
}

// startDaemon runs cmd until stop is called or the test ends.
func startDaemon(t testing.TB, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	out := new(Output)
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(cmd.Path), out)
		}
	})
	return stop
}
