package stdio

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/platform/sandbox/layout"
	"example.com/yett/internal/platform/sandbox/watch"
)

const (
	// supervisorName is the name under which this binary is a supervisor.
	supervisorName = "yett-mcp-server"
	lifelineFD     = 3
	// grace is how long a program has to end by itself, once its input has.
	grace = 300 * time.Millisecond
	// WarningPrefix starts a line of standard error that the person should see.
	WarningPrefix = "yett warns: "
)

// An order is all that a supervisor is told.
type order struct {
	Host    Host
	Program Program
}

// Taking over here lets any binary that links this package be a supervisor.
func init() {
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	status, err := supervise()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	} else if status.Signaled() {
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(status.ExitStatus())
}

func supervise() (syscall.WaitStatus, error) {
	syscall.CloseOnExec(lifelineFD)
	lifeline := os.NewFile(lifelineFD, "lifeline")
	var o order
	if err := json.NewDecoder(lifeline).Decode(&o); err != nil {
		return 0, err
	}
	ctx, letGo := context.WithCancel(context.Background())
	defer letGo()
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		time.AfterFunc(grace, letGo)
	}()
	cache := filepath.Join(o.Host.folder(o.Program.Name), "cache")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return 0, err
	}
	if o.Program.Unconfined {
		return runUnconfined(ctx, o.Program, cache)
	}
	status, err := o.runConfined(ctx, cache)
	if _, refused := errors.AsType[*sandbox.UnavailableError](err); refused {
		err = fmt.Errorf("%w To run it with all of the gateway's rights, add it with --no-sandbox", err)
	}
	return status, err
}

func runUnconfined(ctx context.Context, p Program, cache string) (syscall.WaitStatus, error) {
	if err := os.Setenv("PATH", p.Path); err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, p.Args[0], p.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = cache, p.environment(cache), &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_ = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // Launchers such as npx leave the server itself behind.
	return cmd.ProcessState.Sys().(syscall.WaitStatus), nil
}

func (o order) runConfined(ctx context.Context, cache string) (syscall.WaitStatus, error) {
	box, err := sandbox.New()
	if err != nil {
		return 0, err
	}
	defer box.Close()
	server, err := o.Host.installed(o.Program)
	if err != nil {
		return 0, err
	}
	if server.Cache, err = filepath.EvalSymlinks(cache); err != nil {
		return 0, err
	}
	files, err := layout.ForServer(o.Host.options(o.Program), server)
	if err != nil {
		return 0, err
	}
	console, err := url.Parse(o.Host.Console)
	if err != nil {
		return 0, err
	}
	var outside network
	outside.Console, _ = sandbox.HostOf(console)
	watcher := watch.New(files, func(text string) { fmt.Fprintf(os.Stderr, "\n%s%q\n", WarningPrefix, text) })
	err = box.Start(sandbox.Command{
		Args: o.Program.Args, Env: o.Program.environment(layout.ServerCache),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Layout: files, Network: outside,
	})
	if err != nil {
		return 0, err
	}
	go watcher.Follow(ctx)
	defer watcher.Check()
	ended := make(chan syscall.WaitStatus, 1)
	go func() {
		status := box.Wait()
		for status.Stopped() {
			status = box.Wait()
		}
		ended <- status
	}()
	select {
	case status := <-ended:
		return status, nil
	case <-ctx.Done():
		return syscall.WaitStatus(syscall.SIGKILL), nil
	}
}

// A network lets a server reach what the gateway could, but for the console. Nothing
// outside can reach a port of the server's.
type network struct{ sandbox.Reach }

func (network) LooksUp(string) bool   { return true }
func (network) Publishes(uint16) bool { return false }

func (n network) Serve(conn *sandbox.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), channel.ConnectTimeout)
	defer cancel()
	if n.Check(ctx, conn.To) != nil {
		conn.Reset()
	} else if far, err := channel.Dial(ctx, conn.To.String(), false); err != nil {
		conn.Reset()
	} else {
		sandbox.Join(conn.TCPConn, far)
	}
}
