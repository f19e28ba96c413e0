package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported says whether this system has a sandbox at all.
const Supported = true

// A Sandbox is a set of namespaces, and the command in them.
type Sandbox struct {
	init *exec.Cmd
	// orders takes one order at a time, and events tells of the command.
	orders, events link
	ordering       sync.Mutex

	pid     int
	warning error
	network *network
	life    context.Context
	end     context.CancelFunc
}

// New makes the namespaces. It returns while init is still starting, so that the
// caller can prepare the Command meanwhile. If the kernel refuses, the error of
// New or of Start is an *UnavailableError.
func New() (*Sandbox, error) {
	s := new(Sandbox)
	s.life, s.end = context.WithCancel(context.Background())
	orders, theirOrders, err := newLink()
	if err != nil {
		return nil, err
	}
	defer theirOrders.Close()
	events, theirEvents, err := newLink()
	if err != nil {
		return nil, errors.Join(err, orders.conn.Close())
	}
	defer theirEvents.Close()
	s.orders, s.events = orders, events

	attributes := userNamespace()
	attributes.Cloneflags |= unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	// The links take the places of standard files, so that any other descriptor
	// that the shell gave this process reaches the command under its own number.
	s.init = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{initName}, Env: []string{"GOMAXPROCS=2"},
		Stdin: theirOrders, Stdout: theirEvents, Stderr: os.Stderr, SysProcAttr: attributes,
	}
	if err := s.init.Start(); err != nil {
		_, _ = orders.conn.Close(), events.conn.Close()
		return nil, unavailable(fmt.Errorf("making namespaces: %w", errors.Unwrap(err)))
	}
	return s, nil
}

// Try makes the namespaces, and nothing in them, to learn whether the kernel allows them.
func Try() error {
	s, err := New()
	if err != nil {
		return err
	}
	defer s.Close()
	fd, err := s.socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// userNamespace asks for new user and mount namespaces in which ids stay as they
// are. Root keeps them all, and so its access to other users' files.
func userNamespace() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
	}
	var held [2]unix.CapUserData
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]) == nil && held[0].Effective&needed == needed && os.Geteuid() == 0 {
		groups, _ := os.ReadFile("/proc/self/setgroups")
		attributes.UidMappings, attributes.GidMappings = ownIDs("uid_map"), ownIDs("gid_map")
		attributes.GidMappingsEnableSetgroups = strings.HasPrefix(string(groups), "allow")
	}
	return attributes
}

// ownIDs maps each id of this process's user namespace to itself.
func ownIDs(table string) (ids []syscall.SysProcIDMap) {
	content, _ := os.ReadFile("/proc/self/" + table)
	for line := range strings.Lines(string(content)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
		}
	}
	return ids
}

// Start builds the sandbox and starts c in it. If the command itself cannot be
// started, the error is a *StartError.
func (s *Sandbox) Start(c Command) error {
	replaceResolver(c.Layout)
	c.Layout.Replace(InfoDir+"/README", []byte("This is Yett's sandbox. `yett sandbox` says what it hides, and why.\n"), "the sandbox's own")
	wanted := spec{Args: c.Args, Env: c.Env, Dir: c.Layout.Dir, Mounts: c.Layout.Mounts(), Foreground: c.Foreground}
	for _, sig := range []unix.Signal{unix.SIGHUP, unix.SIGINT} {
		if signal.Ignored(sig) {
			wanted.Ignored = append(wanted.Ignored, sig)
		}
	}
	// A spec can be larger than a message.
	fd, err := unix.MemfdCreate("spec", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "spec")
	defer file.Close()
	if err := json.NewEncoder(file).Encode(wanted); err != nil {
		return err
	}
	// The listeners are there before the command is.
	if s.network, err = serveNetwork(s, c.Network); err != nil {
		return err
	}
	_, s.pid, err = s.ask(order{Start: true}, unix.UnixRights(int(c.Stdin.Fd()), int(c.Stdout.Fd()), int(c.Stderr.Fd()), fd))
	return err
}

// ask gives init an order, and waits for its report.
func (s *Sandbox) ask(o order, attachments []byte) (fds []int, pid int, err error) {
	s.ordering.Lock()
	defer s.ordering.Unlock()
	var r report
	if err = s.orders.send(o, attachments); err == nil {
		fds, pid, err = s.orders.receive(&r)
	}
	switch {
	case err != nil:
		return nil, 0, fmt.Errorf("the sandbox has ended: %w", err)
	case r.Failure != "":
		return nil, 0, unavailable(errors.New(r.Failure))
	case r.Fault != "":
		return nil, 0, errors.New(r.Fault)
	case r.NotStarted != nil:
		return nil, 0, r.NotStarted
	case r.Warning != "":
		s.warning = errors.New(r.Warning)
	}
	return fds, pid, nil
}

// socket returns a new socket of the sandbox's network.
func (s *Sandbox) socket(domain, kind, protocol int) (int, error) {
	fds, _, err := s.ask(order{Socket: &[3]int{domain, kind, protocol}}, nil)
	if err != nil {
		return -1, err
	} else if len(fds) != 1 {
		return -1, unix.EMFILE
	}
	return fds[0], nil
}

// Warning is set after Start if the kernel cannot catch connections. The command
// then reaches the machine's loopback ports, and nothing else.
func (s *Sandbox) Warning() error { return s.warning }

// PID is the command's process id, as this process sees it.
func (s *Sandbox) PID() int { return s.pid }

// Signal sends the command one of the Passed signals.
func (s *Sandbox) Signal(sig os.Signal) error { return s.init.Process.Signal(sig) }

// Wait returns when the command next stops, or ends.
func (s *Sandbox) Wait() syscall.WaitStatus {
	var r report
	if _, _, err := s.events.receive(&r); err != nil || r.Status == nil {
		return syscall.WaitStatus(unix.SIGKILL) // Init was killed, and the command with it.
	}
	return syscall.WaitStatus(*r.Status)
}

// Close kills every process inside, and returns when they have gone.
func (s *Sandbox) Close() {
	s.end()
	_ = s.init.Process.Kill()
	_ = s.init.Wait()
	_, _ = s.orders.conn.Close(), s.events.conn.Close()
}

// unavailable finds the cure for the kernel's refusal.
func unavailable(cause error) error {
	return &UnavailableError{Cause: cause, Cure: cure(cause, func(path string) string {
		value, err := os.ReadFile(path)
		if err != nil {
			return "absent"
		}
		return strings.TrimSpace(string(value))
	})}
}

func cure(cause error, read func(path string) string) string {
	switch {
	case strings.Contains(cause.Error(), unix.ENOSYS.Error()):
		return "It needs Linux 5.12 or later."
	case read("/proc/sys/user/max_user_namespaces") == "0":
		return "User namespaces are turned off: `sudo sysctl user.max_user_namespaces=10000` turns them on."
	case read("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return "User namespaces are for root alone: `sudo sysctl kernel.unprivileged_userns_clone=1` changes that."
	case read("/.dockerenv") != "absent" || read("/run/.containerenv") != "absent":
		return "This container forbids namespaces. Start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
			"--security-opt systempaths=unconfined`, or let the container be the sandbox, with the gateway outside it."
	case read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor allows namespaces only to programs with a profile. Yett's .deb installs one, and docs/reference/sandbox.md has it for a binary kept elsewhere."
	default:
		return "A system-call filter or a security module forbids namespaces to this process: try from a plain login shell."
	}
}
