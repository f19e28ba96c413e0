package notify

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

const signingKey = "0123456789abcdef"

func TestCheck(t *testing.T) {
	for route, valid := range map[Route]bool{
		{Slack, "https://hooks.example.com/hidden", ""}:           true,
		{Slack, "\ufeffHTTPS://hooks.example.com/hidden\r\n", ""}: true,
		{Slack, "http://localhost:1/hidden", ""}:                  true,
		{Slack, "http://[::1]:1/hidden", ""}:                      true,
		{Ntfy, "https://ntfy.example.com/hidden/", "tk_hidden\n"}: true,
		{Webhook, "http://127.0.0.1:1/hidden", signingKey}:        true,
		{Slack, "http://hooks.example.com/hidden", ""}:            false,
		{Slack, "http://localhost.example.com/hidden", ""}:        false,
		{Slack, "http://localhost@example.com/hidden", ""}:        false,
		{Slack, "hooks.example.com/hidden", ""}:                   false,
		{Slack, "https://a b/hidden", ""}:                         false,
		{Slack, "https://hooks.example.com/hidden", "hidden"}:     false,
		{Ntfy, "https://ntfy.example.com", ""}:                    false,
		{Ntfy, "https://ntfy.example.com/hidden", "Bearer x"}:     false,
		{Webhook, "https://example.com/hidden", "hidden"}:         false,
		{Webhook, "https://example.com/", "whsec_hidden!hidden"}:  false,
		{"email", "https://user:hidden@example.com/", ""}:         false,
	} {
		said, err := route.String(), route.Check()
		if err != nil {
			said += err.Error()
		}
		if (err == nil) != valid || strings.Contains(said, "hidden") {
			t.Errorf("%q: %s", string(route.URL), said)
		}
	}
}

// received sends m to a real server, and returns what arrived.
func received(t *testing.T, kind Kind, key credential.Secret, m Message) (req *http.Request, body []byte) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		req = r
		body, _ = io.ReadAll(r.Body)
	}))
	defer server.Close()
	s := New()
	defer s.Close(t.Context())
	if err := s.Try(t.Context(), "", Route{kind, credential.Secret(server.URL + "/base/topic"), key}, m); err != nil {
		t.Fatal(err)
	}
	return req, body
}

type slackMessage struct {
	Text   string
	Mrkdwn bool
	Blocks []struct{ Text struct{ Type, Text string } }
}

func decode[T any](t *testing.T, body []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(body, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

var unruly = Message{
	Event: "approval.pending", Urgent: true, Link: "https://yett.example.com/?a=1&b=2",
	Title: "<!channel>\n*now*", Text: "<https://bad.example|tap> & 192.0.2.1\n\x1b[2J\u202e",
}

func TestSlackGetsOnlyPlainText(t *testing.T) {
	_, body := received(t, Slack, "", unruly)
	got := decode[slackMessage](t, body)
	want := [][2]string{
		{"plain_text", `&lt;!channel&gt;\n*now*`},
		{"plain_text", "&lt;https[:]//bad[.]example|tap&gt; &amp; 192[.]0[.]2[.]1\n" + `\x1b[2J\u202e`},
		{"mrkdwn", "<https://yett.example.com/?a=1&amp;b=2|Open in Yett>"},
	}
	if got.Text != want[0][1] || got.Mrkdwn || len(got.Blocks) != len(want) {
		t.Fatalf("sent %s", body)
	}
	for i, block := range got.Blocks {
		if got := [2]string{block.Text.Type, block.Text.Text}; got != want[i] {
			t.Errorf("block %d is %q, want %q", i, got, want[i])
		}
	}
	_, body = received(t, Slack, "", Message{Link: "https://example.com/><!channel>"})
	if got := decode[slackMessage](t, body); len(got.Blocks) != 1 || got.Blocks[0].Text.Text != "Yett" {
		t.Errorf("an empty message with a bad link was sent as %s", body)
	}
}

func TestNtfyIsPostedAtTheRoot(t *testing.T) {
	req, body := received(t, Ntfy, "tk_token", unruly)
	got := decode[object](t, body)
	if req.URL.Path != "/base/" || req.Header.Get("Authorization") != "Bearer tk_token" || got["topic"] != "topic" ||
		got["priority"] != 4.0 || got["click"] != unruly.Link || strings.Contains(got["message"].(string), "bad.example") {
		t.Errorf("sent %s to %s", body, req.URL)
	}
}

func TestWebhookIsSigned(t *testing.T) {
	req, body := received(t, Webhook, signingKey, unruly)
	if err := testenv.VerifyWebhook(req.Header, body, signingKey); err != nil {
		t.Error(err)
	}
	got := decode[struct {
		Type string
		Data Message
	}](t, body)
	if got.Type != unruly.Event || got.Data.Link != unruly.Link || !got.Data.Urgent || req.Header.Get("Authorization") != "" {
		t.Errorf("sent %s", body)
	}
}

func TestLongMessagesFit(t *testing.T) {
	for _, unit := range []string{"a", "&", `"`, "\x00", "語", "😀", "a.bc"} {
		long := strings.Repeat(unit, 5000)
		m := Message{Title: long, Text: long, Link: "https://example.com/" + strings.Repeat("a", maxLink-20)}
		if _, body := received(t, Ntfy, "", m); len(body) > 4096 || decode[object](t, body)["click"] != m.Link {
			t.Errorf("%q: ntfy was sent %d bytes", unit, len(body))
		}
		_, body := received(t, Slack, "", m)
		for _, block := range decode[slackMessage](t, body).Blocks {
			text := block.Text.Text
			if utf8.RuneCountInString(text) > 3000 || strings.Count(text, "&") != strings.Count(text, "&amp;") {
				t.Errorf("%q: Slack was sent %q", unit, text)
			}
		}
	}
}

func TestPost(t *testing.T) {
	verified := io.EOF
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		verified = testenv.VerifyWebhook(r.Header, body, signingKey)
	}))
	defer server.Close()
	url := credential.Secret(server.URL)
	if err := Post(t.Context(), Route{Webhook, url, signingKey}, "audit.checkpoint", 1); err != nil || verified != nil {
		t.Error(err, verified)
	}
	if Post(t.Context(), Route{Slack, url, ""}, "audit.checkpoint", 1) == nil {
		t.Error("data was posted to Slack")
	}
}
