package httpcall

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/testenv"
)

// hijack answers with raw and hangs up.
func hijack(w http.ResponseWriter, raw string) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(conn, raw)
		_ = conn.Close()
	}
}

func TestARequestWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	var arrived atomic.Int32
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/lost" {
			arrived.Add(1)
			hijack(w, "")
		}
	})
	// net/http would resend the first two on a connection that it has used before.
	for _, call := range []Call{
		g.call("GET", "/lost"),
		g.call("POST", "/lost", "Idempotency-Key", "1"),
		g.call("POST", "/lost").with(strings.NewReader("body"), 4),
		g.call("POST", "/lost").with(strings.NewReader("body"), -1),
	} {
		g.do(t, g.call("GET", "/warm"))
		_, _, err := g.try(t.Context(), call)
		if n := arrived.Swap(0); err == nil || channel.NotSent(err) || n != 1 {
			t.Errorf("%v arrived %d times: %v", call.Action, n, err)
		}
	}
}

func TestNothingListening(t *testing.T) {
	g := bind(t, "http://"+testenv.FreeAddr(t))
	if _, _, err := g.try(t.Context(), g.call("POST", "/").with(strings.NewReader("body"), -1)); !channel.NotSent(err) {
		t.Errorf("got %v", err)
	}
}

func TestAClosedPooledConnectionIsPassedOver(t *testing.T) {
	closed := make(chan struct{})
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hijack(w, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"+string(body))
		closed <- struct{}{}
	})
	for i := range 60 {
		length := []int{4, -1}[i%2]
		if _, body := g.do(t, g.call("POST", "/").with(strings.NewReader("body"), length)); body != "body" {
			t.Fatalf("got %q", body)
		}
		<-closed
	}
}

func TestAConnectionNearItsStatedTimeoutIsStale(t *testing.T) {
	g := serve(t, func(http.ResponseWriter, *http.Request) {})
	c, err := dial(t.Context(), g.Listener.Addr().String(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	c.noteKeepAlive(http.Header{"Keep-Alive": {"timeout=5, max=100"}})
	if c.stale(time.Second) || !c.stale(4*time.Second) {
		t.Error("the server's time-out is not honoured")
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const width = 40
	var together sync.WaitGroup
	var peers sync.Map
	var opened atomic.Int32
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, known := peers.LoadOrStore(r.RemoteAddr, true); !known {
			opened.Add(1)
		}
		together.Done()
		together.Wait()
		_, _ = io.WriteString(w, "ok")
	})
	testenv.Eventually(t, "a round that opens no connection", func() bool {
		opened.Store(0)
		together.Add(width)
		var calls sync.WaitGroup
		for range width {
			calls.Go(func() {
				if _, _, err := g.try(t.Context(), g.call("GET", "/")); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		return opened.Load() == 0
	})
	g.client.Reset()
	together.Add(1)
	if g.do(t, g.call("GET", "/")); opened.Load() != 1 {
		t.Error("a connection outlived Reset")
	}
}

func TestTheGatewaysProxyCarriesOnlyVerifiedTLS(t *testing.T) {
	resolver := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = resolver })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("only the proxy has DNS")
	}}
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host+" "+r.Header.Get("Authorization"))
	}))
	defer site.Close()
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", site.Listener.Addr().String())
		if tunnels.Add(1); err != nil || r.Method != http.MethodConnect || r.Header.Get("Authorization") != "" {
			t.Errorf("the proxy got %s with %v: %v", r.Method, r.Header, err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	for name, value := range map[string]string{"https_proxy": proxy.URL, "no_proxy": "inside.test", "YETT_RUN_SOCKET": ""} {
		t.Setenv(name, value)
	}
	behindProxy := func(prefix string) *target {
		g := bind(t, prefix)
		g.cred.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
		return g
	}

	g := behindProxy("https://example.com") // the name in the site's certificate
	testenv.Eventually(t, "a call to reuse a tunnel", func() bool {
		before := tunnels.Load()
		if _, body := g.do(t, g.call("GET", "/")); body != "example.com Bearer "+maskedToken || tunnels.Load() == 0 {
			t.Fatalf("got %q, in %d tunnels", body, tunnels.Load())
		}
		return tunnels.Load() == before
	})
	g = behindProxy("https://other.test")
	if _, _, err := g.try(t.Context(), g.call("GET", "/")); !channel.NotSent(err) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("the proxy led to another server, and the call gave %v", err)
	}
}

func TestAStalledBodyDoesNotHoldACall(t *testing.T) {
	stalled, unstall := io.Pipe()
	defer unstall.Close()
	ctx, cancel := context.WithCancel(t.Context())
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/reset" {
			hijack(w, "")
			return
		}
		cancel()
		_, _ = io.Copy(io.Discard, r.Body)
	})
	if _, _, err := g.try(ctx, g.call("POST", "/reset").with(stalled, -1)); err == nil || channel.NotSent(err) {
		t.Errorf("reset: %v", err)
	}
	if _, _, err := g.try(ctx, g.call("POST", "/").with(stalled, -1)); !errors.Is(err, context.Canceled) || channel.NotSent(err) {
		t.Errorf("cancelled once sent: %v", err)
	}
	if _, _, err := g.try(ctx, g.call("POST", "/").with(stalled, 10)); !errors.Is(err, context.Canceled) || !channel.NotSent(err) {
		t.Errorf("cancelled before: %v", err)
	}
}

func TestATargetThatNeverAnswers(t *testing.T) {
	g := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	pool, _ := g.client.pools.of(trust{holder: g.cred.Name, ca: g.cred.CA})
	pool.headerTimeout = 50 * time.Millisecond
	if _, _, err := g.try(t.Context(), g.call("GET", "/")); err == nil || channel.NotSent(err) {
		t.Errorf("got %v", err)
	}
}

func TestBodiesStreamBothWaysUntilCancelled(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			_, _ = io.WriteString(w, "data: "+lines.Text()+"\n")
			_ = control.Flush()
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	body, send := io.Pipe()
	defer send.Close()
	response, err := g.client.Do(ctx, g.call("POST", "/").with(body, -1))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	events := bufio.NewReader(response.Body)
	for sent, want := range map[string]string{"ends as the secret starts: t": "ends as the secret starts: t", token: maskedToken} {
		_, _ = io.WriteString(send, sent+"\n")
		if got, err := events.ReadString('\n'); got != "data: "+want+"\n" {
			t.Errorf("got %q, %v", got, err)
		}
	}
	cancel()
	if _, err := events.ReadByte(); err == nil {
		t.Error("the body outlived its context")
	}
}

func TestABrokenAnswerIsAMaskedError(t *testing.T) {
	for _, raw := range []string{
		"HTTP/1.1 200 OK\r\n" + token + "\r\n\r\n",
		token + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n" + token[:len(token)-1],
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n" + token + "\r\n\r\n",
		"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n" + token,
	} {
		g := serve(t, func(w http.ResponseWriter, _ *http.Request) { hijack(w, raw) })
		_, body, err := g.try(t.Context(), g.call("GET", "/"))
		if err == nil || channel.NotSent(err) || strings.Contains(body+err.Error(), "Zx81") {
			t.Errorf("%q gave %q, %v", raw, body, err)
		}
	}
}

func TestBytesAfterAnAnswerAreNotTakenForTheNext(t *testing.T) {
	const forged = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged"
	// The padding leaves the stray bytes in the buffer of TLS, and none in the connection's own.
	const head = "HTTP/1.1 200 OK\r\nPadding: "
	for _, padding := range []int{0, 4096 - len(head) - 4} {
		site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				_, _ = io.WriteString(w, "real")
				return
			}
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, head+strings.Repeat("x", padding)+"\r\n\r\n"+forged)
			_, _ = io.Copy(io.Discard, conn)
		}))
		site.TLS = &tls.Config{DynamicRecordSizingDisabled: true}
		site.StartTLS()
		defer site.Close()
		g := bind(t, site.URL)
		g.cred.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
		g.do(t, g.call("HEAD", "/"))
		if _, body := g.do(t, g.call("GET", "/")); body != "real" {
			t.Errorf("with %d bytes of padding, got %q", padding, body)
		}
	}
}

func TestAnAnswerMayComeEarlyOrAfterInterimOnes(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	})
	for _, size := range []int{0, smallBody, 32 << 20} {
		if response, _ := g.do(t, g.call("POST", "/").with(bytes.NewReader(make([]byte, size)), size)); response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("%d bytes got %d", size, response.StatusCode)
		}
	}
}

func TestEndlessHeadersAreRefused(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		hijack(w, strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", maxResponseHeader/20))
	})
	if _, _, err := g.try(t.Context(), g.call("GET", "/")); err == nil || channel.NotSent(err) || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsShareNoConnection(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) })
	_, first := g.do(t, g.call("GET", "/"))
	g.cred.Name = "other"
	if _, second := g.do(t, g.call("GET", "/")); second == first {
		t.Errorf("both came from %s", first)
	}
}

func TestNoPartOfAMalformedAnswerIsQuoted(t *testing.T) {
	for _, start := range []string{"", "HTTP/1.1 ", "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"} {
		g := serve(t, func(w http.ResponseWriter, _ *http.Request) { hijack(w, start+token[:15]+"\r\n\r\n") })
		if _, _, err := g.try(t.Context(), g.call("GET", "/")); err == nil || !strings.Contains(err.Error(), "malformed") || strings.Contains(err.Error(), token[:8]) {
			t.Errorf("%q: got %v", start, err)
		}
	}
}
