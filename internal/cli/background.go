package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/egress"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/wire"
)

// sessionVariables are what a background gateway takes from the shell that starts
// it: enough to find the person's desktop, and no secret.
var sessionVariables = []string{"HOME", "USER", "TZ", "LANG", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_SESSION_ID", "DBUS_SESSION_BUS_ADDRESS", "YETT_SOCKET"}

// underRun reports whether this process is part of a command that `yett run`
// started, even one that has cleared its environment.
func underRun() bool {
	if sandbox.Inside() {
		return true
	}
	for id, err := process.Self().Parent(); err == nil; id, err = id.Parent() {
		if id.IsYett() {
			return true
		}
	}
	return egress.UnderRun()
}

func (a *app) gatewayRuns(ctx context.Context) (bool, error) {
	_, err := call(ctx, a, wire.Status, wire.None{})
	if errors.Is(err, client.ErrNoGateway) {
		return false, nil
	}
	return err == nil, err
}

// startGateway starts `yett serve`, locked, and returns once it serves. A shell
// stands between, so that the gateway is no descendant of a `yett run`.
func (s *savedSetup) startGateway() error {
	yett, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", `"$@" &`, "sh", yett, "serve", "--json")
	cmd.Args = append(cmd.Args, s.Gateway.arguments()...)
	cmd.Env = []string{"YETT_HOME=" + s.home}
	for _, name := range sessionVariables {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range s.Gateway.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	log, start, err := openGatewayLog(s.home)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = s.home, log, &syscall.SysProcAttr{Setsid: true}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// The gateway prints one line when it serves.
	_, notServing := bufio.NewReader(stdout).ReadString('\n')
	if err := cmd.Wait(); err != nil || notServing == nil {
		return err
	}
	said, _ := io.ReadAll(io.NewSectionReader(log, start, maxGatewayLog))
	return fmt.Errorf("the gateway did not start: %s", bytes.TrimSpace(said))
}

const maxGatewayLog = 1 << 20

// openGatewayLog keeps what the last gateway said, which may be why it stopped. A
// long log is set aside. Start is where the new gateway's part begins.
func openGatewayLog(home string) (log *os.File, start int64, err error) {
	path := filepath.Join(home, "gateway.log")
	if info, err := os.Stat(path); err == nil && (info.Size() < maxGatewayLog || os.Rename(path, path+".old") != nil) {
		start = info.Size()
	}
	log, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return log, start, err
}

// startStoppedGateway is the first step of `yett run`, where setup has been run.
func (a *app) startStoppedGateway(ctx context.Context) error {
	if running, err := a.gatewayRuns(ctx); running || err != nil || underRun() {
		return err
	}
	saved, err := loadSetup()
	if err != nil || saved.Gateway == nil {
		return err
	}
	failure := saved.startGateway()
	// Another `yett run` may have been quicker.
	if running, _ := a.gatewayRuns(ctx); !running {
		return failure
	}
	a.note("yett: started the gateway.")
	return nil
}

// offerUnlockBeforeRun asks in a process of its own. That of `yett run` stays
// readable to its user, so it must never hold the passphrase.
func (a *app) offerUnlockBeforeRun(ctx context.Context, yett string) error {
	if !a.attended() || a.gateway.IsRemote() || underRun() {
		return nil
	}
	if status, err := call(ctx, a, wire.Status, wire.None{}); err != nil || status.Vault == wire.VaultOpen {
		return err
	}
	unlock := exec.CommandContext(ctx, yett, "unlock", "--offer")
	unlock.Stdin, unlock.Stdout, unlock.Stderr = a.stdin, a.stderr, a.stderr
	_ = unlock.Run() // It has said why, and the command can start with the vault locked.
	return nil
}

// offerToOpen asks until a locked vault opens, or the person leaves it locked.
func (a *app) offerToOpen(ctx context.Context) error {
	status, err := call(ctx, a, wire.Status, wire.None{})
	if err != nil || status.Vault == wire.VaultOpen {
		return err
	}
	for status.Ways == nil || status.Ways.Passphrase {
		passphrase, err := a.passphrase("Passphrase to unlock Yett (or Enter to leave it locked): ")
		if err != nil {
			return err
		} else if passphrase == "" {
			break
		}
		_, err = call(ctx, a, wire.Unlock, wire.UnlockProof{Passphrase: passphrase})
		if !wire.Is(err, wire.WrongProof) || a.passphraseFile != "" {
			return err
		}
		a.given = ""
		a.note("%v", err)
	}
	a.note("The vault is locked: open it at %s, or with `yett unlock`.", status.Console)
	return nil
}

func stopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "Stop this machine's gateway", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := client.Home()
			if err != nil {
				return err
			}
			stopped, err := stopGateway(cmd.Context(), home)
			if err != nil {
				return err
			} else if !stopped {
				return a.say(done, "No gateway is running.")
			}
			return a.say(done, "The gateway has stopped.")
		},
	}
}

// stopGateway signals the process that serves home's socket, and waits for its end.
func stopGateway(ctx context.Context, home string) (stopped bool, _ error) {
	if sandbox.Inside() {
		return false, errors.New("the gateway cannot be stopped from inside the sandbox of `yett run`")
	}
	conn, err := wire.AtSocket(client.Socket(home), func(address string) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
	})
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	gateway, err := process.Peer(conn)
	_ = conn.Close()
	if err == nil {
		err = syscall.Kill(gateway.PID, syscall.SIGTERM)
	}
	if err != nil {
		return false, fmt.Errorf("the gateway cannot be stopped from here: %w", err)
	}
	return true, gateway.Wait(ctx)
}
