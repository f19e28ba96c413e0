package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"example.com/yett/internal/proxy/trust"
)

const dialTimeout = 2 * time.Minute

// outside is the way that unbound traffic takes: straight from this machine, or
// through the proxy that the user had set.
type outside struct {
	person   Person
	upstream func(*url.URL) (*url.URL, error)
	// hasLogin is set if the user's proxy takes one, which no stranger may borrow.
	hasLogin bool
	// secure is put off until it is needed, since reading roots takes a while.
	secure    func() *tls.Config
	transport func() *http.Transport
}

func newOutside(trusted trust.Settings, person Person) *outside {
	// As curl has it: lower case first, and all_proxy last.
	inherited := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))) }
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(inherited("http_proxy"), inherited("all_proxy")),
		HTTPSProxy: cmp.Or(inherited("https_proxy"), inherited("all_proxy")),
		NoProxy:    inherited("no_proxy"),
	}
	o := &outside{person: person, upstream: config.ProxyFunc(), hasLogin: strings.Contains(config.HTTPProxy+config.HTTPSProxy, "@")}
	o.secure = sync.OnceValue(func() *tls.Config { return &tls.Config{RootCAs: trusted.Pool()} })
	o.transport = sync.OnceValue(func() *http.Transport {
		return &http.Transport{
			Proxy:           func(r *http.Request) (*url.URL, error) { return o.upstream(r.URL) },
			TLSClientConfig: o.secure(), DisableCompression: true, ExpectContinueTimeout: time.Second,
			MaxIdleConnsPerHost: 64, IdleConnTimeout: 25 * time.Second,
		}
	})
	return o
}

// forward sends a request on as it came, with no credential.
func (o *outside) forward(w http.ResponseWriter, r *http.Request, scheme, hostport string) {
	w.Header()["Content-Type"] = nil // or net/http guesses one
	(&httputil.ReverseProxy{
		Transport: o.transport(), FlushInterval: -1, ErrorLog: silent, ErrorHandler: o.unreachable,
		Rewrite: func(x *httputil.ProxyRequest) {
			x.Out.URL.Scheme, x.Out.URL.Host, x.Out.URL.RawQuery = scheme, hostport, r.URL.RawQuery
			x.Out.Header.Del(purposeHeader)
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				x.Out.Header[name] = r.Header[name]
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			answer.Header.Del("Alt-Svc") // HTTP/3 would take the host's bound paths round the proxy too.
			return nil
		},
	}).ServeHTTP(w, r)
}

// unreachable answers for a target that did not. A tool shows little of that
// answer, so the person is told of the one cause that is peculiar to `yett run`.
func (o *outside) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	text := fmt.Sprintf("cannot reach %s, for a request that uses no credential: %v", r.Host, err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		text += ". If you trust its CA, name that in $SSL_CERT_FILE before `yett run`."
		o.person.Tell(text)
	}
	http.Error(w, "yett: "+text, http.StatusBadGateway)
}

// dial connects to hostport as the command would have by itself.
func (o *outside) dial(ctx context.Context, hostport string) (*bufferedConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	target := &url.URL{Scheme: "https", Host: hostport}
	if target.Port() == "80" {
		target.Scheme = "http"
	}
	via, err := o.upstream(target)
	if err != nil {
		return nil, err
	}
	first := hostport
	if via != nil {
		first = net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), proxyPorts[via.Scheme]))
	}
	dialer := proxy.ContextDialer(new(net.Dialer))
	if via != nil && via.Scheme == "https" {
		dialer = &tls.Dialer{Config: o.secure()}
	}
	conn, err := dialer.DialContext(ctx, "tcp", first)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	tunnel := &bufferedConn{conn, bufio.NewReader(conn)}
	switch {
	case via == nil:
	case via.Scheme == "http" || via.Scheme == "https":
		err = askHTTP(tunnel, via, hostport)
	default:
		err = askSOCKS(ctx, conn, via, hostport)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("your proxy %s gave no tunnel: %w", via.Host, err)
	}
	return tunnel, nil
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

func askHTTP(conn *bufferedConn, via *url.URL, hostport string) error {
	ask := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostport}, Host: hostport, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		ask.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	_ = ask.Write(conn) // Reading the answer meets the same error.
	answer, err := http.ReadResponse(conn.ahead, ask)
	if err == nil && answer.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return err
}

// askSOCKS uses conn, because a connection of the library's own cannot be half closed.
func askSOCKS(ctx context.Context, conn net.Conn, via *url.URL, hostport string) error {
	socks, err := proxy.FromURL(via, dialled{conn})
	if err == nil {
		_, err = socks.(proxy.ContextDialer).DialContext(ctx, "tcp", hostport)
	}
	return err
}

type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
