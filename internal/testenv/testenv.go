// Package testenv finds and starts the real programs that tests run against.
package testenv

import (
	"bytes"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// offPath lists where distributions keep servers that are not on PATH.
var offPath = []string{"/usr/sbin", "/usr/libexec", "/usr/lib/postgresql/*/bin"}

// Program returns the path of the named program. Where it is not installed the
// test is skipped, naming the package that has it; under CI=true it fails.
func Program(t testing.TB, name, pkg string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, dir := range offPath {
		if found, _ := filepath.Glob(filepath.Join(dir, name)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Missing(t, name+" is not installed: it comes with "+pkg)
	return ""
}

// Missing skips the test for want of something, or fails it under CI=true.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Root returns the directory that holds the module's go.mod.
func Root() string { return root }

// root is found before any test changes directory. go test starts each
// package's tests in that package's folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Node is Program for Node.js. Distributions ship ones whose fetch ignores the
// proxy variables, and those count as missing.
func Node(t testing.TB) string {
	t.Helper()
	const pkg = "Node.js 22.21, or a release with --use-env-proxy"
	path := Program(t, "node", pkg)
	if err := exec.Command(path, "--use-env-proxy", "--eval", "0").Run(); err != nil {
		Missing(t, path+" is too old ("+err.Error()+"): install "+pkg)
	}
	return path
}

// NodeModules returns the directory of the npm packages that .ci/package.json
// lists, after checking that the named one is there.
func NodeModules(t testing.TB, pkg string) string {
	t.Helper()
	dir := filepath.Join(Root(), ".ci", "node_modules")
	if _, err := os.Stat(filepath.Join(dir, pkg)); err != nil {
		Missing(t, "the npm package "+pkg+" is not installed: run `npm ci --prefix .ci`")
	}
	return dir
}

// ShortDir is t.TempDir with a path short enough to hold a Unix socket.
func ShortDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "yett")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// FreeAddr returns a loopback address on which nothing was listening. Its port is
// below those that the system gives to outgoing connections, and a UDP socket
// keeps other tests from choosing it until this one ends.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := 20000 + rand.IntN(12000)
		addr := "127.0.0.1:" + strconv.Itoa(port)
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if canBind(port) {
			return addr
		}
	}
	t.Fatal("no loopback port is free")
	return ""
}

// canBind tries a loopback TCP port. It holds off forks, since a child would keep
// the port until it had started its program.
func canBind(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

// patience only keeps a broken test from hanging; it says nothing about speed.
const patience = 90 * time.Second

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// Serve starts cmd, waits until addr accepts connections, and stops cmd when
// the test ends. If the test failed, the server's output is logged.
func Serve(t testing.TB, cmd *exec.Cmd, addr string) *Output {
	t.Helper()
	out := new(Output)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, out, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s said:\n%s", filepath.Base(cmd.Path), out)
		}
	})
	Eventually(t, cmd.Path+" to listen", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return out
}

// Output collects what a process prints, and may be read meanwhile.
type Output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
