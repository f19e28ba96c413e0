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
)

// The scheme's own libraries are tested against this example.
const (
	exampleKey       = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	exampleBody      = `{"test": 2432232314}`
	exampleSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
)

var exampleTime = time.Unix(1614265330, 0)

func example() http.Header {
	req := &http.Request{Header: http.Header{idHeader: {"msg_p5jXN8AQM9LWM0D4loKWxJek"}}}
	Sign(req, []byte(exampleBody), []byte(exampleKey), exampleTime)
	return req.Header
}

func TestSignMatchesTheScheme(t *testing.T) {
	if got := example().Get(signatureHeader); got != exampleSignature {
		t.Errorf("signature %s, want %s", got, exampleSignature)
	}
}

func TestVerify(t *testing.T) {
	type received struct {
		header    http.Header
		body, key string
		now       time.Time
	}
	for what, c := range map[string]struct {
		change func(*received)
		valid  bool
	}{
		"as sent":           {func(*received) {}, true},
		"among others":      {func(r *received) { r.header.Set(signatureHeader, "v1,AAAA "+exampleSignature) }, true},
		"key from a file":   {func(r *received) { r.key += "\r\n" }, true},
		"a little late":     {func(r *received) { r.now = r.now.Add(Tolerance) }, true},
		"too late":          {func(r *received) { r.now = r.now.Add(Tolerance + time.Second) }, false},
		"too early":         {func(r *received) { r.now = r.now.Add(-Tolerance - time.Second) }, false},
		"another body":      {func(r *received) { r.body += " " }, false},
		"another key":       {func(r *received) { r.key = "another key" }, false},
		"no key":            {func(r *received) { r.key = "" }, false},
		"another id":        {func(r *received) { r.header.Set(idHeader, "msg_2") }, false},
		"another timestamp": {func(r *received) { r.header.Set(timeHeader, "1614265331") }, false},
		"no signature":      {func(r *received) { r.header.Del(signatureHeader) }, false},
	} {
		r := received{example(), exampleBody, exampleKey, exampleTime}
		c.change(&r)
		if err := Verify(r.header, []byte(r.body), []byte(r.key), r.now); (err == nil) != c.valid {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestSend(t *testing.T) {
	key := []byte("a key used as it stands")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := Verify(r.Header, body, key, time.Now()); err != nil || !strings.HasSuffix(string(body), `"data":{"n":1}}`) {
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
