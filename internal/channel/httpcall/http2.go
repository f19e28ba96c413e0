package httpcall

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http2"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/grpcwire"
)

// HTTP/2 is for gRPC, and for servers that speak nothing else. Other calls keep to
// HTTP/1.1, which is quicker and can prove that a failed request never left. Here
// only a failure to connect, or the server's own refusal of the stream, proves that.

// refusesProtocol reports whether err is the alert of a server that does not speak the one offered.
func refusesProtocol(err error) bool {
	return err != nil && strings.HasSuffix(err.Error(), "remote error: tls: no application protocol")
}

// needsHTTP2 reports whether r is for gRPC, or for a server that has refused HTTP/1.1.
func (p *pool) needsHTTP2(r *http.Request) bool {
	if grpcwire.Is(r.Header) {
		return true
	}
	_, refused := p.onlyHTTP2.Load(originOf(r.URL))
	return refused
}

// sendHTTP2 sends r once. A ClientConn, unlike a Transport, never tries again.
func (p *pool) sendHTTP2(r *http.Request, body *requestBody) (*http.Response, error) {
	ctx := r.Context()
	c, err := p.reserve(ctx, originOf(r.URL))
	if err != nil {
		return nil, channel.Unsent(cmp.Or(context.Cause(ctx), err))
	}
	body.attach(r) // The connection closes the pump.
	answer, err := c.RoundTrip(r)
	if refusal, ok := errors.AsType[http2.StreamError](err); ok && refusal.Code == http2.ErrCodeRefusedStream {
		return nil, channel.Unsent(errors.New("the target refused to take the request now"))
	} else if err != nil {
		return nil, fmt.Errorf("the request was sent, and no answer came: %w", unquoted{cmp.Or(context.Cause(ctx), err)})
	}
	return answer, nil
}

// reserve gives a connection with room for one more request.
func (p *pool) reserve(ctx context.Context, to origin) (*http.ClientConn, error) {
	p.mu.Lock()
	p.shared = slices.DeleteFunc(p.shared, func(c sharedConn) bool { return c.Err() != nil })
	open := slices.Clone(p.shared)
	p.mu.Unlock()
	for _, c := range open {
		if c.origin == to && c.Reserve() == nil {
			return c.ClientConn, nil
		}
	}
	c, err := p.dialHTTP2(ctx, to)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shared = append(p.shared, sharedConn{c, to})
	return c, c.Reserve()
}

// A sharedConn carries many requests at once. It closes itself when it has been idle.
type sharedConn struct {
	*http.ClientConn
	origin origin
}

func (p *pool) dialHTTP2(ctx context.Context, to origin) (*http.ClientConn, error) {
	errNoHTTP2 := errors.New("the target does not speak HTTP/2, which gRPC needs")
	config := p.config.Clone()
	config.NextProtos = []string{http2.NextProtoTLS}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if state.NegotiatedProtocol != http2.NextProtoTLS {
			return errNoHTTP2
		}
		return nil
	}
	carrier, err := to.dial(ctx, config)
	if refusesProtocol(err) {
		return nil, errNoHTTP2
	} else if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return carrier.halfCloser, nil },
		Protocols:   new(http.Protocols), DisableCompression: true,
		IdleConnTimeout: idleTimeout, ResponseHeaderTimeout: p.headerTimeout, MaxResponseHeaderBytes: maxResponseHeader,
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // Any TLS is already in place.
	return transport.NewClientConn(ctx, "http", carrier.RemoteAddr().String())
}
