package client

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"

	"example.com/yett/internal/platform/egress"
)

// RunHost is the name at which the proxy of `yett run` serves what its socket
// does. No resolver knows it.
const RunHost = "run.yett.invalid"

// OfRun returns a client whose calls join the session of the `yett run` that this
// process is under, or nil if there is none. Where a sandbox forbids the run's
// socket, it goes by the proxy that the sandbox gave this process.
func OfRun() *Client {
	if !egress.UnderRun() {
		return nil
	}
	c := Local(os.Getenv(egress.RunVariable))
	transport := c.http.Transport.(*http.Transport)
	bySocket := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if conn, err := bySocket(ctx, network, address); err == nil {
			return conn, nil
		}
		via, err := egress.Settings().ProxyFunc()(&url.URL{Scheme: "https", Host: RunHost})
		if err != nil || via == nil {
			return nil, ErrNoGateway
		}
		conn, err := egress.Tunnel(ctx, via, RunHost+":80", nil)
		if err != nil {
			return nil, ErrNoGateway
		}
		return conn, nil
	}
	return c
}
