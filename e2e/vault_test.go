package e2e_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestFirstRun(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	status := func() string {
		return decode[wire.VaultStatus](t, h.start(h.command("status", "--json")).succeeds()).Vault
	}
	fails := func(p *running, want string) {
		t.Helper()
		if p.wait() != 1 || !strings.Contains(p.output(), want) {
			t.Errorf("%v exited with %d, saying %q; want 1 and %q", p.Args[1:], p.wait(), p.output(), want)
		}
	}
	fails(h.start(h.command("status")), "yett serve")
	fails(h.start(h.command("serve")), "yett init")
	h.atKeyboard("init").whispers("Choose", "short").sees("under 8").whispers("Choose", strings.Repeat("x", 5000)).sees("its end was lost").exits(1)
	h.ok("init", "--name", "sre-one")
	fails(h.start(h.person("init")), "already a vault")

	h.serve()
	fails(h.start(h.command("serve", "--listen", "127.0.0.1:0")), "another gateway")
	fails(h.start(h.command("unlock", "--passphrase-file", h.write("wrong", "not the passphrase"))), "wrong passphrase")
	if status() != wire.VaultLocked {
		t.Fatal("the gateway did not start locked")
	}
	h.start(h.command("unlock", "--passphrase-file", h.write("notepad", "\ufeff"+passphrase+"\r\n"))).succeeds()
	if status() != wire.VaultOpen {
		t.Fatal("the vault did not open")
	}

	_ = filepath.WalkDir(h.state, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to other users (%v)", path, err)
		}
		return nil
	})
	h.start(h.command("lock")).succeeds()
	if status() != wire.VaultLocked {
		t.Fatal("the vault did not lock")
	}
	if code := h.gateway.stop(syscall.SIGTERM); code != 0 {
		t.Errorf("serve exited with %d:\n%s", code, h.gateway.output())
	}
}

func TestAGatewayInAShellsBackgroundAsksNothing(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	h.createVault("")
	shell := h.onPty(h.program("sh", "-mc", `yett serve --listen 127.0.0.1:0 & read _; kill $!; wait $!`))
	shell.sees("The vault is locked")
	h.ok("unlock")
	shell.types("\r").exits(0)
}

func TestAGatewayOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	h.createVault("")
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	_ = reader.Close()
	cmd := h.program("sh", "-c", "exec yett serve --listen 127.0.0.1:0 2>&3")
	cmd.ExtraFiles = []*os.File{writer}
	gateway := h.start(cmd)
	testenv.Eventually(t, "the gateway", func() bool { return gateway.ended() || gateway.output() != "" })
	h.ok("unlock")
}

func TestAHomeMayBeTooDeepForASocketsAddress(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	h.state = filepath.Join(h.dir, strings.Repeat("a long name ", 15), "home")
	h.env = []string{"YETT_HOME=" + h.state}
	h.createVault("")
	h.serve()
	h.gateway.stop(syscall.SIGTERM)
	h.turnsDown(h.command("status"), "", 1, "no gateway is running")
	h.serve()
	h.ok("unlock")
	call := h.agentCalls("GET", h.bindTally().URL)
	h.approveNext()
	call.endsAs(action.Completed)
}
