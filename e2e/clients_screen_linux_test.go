package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
)

// An exchange is something that a client shows, and the key with which a person answers.
type exchange struct{ shown, key string }

// fullScreen says how a person gets each client to call its first tool.
var fullScreen = map[string]struct {
	flags string
	steps []exchange
}{
	"claude":   {"begin", nil},
	"codex":    {"begin", []exchange{{"Trust and continue", "Enter"}}},
	"gemini":   {"-m gemini-2.5-flash -i begin", []exchange{{"Allow all server tools", "Enter"}}},
	"opencode": {"", []exchange{{"1 MCP", "begin"}, {"begin", "Enter"}}},
}

func TestRealClientsSayWhereACardIsFromAFullScreen(t *testing.T) {
	t.Parallel()
	testenv.Node(t)
	if !offline(t) {
		return
	}
	for name, c := range realClients {
		t.Run(name, func(t *testing.T) {
			h, s := gitHome(t), newSite(t)
			c.install(h, name)
			h.bindSite(s, "api", "/")
			m := newModel(t, c.api, append(slices.Clone(c.first), toolUse{c.httpTool, object{"method": "GET", "url": s.url + "/by-tool"}}))
			c.prepare(h, m.url)
			h.write(".claude.json", `{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]},
				"projects": {"`+h.dir+`/seed": {"hasTrustDialogAccepted": true}}}`)
			h.env = append(h.env, "LANG=C.UTF-8")

			p := h.pane()
			// Gemini CLI can outlive its terminal, so the run is ended by its id.
			run, _ := strconv.Atoi(strings.TrimSpace(p.do("display-message", "-p", "#{pane_pid}")))
			if run <= 0 {
				t.Fatal("tmux names no process")
			}
			t.Cleanup(func() { _ = syscall.Kill(run, syscall.SIGKILL) })
			p.do("send-keys", "cd seed; exec yett run -- "+name+" "+fullScreen[name].flags, "Enter")
			for _, step := range fullScreen[name].steps {
				p.press(step.shown, 1)
				p.do("send-keys", step.key)
			}
			card := h.cards(1)[0]
			steady := 0 // A spinner in the title would soon draw over it.
			testenv.Eventually(t, "the card's address to stay in view", func() bool {
				if steady++; !strings.Contains(p.screen()+p.title(), card.RequestID) {
					steady = 0
				}
				return steady == 20
			})
			h.ok("approve", card.RequestID)
			testenv.Eventually(t, "the call", func() bool { return len(s.seen()) == 1 })
		})
	}
}
