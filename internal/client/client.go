// Package client is the Go client of the gateway's API. It holds no credential.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"example.com/yett/internal/wire"
)

// ErrNoGateway means that nothing was sent, because no gateway answered.
var ErrNoGateway = errors.New("no gateway is running: start one with `yett serve`")

// Home returns the directory that holds Yett's state.
func Home() (string, error) {
	if home := os.Getenv("YETT_HOME"); home != "" {
		return filepath.Abs(home)
	}
	user, err := os.UserHomeDir()
	return filepath.Join(user, ".yett"), err
}

// Socket returns the path of the socket of the gateway whose home is given.
func Socket(home string) string {
	if path := os.Getenv("YETT_SOCKET"); path != "" {
		return path
	}
	return filepath.Join(home, "yett.sock")
}

// A Client talks to one gateway.
type Client struct {
	http  *http.Client
	base  string
	token string
}

// Open returns a client of the gateway that home uses. It does not connect.
func Open(home string) (*Client, error) { return Local(Socket(home)), nil }

// Local returns a client of the gateway on the given socket.
func Local(socket string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if errors.Is(err, os.ErrPermission) {
			return nil, fmt.Errorf("%w (or this user may not open %s)", ErrNoGateway, socket)
		} else if err != nil {
			return nil, ErrNoGateway
		}
		return conn, nil
	}
	return &Client{base: "http://yett", http: &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

// As returns a client that calls as the approver who was given token.
func (c *Client) As(token string) *Client {
	signedIn := *c
	signedIn.token = token
	return &signedIn
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Do calls a route. A refusal is a *wire.Error.
func Do[In, Out any](ctx context.Context, c *Client, route wire.Route[In, Out], in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+route.Path(), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.send(req, http.StatusOK)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	return out, nil
}

// send returns the response to req if it has the wanted status.
func (c *Client) send(req *http.Request, want int) (*http.Response, error) {
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == want {
		return resp, nil
	}
	defer resp.Body.Close()
	refusal := new(wire.Error)
	if json.NewDecoder(resp.Body).Decode(refusal) != nil || refusal.Code == "" {
		return nil, wire.Errorf(wire.Unavailable, "the gateway answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil, refusal
}
