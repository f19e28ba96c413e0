package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// initName is the name under which this binary is a sandbox's first process.
const initName = "yett-sandbox"

// Taking over here spares init the start-up of the rest of the program, and lets
// any binary that links this package make a sandbox.
func init() {
	if len(os.Args) == 1 && os.Args[0] == initName && os.Getpid() == 1 {
		if err := runInit(); err != nil && !errors.Is(err, io.EOF) {
			fmt.Fprintln(os.Stderr, "yett: the sandbox failed:", err)
		}
		os.Exit(1)
	}
}

// runInit obeys orders until whoever gives them has gone.
func runInit() error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, Passed...)
	orders, err := linkOn(os.Stdin)
	if err != nil {
		return err
	}
	events, err := linkOn(os.Stdout)
	if err != nil {
		return err
	}
	refusal := raiseLoopback()
	catching := make(chan error, 1)
	go func() { catching <- catchConnections() }()
	for {
		var o order
		fds, _, err := orders.receive(&o)
		switch {
		case err != nil:
		case refusal != nil:
			err = orders.send(report{Failure: refusal.Error()}, nil)
		case o.Socket != nil:
			err = sendSocket(orders, *o.Socket)
		case o.Start:
			pid, r := startCommand(fds, catching)
			if pid == 0 {
				err = orders.send(r, nil)
				break
			}
			// Only now may the command be reaped: the kernel translates a live pid alone.
			err = orders.send(r, unix.UnixCredentials(&unix.Ucred{Pid: int32(pid), Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())}))
			go reap(pid, events)
			go func() {
				for s := range signals {
					_ = unix.Kill(pid, s.(unix.Signal))
				}
			}()
		}
		if err != nil {
			return err
		}
	}
}

func sendSocket(to link, kind [3]int) error {
	fd, err := unix.Socket(kind[0], kind[1]|unix.SOCK_CLOEXEC, kind[2])
	if err != nil {
		return to.send(report{Fault: "making a socket in the sandbox: " + err.Error()}, nil)
	}
	defer unix.Close(fd)
	return to.send(report{}, unix.UnixRights(fd))
}

// startCommand takes the files of a Start order. It returns a pid, or else zero.
func startCommand(fds []int, catching <-chan error) (pid int, r report) {
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "inherited"))
	}
	defer func() {
		for _, file := range files {
			_ = file.Close()
		}
	}()
	var wanted spec
	if err := json.NewDecoder(io.NewSectionReader(files[3], 0, math.MaxInt64)).Decode(&wanted); err != nil {
		return 0, report{Fault: err.Error()}
	}
	if err := buildFiles(wanted.Mounts, files[:3]); errors.Is(err, errRefused) {
		return 0, report{Failure: err.Error()}
	} else if err != nil {
		return 0, report{Fault: "building the sandbox: " + err.Error()}
	}
	if err := os.Chdir(wanted.Dir); err != nil {
		return 0, report{Fault: "building the sandbox: " + err.Error()}
	}
	if err := filterSystemCalls(); err != nil {
		return 0, report{Failure: "filtering system calls: " + err.Error()}
	}
	if err := <-catching; err != nil {
		r.Warning = err.Error()
	}
	for _, s := range wanted.Ignored {
		signal.Ignore(s)
	}
	pid, err := startProgram(wanted, files[:3])
	if err != nil {
		return 0, report{NotStarted: NotStarted(err)}
	}
	// The command stays in the job that the shell made. Init leaves it, and so gets
	// only the signals that it is meant to pass on.
	_ = unix.Setpgid(0, 0)
	return pid, r
}

func startProgram(wanted spec, standard []*os.File) (pid int, err error) {
	for _, variable := range slices.Backward(wanted.Env) {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			_ = os.Setenv("PATH", path) // It came from an environment.
			break
		}
	}
	cmd := exec.Command(wanted.Args[0], wanted.Args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append([]string{}, wanted.Env...), standard[0], standard[1], standard[2]
	// The kernel locks the mounts that a user namespace inherits. So even root can
	// neither undo them, nor change the network, nor look into this process.
	cmd.SysProcAttr = userNamespace()
	if wanted.Foreground {
		cmd.SysProcAttr.Foreground, cmd.SysProcAttr.Ctty = true, int(standard[0].Fd())
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap clears away orphans, and reports each stop of the command and its end.
func reap(command int, events link) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		} else if pid == command {
			_ = events.send(report{Status: &status}, nil) // If nobody listens, init is ending.
		}
	}
}
