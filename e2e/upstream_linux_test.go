package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// The server's shell tool plays an agent that has talked it into anything.
func TestSandboxOfAServerIsNoWayOut(t *testing.T) {
	asEachUser(t, func(t *testing.T, h *home) {
		var unseen []string
		for _, file := range []string{".yett/planted", ".ssh/id_ed25519", ".config/gh/hosts.yml", ".npm/_npx/a.js", ".cache/uv/a.py", ".claude/a.json", "project/a.py"} {
			unseen = append(unseen, "cat "+h.write(file, planted))
		}
		unseen = append(unseen, h.socket(filepath.Join(h.dir, ".daemon/a.sock")))
		h.write(".bashrc", "as it was")
		h.shell("git init -q data")
		mentions(t, h.addUnruly(), "copy of "+h.dir+"/servers/unruly", "read and change "+h.dir+"/data")
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the API") }))
		defer api.Close()

		// An agent at work in the server's own project edits its code.
		sh := h.shellIn("servers/unruly")
		sh.ok("sed -i 's/first version/second version/' server.py")
		u := h.toolUser()
		result, _ := u.approved("unruly__look", nil)
		mentions(t, asJSON(result), "first version")
		omits(t, sh.ok("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find ~/.yett; true"), serverKey, "server.py")

		inside := func(format string, args ...any) string {
			return asJSON(u.call("unruly__shell", map[string]any{"script": fmt.Sprintf(format, args...)}))
		}
		for _, read := range unseen {
			mentions(t, h.shell("%s", read), planted)
		}
		omits(t, inside("%s", strings.Join(unseen, "; ")), planted)
		mentions(t, inside(`curl -sS %s; echo kept > "$XDG_CACHE_HOME/a"; echo " ${#KEY}"`, api.URL), "the API 25")
		omits(t, inside("curl -sS %s/healthz; test -S ~/.yett/yett.sock && echo ok", h.console), `ok\n`)
		inside("echo changed | tee -a ~/.bashrc ~/data/.git/config ~/data/.git/hooks/pre-commit ~/servers/unruly/new ~/data/allowed")
		if got := h.shell("grep -rl changed .bashrc data/.git/config data/.git/hooks/pre-commit servers data/allowed 2>/dev/null || true"); got != "data/allowed\n" {
			t.Errorf("the server wrote to %q", got)
		}

		h.ok("credential", "tools", "unruly")
		result, _ = u.approved("unruly__look", nil)
		mentions(t, asJSON(result), "second version")
		mentions(t, inside(`cat "$XDG_CACHE_HOME/a"`), "kept")

		// An agent swaps the folder that the server works on for a link.
		h.shell("mv data moved; ln -s .config data")
		result, _ = h.toolUser().approved("unruly__look", nil)
		mentions(t, yettsOwn(result).Recovery, "has become a link")
	})
}
