package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/agent/proxy/trust"
	"example.com/yett/internal/platform/egress"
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
	secure func() *tls.Config
	// A request leaves in the version of HTTP in which it came.
	http1, http2 func() *http.Transport
	// confined is nil with no sandbox.
	confined *confinement
}

func newOutside(trusted trust.Settings, person Person) *outside {
	config := egress.Settings()
	o := &outside{person: person, upstream: config.ProxyFunc(), hasLogin: strings.Contains(config.HTTPProxy+config.HTTPSProxy, "@")}
	o.secure = sync.OnceValue(func() *tls.Config { return &tls.Config{RootCAs: trusted.Pool()} })
	o.http1 = sync.OnceValue(o.newTransport)
	o.http2 = sync.OnceValue(func() *http.Transport {
		t := o.newTransport()
		t.Protocols = new(http.Protocols)
		t.Protocols.SetHTTP2(true)
		t.Protocols.SetUnencryptedHTTP2(true)
		return t
	})
	return o
}

func (o *outside) newTransport() *http.Transport {
	return &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return o.upstream(r.URL) },
		DialContext:     o.confined.dial,
		TLSClientConfig: o.secure().Clone(), DisableCompression: true, ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 25 * time.Second,
	}
}

// forward sends a request on as it came, with no credential.
func (o *outside) forward(w http.ResponseWriter, r *http.Request, scheme, hostport string) {
	if err := o.confined.permit(r.Context(), &url.URL{Scheme: scheme, Host: hostport}); err != nil {
		o.unreachable(w, r, err)
		return
	}
	w.Header()["Content-Type"] = nil // or net/http guesses one
	transport := o.http1
	if r.ProtoMajor == 2 {
		transport = o.http2
	}
	(&httputil.ReverseProxy{
		Transport: transport(), FlushInterval: -1, ErrorLog: silent, ErrorHandler: o.unreachable,
		Rewrite: func(x *httputil.ProxyRequest) {
			x.Out.URL.Scheme, x.Out.URL.Host, x.Out.URL.RawQuery = scheme, hostport, r.URL.RawQuery
			x.Out.Header.Del(purposeHeader)
			if r.ContentLength > 0 {
				// A read past the end fails once the answer has begun, and would cut it short.
				x.Out.Body = io.NopCloser(io.LimitReader(x.Out.Body, r.ContentLength))
			}
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				x.Out.Header[name] = r.Header[name]
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			answer.Header.Del("Alt-Svc") // HTTP/3 would take the host's bound paths round the proxy too.
			statusToTrailer(answer)
			return nil
		},
	}).ServeHTTP(w, r)
}

// unreachable answers for a target that did not. A tool shows little of that
// answer, so the person is told of the one cause that is peculiar to `yett run`.
func (o *outside) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, errRefused) {
		http.Error(w, "yett: "+err.Error()+".", http.StatusForbidden)
		return
	}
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
	if err := o.confined.permit(ctx, target); err != nil {
		return nil, err
	}
	via, err := o.upstream(target)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	switch {
	case via == nil:
		conn, err = o.confined.dial(ctx, "tcp", hostport)
	case via.Scheme == "https":
		conn, err = egress.Tunnel(ctx, via, hostport, o.secure())
	default:
		conn, err = egress.Tunnel(ctx, via, hostport, nil)
	}
	if err != nil {
		return nil, err
	}
	return &bufferedConn{conn, bufio.NewReader(conn)}, nil
}
