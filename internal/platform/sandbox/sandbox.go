// Package sandbox confines a command with Linux's namespaces, from this binary and
// with no privilege. The command gets the files of a layout.Layout, sees no other
// process, and has no network but for what a Network serves it.
//
// Start runs this binary again, as the first process of new user, mount, network,
// PID and IPC namespaces. That process, init, builds the files and the network,
// and starts the command one user namespace further down, from where none of it
// can be undone. When the command ends, or the caller of Start does, every
// process inside is killed.
package sandbox

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/platform/sandbox/layout"
)

// InfoDir exists only inside a sandbox, where nothing can write to it.
const InfoDir = "/run/yett-sandbox"

// Inside reports whether this process is in a sandbox.
func Inside() bool {
	_, err := os.Stat(InfoDir)
	return err == nil
}

// A Command is what runs in a sandbox.
type Command struct {
	// Args[0] is looked for inside, on the PATH in Env.
	Args, Env             []string
	Stdin, Stdout, Stderr *os.File
	Layout                *layout.Layout
	Network               Network
	// Foreground gives the command a process group of its own, and Stdin's terminal to that.
	Foreground bool
}

// A Network is all that a sandbox can reach. Its methods are called concurrently.
type Network interface {
	// Serve takes a TCP connection that is leaving the sandbox, and must close it.
	Serve(conn *Conn)
	// LooksUp reports whether a name may be put to the machine's name server. Any
	// other resolves unasked, and Serve decides what becomes of its connections.
	LooksUp(name string) bool
	// Publishes reports whether a server inside may have this port of the machine's loopback.
	Publishes(port uint16) bool
}

// A Conn is a connection that a confined program made.
type Conn struct {
	*net.TCPConn
	// To has the name or address that the program asked for.
	To Host
	// Held reports whether any process still holds the far end. Unlike a read, it
	// sees a hang-up that is stuck behind unread data.
	Held func() bool
	// Holder returns that process, or the zero ID.
	Holder func() process.ID
}

// Reset ends the connection as a refusal, and not as an empty answer.
func (c *Conn) Reset() {
	_ = c.SetLinger(0)
	_ = c.Close()
}

// Join copies bytes both ways until both sides have finished, and closes them.
func Join(a, b net.Conn) {
	defer a.Close()
	defer b.Close()
	relay := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			_, _ = a.Close(), b.Close()
		}
	}
	var copying sync.WaitGroup
	copying.Go(func() { relay(a, b) })
	relay(b, a)
	copying.Wait()
}

// An UnavailableError says that this machine gives no sandbox, and what would cure that.
type UnavailableError struct {
	Cause error
	Cure  string
}

func (e *UnavailableError) Error() string {
	return "there can be no sandbox here (" + e.Cause.Error() + "). " + e.Cure
}

func (e *UnavailableError) Unwrap() error { return e.Cause }

// A StartError says that the command itself could not start.
type StartError struct {
	Message string
	// NotFound is set if there is no such command.
	NotFound bool
}

func (e *StartError) Error() string { return e.Message }

// NotStarted makes a StartError of what exec.Cmd's Start returned.
func NotStarted(err error) *StartError {
	return &StartError{Message: err.Error(), NotFound: errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist)}
}

// Status is the exit status that a shell would give.
func (e *StartError) Status() int {
	if e.NotFound {
		return 127
	}
	return 126
}

// Passed are the signals that a supervisor hands on to its command, instead of
// obeying them.
var Passed = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT,
}
