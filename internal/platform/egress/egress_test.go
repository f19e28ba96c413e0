package egress

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestATunnelTakesTheLoginAndLosesNoGreeting(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nVia: 1.1 office\r\n\r\nhello from "+r.Host)
			_ = conn.Close()
		}
	}))
	defer server.Close()
	via := &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: url.UserPassword("me", "hunter2")}
	conn, err := Tunnel(t.Context(), via, "box.test:22", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if greeting, err := io.ReadAll(conn); string(greeting) != "hello from box.test:22" {
		t.Errorf("got %q, %v", greeting, err)
	}
	via.User = url.UserPassword("me", "hunter3")
	if _, err := Tunnel(t.Context(), via, "box.test:22", nil); err == nil || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v", err)
	}
}
