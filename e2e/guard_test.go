package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// guardedApp runs `yett guard` before an app that says who the guard took its
// caller for. The app knows one API key, and any cookie as a session.
func (h *home) guardedApp(extra string) (url string, restart func(syscall.Signal)) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/whoami":
			fmt.Fprint(w, r.Header.Get("Yett-Actor"), " ", r.Header.Get("Yett-Actor-Basis"), " ", r.Header.Get("Yett-Agent"))
		case r.Header.Get("X-Api-Key") == apiToken:
			fmt.Fprint(w, `{"subject": "42", "type": "api_key"}`)
		case r.Header.Get("Cookie") != "":
			fmt.Fprint(w, `{"subject": "42", "type": "session"}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	h.t.Cleanup(app.Close)
	addr := testenv.FreeAddr(h.t)
	file := h.write("guard.yaml", fmt.Sprintf(`listen: %s
upstream: %s
mode: enforce
records: records.jsonl
session: {whoami: /whoami}
routes:
  GET /projects: medium
  POST /exports: {tier: high, scope: "export:bulk", review: true}
%s`, addr, app.URL, extra))
	start := func() *running {
		guard := h.start(h.command("guard", file))
		testenv.Eventually(h.t, "the guard", func() bool { return guard.ended() || strings.Contains(guard.output(), "listening") })
		if guard.ended() || !strings.Contains(guard.output(), "go to the gateway at "+h.console) {
			h.t.Fatal(guard.output())
		}
		return guard
	}
	guard := start()
	return "http://" + addr, func(signal syscall.Signal) {
		guard.stop(signal)
		guard = start()
	}
}

func TestAGuardsReviewIsACardOnTheGateway(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	url, restart := h.guardedApp("") // a file need not name the gateway
	send := func(method, url string) (int, string) {
		req, _ := http.NewRequest(method, url, strings.NewReader(map[string]string{"POST": `{"all": true}`}[method]))
		req.Close = true // the guard restarts
		req.Header.Set("Cookie", "session=never-on-a-card")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return resp.StatusCode, string(body)
	}
	status, body := send("POST", url+"/exports")
	held := decode[struct {
		Status  action.Status
		ID      string `json:"request_id"`
		WaitURL string `json:"wait_url"`
	}](t, body)
	if status != http.StatusForbidden || held.Status != action.AwaitingHuman {
		t.Fatalf("the guard answered %d: %s", status, body)
	}
	shown := h.ok("pending", "--json", held.ID)
	card := decode[wire.Card](t, shown)
	if evidence := decode[map[string]json.RawMessage](t, card.Body.Text); card.Channel != action.Review || card.Terms.Risk != action.HighImpact ||
		!strings.HasPrefix(card.Body.Text, "{\n  \"actor\"") || evidence["credential"] == nil || !strings.Contains(string(evidence["body"]), "all") || strings.Contains(shown, "never-on") {
		t.Errorf("the card is %s", shown)
	}
	if !strings.HasPrefix(card.Requester, "a user of 127.0.0.1") || card.RequesterIsOwner {
		t.Errorf("the card's requester is %s", card.Requester)
	}
	restart(syscall.SIGTERM)
	send("GET", held.WaitURL+"?wait_seconds=0") // which raises the card again
	mentions(t, h.ok("pending", decode[[]wire.Card](t, h.ok("pending", "--json"))[0].RequestID), "Agent's id  "+held.ID, "Signed in by session")
	h.approveNext()
	if _, body := send("GET", held.WaitURL); !strings.Contains(body, `"approved"`) {
		t.Fatalf("the wait gave %s", body)
	}
	restart(syscall.SIGKILL)
	for _, want := range []int{http.StatusOK, http.StatusForbidden} {
		if status, body := send("POST", url+"/exports"); status != want {
			t.Errorf("sent again, it got %d, want %d: %s", status, want, body)
		}
	}
	testenv.Eventually(t, "the record", func() bool { return len(h.log("--search", "POST /exports: allowed")) > 0 })
	if allowed := h.log("--search", "POST /exports: allowed"); len(allowed) != 1 || !strings.Contains(string(allowed[0].Data), `"subject":"42"`) {
		t.Errorf("the gateway's log has %+v", allowed)
	}
	if report := h.ok("guard", "report", "records.jsonl"); !strings.Contains(report, "POST /exports") {
		t.Errorf("the report is %s", report)
	}
}

func TestAGuardedAppSeesTheGatewayAsAVerifiedAgent(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"keys", "directory"} {
		h := newHome(t)
		where := map[string]string{"keys": h.write("gateway.jwks", h.ok("guard", "key")), "directory": h.console}[source]
		url, _ := h.guardedApp(fmt.Sprintf("gateway: {service: personal}\nagents:\n  - {name: our-gateway, %s: %q}\n", source, where))
		h.feed(apiToken, "credential", "add", "app", "--kind", "header", "--url", url, "--sign", "--writes", "session")

		allowed := h.start(h.command("http", "GET", url+"/projects"))
		h.approveNext()
		if got := allowed.succeeds(); got != "agent verified our-gateway" {
			t.Errorf("by its %s, the app took the gateway for %q", source, got)
		}
	}
}

func TestAChallengeIsExplainedToTheAgent(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="export:bulk"`)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer app.Close()
	h.feed(apiToken, "credential", "add", "app", "--url", app.URL, "--writes", "session")
	call := h.start(h.command("http", "POST", app.URL, "--json"))
	h.approveNext()
	if result := decode[action.Result](t, call.succeeds()); !strings.Contains(result.Recovery, "export:bulk") {
		t.Errorf("the agent was told %+v", result)
	}
}
