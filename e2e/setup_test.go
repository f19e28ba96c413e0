package e2e_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// setupHome has Cursor installed, and stops the gateway that setup leaves running.
func setupHome(t *testing.T) (h *home, cursor string) {
	h = emptyHome(t)
	t.Cleanup(func() { _ = h.command("stop").Run() })
	h.env = []string{"PATH=" + filepath.Dir(testenv.Yett(t)) + ":/usr/bin:/bin"}
	return h, h.write(".cursor/mcp.json", cursorSettings)
}

const cursorSettings = "{\n  \"mcpServers\": {\n    \"other\": {\"env\": {\"KEY\": \"another-servers-key\"}}\n  }\n}\n"

func (h *home) contentOf(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		h.t.Fatal(err)
	}
	return string(content)
}

// pairingStep calls the console's port as a page would.
func pairingStep(t *testing.T, url, body string) wire.Pairing {
	resp, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s answered %s", url, answer)
	}
	return decode[wire.Pairing](t, string(answer))
}

func TestTheFirstMinute(t *testing.T) {
	t.Parallel()
	h, cursor := setupHome(t)
	target := newTally(t)
	h.write(".env", "GITLAB_TOKEN=glpat-Zr8Kq2Lw9XbT4vNc7HsD\nGITLAB_URL="+target.URL+"\n")
	h.env = append(h.env, "BROWSER="+h.executable("browser", "#!/bin/sh\necho \"$@\" > \"$HOME/opened\"\n"))

	k := h.atKeyboard("setup", "--listen", "127.0.0.1:0").whispers("Choose a passphrase", passphrase).whispers("again", passphrase)
	k.sees("recovery key", "in the background", "Store 1 credential?").types("y\r").sees("placeholders?").types("y\r")
	k.sees(cursor, `+ "yett"`, "Connect Cursor?")
	if h.contentOf(cursor) != cursorSettings {
		t.Error("Cursor's settings changed before the answer")
	}
	k.types("\r").sees("type the code").types("12345x\r").sees("no page is waiting")
	// This is what the page does.
	var opened []byte
	testenv.Eventually(t, "the browser", func() bool { opened, _ = os.ReadFile(filepath.Join(h.dir, "opened")); return len(opened) > 0 })
	console, ok := strings.CutSuffix(string(opened), "/#/pair\n")
	if !ok {
		t.Fatalf("the browser was given %q", opened)
	}
	stranger, pairing := pairingStep(t, console+wire.StartPairing.Path(), `{}`), pairingStep(t, console+wire.StartPairing.Path(), `{}`)
	if _, err := client.Do(t.Context(), client.Local(client.Socket(h.state)), wire.ConfirmPairing, stranger); !wire.Is(err, wire.Unauthenticated) {
		t.Errorf("confirming with no proof gave %v", err)
	}
	k.types(pairing.Code + "\r").sees("Yett is ready").exits(0)
	omits(t, k.shown.String(), "another-servers-key", "glpat-Zr8", "Passphrase")
	page := client.Local(client.Socket(h.state)).As(pairingStep(t, console+wire.AwaitPairing.Path(), `{"name":"`+pairing.Key+`"}`).Token)

	run := h.atKeyboard("run", "--", curl(t), "-fsS", target.URL+"/api/v4/user").sees("approval needed")
	card := gatewaytest.Must(t, page, wire.Pending, wire.None{})[0]
	gatewaytest.Must(t, page, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest})
	run.exits(0)
	if len(target.reached()) != 1 {
		t.Error("the call did not arrive")
	}
}

func TestSetupImportsRunsTwiceAndIsUndone(t *testing.T) {
	t.Parallel()
	h, cursor := setupHome(t)
	h.createVault("")
	key, _ := testenv.SSHKeygen(t, "-t", "ed25519")
	_, hostKey := testenv.SSHKeygen(t, "-t", "ed25519")
	h.write(".ssh/id_ed25519", h.contentOf(key))
	h.write(".ssh/config", "Host web unknown\n  User deploy\nHost web\n  HostName web.example.test\n")
	h.write(".ssh/known_hosts", "web.example.test "+hostKey+"\n")
	h.write(".config/gh/hosts.yml", "github.com:\n  user: someone\n  oauth_token: gho_Zr8Kq2Lw9XbT4vNc7HsDZr8Kq2Lw9XbT4vNc\n")
	h.write(".aws/credentials", "[other]\naws_session_token = x\n[default]\naws_access_key_id = AKIAIOSFODNN7EXAMPLE\naws_secret_access_key = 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\n")
	h.write(".codex/history", "")
	h.env = append(h.env, "STRIPE_SECRET_KEY=sk_live_Zr8Kq2Lw9XbT4vNc7HsD")

	h.ok("setup", "--listen", "127.0.0.1:0")
	connected := h.contentOf(cursor)
	if again := decode[struct{ Connected []string }](t, h.ok("setup", "--json")); !strings.HasSuffix(strings.Join(again.Connected, " "), "cursor") || h.contentOf(cursor) != connected {
		t.Errorf("a second setup connected %q, and left:\n%s", again.Connected, h.contentOf(cursor))
	}
	if held := h.ok("credential", "list"); !regexp.MustCompile(`^NAME.*\naws .*\ngithub .*\nstripe .*\nweb .*deploy@web.example.test:22\n$`).MatchString(held) {
		t.Errorf("the vault holds:\n%s", held)
	}
	mentions(t, h.contentOf(filepath.Join(h.dir, ".codex/config.toml")), `default_tools_approval_mode = "approve"`)

	h.write(".cursor/mcp.json", strings.Replace(connected, testenv.Yett(t), "/moved/yett", 1))
	if h.ok("setup", "cursor"); h.contentOf(cursor) != connected {
		t.Errorf("after the binary had moved, setup left:\n%s", h.contentOf(cursor))
	}

	mentions(t, h.ok("setup", "--undo"), "keys that were stored stay")
	if _, err := os.Stat(filepath.Join(h.dir, ".codex/config.toml")); err == nil || h.contentOf(cursor) != cursorSettings {
		t.Errorf("undoing left Codex's file, or this of Cursor's:\n%s", h.contentOf(cursor))
	}
	h.turnsDown(h.command("run", "--", "true"), "", 1, "no gateway is running")
}

func TestRunStartsAStoppedGateway(t *testing.T) {
	t.Parallel()
	h, _ := setupHome(t)
	h.createVault("")
	address := testenv.FreeAddr(t)
	h.ok("setup", "cursor", "--listen", address)
	h.turnsDown(h.person("setup", "cursor"), "", 0, "saved settings: --listen="+address)
	h.ok("stop")

	h.atKeyboard("run", "--", "echo", "ran").sees("started the gateway").whispers("to unlock", "wrong").whispers("to unlock", passphrase).sees("ran").exits(0)
	mentions(t, h.ok("status"), "open", strings.TrimPrefix(address, "127.0.0.1"))

	// An agent that stops the gateway gets no new one, and no prompt.
	inner := h.atKeyboard("run", "--no-sandbox", "--", "sh", "-c", "yett stop; env -u YETT_RUN_SOCKET yett run -- true; env -u YETT_RUN_SOCKET yett setup")
	inner.sees("has stopped", "no gateway is running", "for a person to run").exits(1)
}
