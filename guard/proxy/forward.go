package proxy

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"example.com/yett/guard"
)

// flushDelay is the longest that a part of a slow answer is held. A quick answer is
// over sooner, and leaves in one write.
const flushDelay = 10 * time.Millisecond

var errBadGateway = errors.New("a proxy before the app got no answer")

// forwarder returns the handler that passes requests to the app, as they came.
func (s *Server) forwarder() http.Handler {
	proxy := withWholeUploads(&httputil.ReverseProxy{
		Rewrite: s.rewrite, Transport: newTransport(), ModifyResponse: answered, ErrorHandler: s.upstreamFailed,
		FlushInterval: flushDelay, BufferPool: new(bufferPool), ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil // or the server would guess one where the app gave none
		proxy.ServeHTTP(w, r)
	})
}

type bufferPool struct{ pool sync.Pool }

const bufferSize = 32 << 10

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return b[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }

func (s *Server) rewrite(p *httputil.ProxyRequest) {
	p.Out.URL.RawQuery = p.In.URL.RawQuery // as it was judged, not as net/url would tidy it
	p.SetURL(s.file.upstream)
	// Nor may net/url spell the path anew. It would take an opaque "//" for a host.
	if typed, _, _ := strings.Cut(p.In.RequestURI, "?"); p.In.URL.RawPath != "" && typed == p.In.URL.RawPath && !strings.HasPrefix(typed, "//") {
		p.Out.URL.Opaque = strings.TrimSuffix(s.file.upstream.EscapedPath(), "/") + typed
	}
	p.Out.Host = p.In.Host
	p.Out.Trailer = nil // some servers read trailers as headers, and none was judged
	if p.Out.Body != nil {
		p.Out.Body = p.In.Body // the proxy's own wrapper would end the upload with the answer
	}
	p.SetXForwarded()
	if s.file.trusts(p.In.RemoteAddr) {
		for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
			if values, ok := p.In.Header[name]; ok {
				p.Out.Header[name] = values
			}
		}
	}
	// Any other upgrade, such as h2c, would carry further requests past the guard.
	if !strings.EqualFold(p.Out.Header.Get("Upgrade"), "websocket") {
		p.Out.Header.Del("Upgrade")
		p.Out.Header.Del("Connection")
	}
	if len(p.In.Header["Connection"]) > 0 { // If it named these, they have been removed.
		guard.FromContext(p.In.Context()).SetHeaders(p.Out.Header)
	}
}

func answered(answer *http.Response) error {
	if answer.StatusCode >= http.StatusBadRequest {
		abandonUpload(answer.Request, answer.Header)
	}
	if answer.StatusCode == http.StatusBadGateway || answer.StatusCode == http.StatusGatewayTimeout {
		guard.ReportUpstreamError(answer.Request.Context(), errBadGateway)
	}
	return nil
}

func (s *Server) upstreamFailed(w http.ResponseWriter, r *http.Request, err error) {
	abandonUpload(r, w.Header())
	guard.ReportUpstreamError(r.Context(), err)
	if errors.Is(err, guard.ErrLateOverride) {
		http.Error(w, "The app did not get the whole request: "+guard.ErrLateOverride.Error()+".", http.StatusBadRequest)
		return
	}
	if r.Context().Err() == nil {
		s.log.Error("guard: the upstream did not answer", "error", err)
	}
	http.Error(w, "The app did not answer. It may or may not have acted on this request.", http.StatusBadGateway)
}

func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return &http.Transport{
		DialContext:           dialApp(dialer.DialContext),
		DialTLSContext:        dialApp((&tls.Dialer{NetDialer: dialer}).DialContext),
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConnsPerHost:   256,
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true,
	}
}
