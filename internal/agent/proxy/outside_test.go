package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"example.com/yett/internal/agent/proxy/trust"
	"example.com/yett/internal/testenv"
)

// socksProxy is OpenSSH's.
func socksProxy(t *testing.T) string {
	sshd, addr := testenv.SSHD(t), testenv.FreeAddr(t)
	testenv.Serve(t, exec.Command(testenv.Program(t, "ssh", "openssh-client"), "-F", "none", "-N", "-D", addr,
		"-i", sshd.KeyFile, "-o", "UserKnownHostsFile="+sshd.KnownHostsFile, "-o", "BatchMode=yes", "ssh://"+sshd.Account), addr)
	return "socks5h://" + addr
}

func TestTheUsersProxyCarriesTunnelsAndRequests(t *testing.T) {
	// The counter answers only when its client has shut its side.
	counter, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer counter.Close()
	count := func(conn net.Conn) {
		defer conn.Close()
		n, _ := io.Copy(io.Discard, conn)
		fmt.Fprint(conn, n, " bytes")
	}
	go func() {
		for conn, err := counter.Accept(); err == nil; conn, err = counter.Accept() {
			count(conn)
		}
	}()
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, "a page")
		} else if conn, err := takeOver(w, established); err == nil {
			count(conn)
		}
	})
	plain, ca := httptest.NewServer(site), testenv.NewCA(t)
	defer plain.Close()

	for name, start := range map[string]func(*testing.T) string{
		"SOCKS": socksProxy,
		"HTTPS": func(t *testing.T) string { return ca.Serve(t, site).URL },
	} {
		t.Run(name, func(t *testing.T) {
			via, o := start(t), newOutside(trust.Settings{"SSL_CERT_FILE": {ca.File}}, nil)
			o.upstream = func(*url.URL) (*url.URL, error) { return url.Parse(via) } // Loopback would be direct.
			defer o.http1().CloseIdleConnections()

			tunnel, err := o.dial(t.Context(), counter.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer tunnel.Close()
			fmt.Fprint(tunnel, "hello")
			_ = tunnel.CloseWrite()
			if answer, err := io.ReadAll(tunnel); string(answer) != "5 bytes" {
				t.Errorf("the tunnel gave %q, %v", answer, err)
			}
			page := httptest.NewRecorder()
			o.forward(page, httptest.NewRequest(http.MethodGet, plain.URL, nil), "http", plain.Listener.Addr().String())
			if page.Body.String() != "a page" {
				t.Errorf("the request gave %q", page.Body)
			}
		})
	}
}

// A server closes a body once the answer begins, which may be before its EOF is read.
func TestABodyIsNotReadPastItsLength(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer echo.Close()
	o, w := newOutside(nil, nil), httptest.NewRecorder()
	defer o.http1().CloseIdleConnections()
	closed := readerFunc(func([]byte) (int, error) {
		t.Error("the body was read past its length")
		return 0, http.ErrBodyReadAfterClose
	})
	r := httptest.NewRequest(http.MethodPost, echo.URL, io.MultiReader(strings.NewReader("all"), closed))
	r.ContentLength = 3
	if o.forward(w, r, "http", r.Host); w.Body.String() != "all" {
		t.Errorf("got %d %q", w.Code, w.Body)
	}
}
