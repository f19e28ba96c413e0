package webhook

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/testenv"
)

// The scheme's own libraries are tested against this example.
const (
	exampleKey       = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	exampleBody      = `{"test": 2432232314}`
	exampleSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
)

func TestSignMatchesTheScheme(t *testing.T) {
	for _, key := range []string{exampleKey, exampleKey + "\r\n"} {
		req := &http.Request{Header: http.Header{idHeader: {"msg_p5jXN8AQM9LWM0D4loKWxJek"}}}
		Sign(req, []byte(exampleBody), []byte(key), time.Unix(1614265330, 0))
		if got := req.Header.Get(signatureHeader); got != exampleSignature {
			t.Errorf("with the key %q the signature is %s, want %s", key, got, exampleSignature)
		}
	}
}

func TestSend(t *testing.T) {
	key := []byte("a key used as it stands")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := testenv.VerifyWebhook(r.Header, body, string(key)); err != nil || !strings.HasSuffix(string(body), `"data":{"n":1}}`) {
			t.Errorf("received %s: %v", body, err)
		}
		switch r.URL.Path {
		case "/moved/hidden":
			http.Redirect(w, r, "/ok", http.StatusTemporaryRedirect)
		case "/garbled/hidden":
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "%s\r\n\r\n", r.URL)
			conn.Close()
		}
	}))
	defer server.Close()
	send := func(url string) error {
		return Send(t.Context(), server.Client(), url, key, "test", map[string]int{"n": 1})
	}
	if err := send(server.URL + "/ok"); err != nil {
		t.Error(err)
	}
	if refusal, _ := errors.AsType[*Refusal](send(server.URL + "/moved/hidden")); refusal == nil || refusal.Status != http.StatusTemporaryRedirect {
		t.Errorf("a redirect gave %v", refusal)
	}
	for _, url := range []string{server.URL + "/garbled/hidden", server.URL + "/hidden\n", "ftp:///hidden"} {
		if err := send(url); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q gave %v", url, err)
		}
	}
	if Send(t.Context(), server.Client(), server.URL, []byte("whsec_!"), "test", nil) == nil {
		t.Error("sent with a key that cannot sign")
	}
}
