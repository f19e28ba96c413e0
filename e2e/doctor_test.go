package e2e_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestDoctorFailsOnlyForFaults(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	doctor := func() string { return h.start(h.command("doctor")).succeeds() }
	mentions(t, doctor(), "yett serve", "yett init", "claude mcp add --scope user yett -- "+testenv.Yett(t)+" mcp", "codex mcp add", "gemini mcp add", "mcpServers")

	h = newHome(t)
	h.write(".config/gh/hosts.yml", "github.com:\n  oauth_token: gho_0123456789abcdef\n")
	said := doctor()
	mentions(t, said, "The vault is open", "gh auth logout", "slot add recovery")
	omits(t, said, "gho_0123456789abcdef", "FAULT")

	if err := os.Chmod(h.state, 0o755); err != nil {
		t.Fatal(err)
	}
	h.turnsDown(h.command("doctor", "--json"), "", 1, `"check":"permissions","status":"fault"`)
	h.gateway.stop(syscall.SIGTERM)
	h.turnsDown(h.command("doctor"), "", 1, "chmod")

	h = emptyHome(t)
	h.env = []string{"YETT_HOME=" + h.dir + "/my state"}
	mentions(t, doctor(), "-- /usr/bin/env 'YETT_HOME="+h.dir+"/my state' ")
}

func TestDoctorProvesTheProxyRoute(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target := h.bindTally()
	for _, url := range []string{target.URL, strings.Replace(target.URL, "http:", "https:", 1) + "/v1"} {
		h.ok("credential", "edit", "api", "--url", url)
		mentions(t, h.start(h.command("run", "--", "yett", "doctor")).succeeds(), url+" reached the gateway")
	}
	h.turnsDown(h.command("run", "--", "env", "no_proxy=*", "yett", "doctor"), "", 1, "no_proxy has been changed")
	h.turnsDown(h.command("run", "--", "env", "SSL_CERT_FILE="+testenv.NewCA(t).File, "yett", "doctor"), "", 1, "did not reach the gateway")
	if len(target.reached()) != 0 || len(h.events("approval.pending")) != 0 {
		t.Error("the test request raised a card, or left the gateway")
	}
}
