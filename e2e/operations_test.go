package e2e_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestInstallWritesAUserUnitAndStartsIt(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("this is systemd's half")
	}
	h := emptyHome(t)
	// No test may start a real service, so this systemctl only takes notes.
	systemctl := h.executable("bin/systemctl", "#!/bin/sh\necho \"$@\" >>\"$HOME/told\"\n")
	h.env = []string{"PATH=" + filepath.Dir(systemctl), "HTTPS_PROXY=http://me:hidden@localhost:1"}
	args := []string{"serve", "--install", "--url", "https://yett.example.com", "--trusted-proxy", "::1", "--trusted-proxy", "10.0.0.0/24", "--checkpoint-file", "kept"}
	if p := h.start(h.command(args...)); p.wait() != 1 || !strings.Contains(p.output(), "yett init") {
		t.Fatalf("with no vault: %s", p.output())
	}
	h.createVault("")
	h.ok(args...)
	unit, _ := os.ReadFile(filepath.Join(h.dir, ".config/systemd/user/yett.service"))
	told, _ := os.ReadFile(filepath.Join(h.dir, "told"))
	want := `"serve" "--url=https://yett.example.com" "--trusted-proxy=::1,10.0.0.0/24" "--checkpoint-file=` + h.dir + "/kept\"\n"
	if !strings.Contains(string(unit), want) || !strings.HasSuffix(string(told), "--user enable yett.service\n--user restart yett.service\n") {
		t.Errorf("systemctl was told:\n%s\nof the unit:\n%s", told, unit)
	}
	if private, _ := os.ReadFile(filepath.Join(h.dir, ".config/systemd/user/yett.env")); string(private) != `https_proxy="http://me:hidden@localhost:1"`+"\n" || strings.Contains(string(unit), "hidden") {
		t.Errorf("the private file holds %q, beside the unit:\n%s", private, unit)
	}
	if system := h.ok(append(args, "--system", "--print")...); !strings.Contains(system, "\nUser=yett\n") || !strings.Contains(system, "YETT_SOCKET=/run/yett/yett.sock") {
		t.Errorf("the system unit is:\n%s", system)
	}
}

func TestAnInstalledServiceTakesOverAndRunsNothingOfTheProjects(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("this is systemd's half")
	}
	h := newHome(t)
	systemctl := h.executable("bin/systemctl", "#!/bin/sh\n")
	h.workDir = filepath.Dir(h.write("project/README", ""))
	h.env = []string{"PATH=" + h.workDir + "/bin:" + filepath.Dir(systemctl)}
	h.ok("serve", "--install")
	h.turnsDown(h.command("status"), "", 1, "no gateway is running")
	mentions(t, h.contentOf(filepath.Join(h.dir, ".config/systemd/user/yett.service")), `"PATH=`+filepath.Dir(systemctl)+`"`)
}

func TestBackupAndRestoreReplaceNothingElse(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	for range 2 {
		h.start(h.command("backup", "saved")).succeeds()
	}
	saved := filepath.Join(h.dir, "saved")
	whole, _ := os.ReadFile(saved)
	if info, err := os.Stat(saved); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the backup: %v, %v", info, err)
	}
	fresh := emptyHome(t)
	for want, p := range map[string]*running{
		"will not be replaced": h.start(h.command("backup", filepath.Join(h.state, "yett.db"))),
		"already a vault":      h.start(h.person("restore", saved)),
		"cut short":            fresh.start(fresh.person("restore", fresh.write("cut", string(whole[:len(whole)-20])))),
	} {
		if p.wait() != 1 || !strings.Contains(p.output(), want) {
			t.Errorf("want %q, got %s", want, p.output())
		}
	}
	if p := h.start(h.command("backup", "-")); p.wait() != 2 {
		t.Errorf("a pipe would have taken this for a backup: %s", p.output())
	}
	fresh.ok("restore", saved)
	fresh.ok("audit", "verify")
	h.ok("audit", "verify")
}

func TestAWrongUnlockKeyStopsTheStart(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	h.createVault("")
	if p := h.start(h.command("serve", "--listen", "127.0.0.1:0", "--unlock-with", h.pass)); p.wait() != 1 || strings.Contains(p.output(), passphrase) {
		t.Errorf("it said: %s", p.output())
	}
}

func TestAHangUpStopsNeitherAServerNorAGatewayUnderNohup(t *testing.T) {
	t.Parallel()
	for _, script := range []string{
		"trap '' HUP; exec yett serve --listen 127.0.0.1:0", // as nohup does
		"exec yett serve --listen 127.0.0.1:0 --url https://yett.example.com --trusted-proxy 127.0.0.1",
	} {
		h := emptyHome(t)
		h.createVault("")
		gateway := h.start(h.program("sh", "-c", script))
		testenv.Eventually(t, "the gateway", func() bool { return gateway.ended() || strings.Contains(gateway.output(), "Yett is running") })
		_ = gateway.Process.Signal(syscall.SIGHUP)
		h.ok("unlock")
	}
}
