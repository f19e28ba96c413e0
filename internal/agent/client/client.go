// Package client is the Go client of the gateway's API. It holds no credential.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/yett/internal/wire"
)

// ErrNoGateway means that nothing was sent, because no gateway answered.
var ErrNoGateway = errors.New("no gateway is running: `yett setup` starts one in the background, and `yett serve` in this terminal")

var errSilent = errors.New("the gateway does not answer: see whether its process is suspended")

// Home returns the directory that holds Yett's state.
func Home() (string, error) {
	// No shell expands the tilde in an MCP client's settings.
	home, inUsers := strings.CutPrefix(cmp.Or(os.Getenv("YETT_HOME"), "~/.yett"), "~/")
	if !inUsers {
		return filepath.Abs(home)
	}
	user, err := os.UserHomeDir()
	return filepath.Join(user, home), err
}

// Socket returns the path of the socket of the gateway whose home is given.
func Socket(home string) string {
	if path := os.Getenv("YETT_SOCKET"); path != "" {
		return path
	}
	return filepath.Join(home, "yett.sock")
}

// SystemSocket is where `yett serve --install --system` puts its socket.
const SystemSocket = "/run/yett/yett.sock"

// A Client talks to one gateway.
type Client struct {
	http  *http.Client
	base  string
	token string
	// login is nil on a socket.
	login *Login
}

// Open returns a client of the gateway that home uses: the one that $YETT_SOCKET
// names, the one it is logged in to, its own, or else the machine's. It does not
// connect.
func Open(home string) (*Client, error) {
	if os.Getenv("YETT_SOCKET") != "" {
		return Local(Socket(home)), nil
	}
	login, err := ReadLogin(home)
	switch {
	case err == nil:
		return Remote(login)
	case errors.Is(err, ErrNoLogin):
		return Local(ownOrShared(home, SystemSocket)), nil
	default:
		return nil, err
	}
}

// ownOrShared picks the shared socket only for a home with no gateway of its own.
func ownOrShared(home, shared string) string {
	own := Socket(home)
	absent := func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, os.ErrNotExist)
	}
	if absent(own) && absent(filepath.Join(home, VaultFile)) && os.Getenv("YETT_DATABASE") == "" && !absent(shared) {
		return shared
	}
	return own
}

// VaultFile is the SQLite file in a home. A front door does not import the store.
const VaultFile = "yett.db"

// Local returns a client of the gateway on the given socket.
func Local(socket string) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := wire.AtSocket(socket, func(address string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", address) })
		if errors.Is(err, os.ErrPermission) {
			return nil, fmt.Errorf("this user may not open %s: join the group of the gateway that serves it, and log in again", socket)
		} else if err != nil {
			return nil, ErrNoGateway
		}
		// With room for a few frames, both ends of an upload work at once.
		_ = conn.(*net.UnixConn).SetWriteBuffer(wire.MaxInline)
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
	// Other routes may wait for a person, or work through the whole log.
	if route.Name == wire.Status.Name {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, errSilent)
		defer cancel()
	}
	resp, err := c.seek(ctx, http.MethodPost, route.Path(), http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(&out); err != nil {
		return out, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	return out, nil
}

// maxTries bounds the search for a node, among several behind one address.
const maxTries = 32

// seek is send, repeated while nodes answer that another should be asked.
func (c *Client) seek(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	retrying := header.Clone()
	retrying.Set(wire.RetryHeader, "1")
	for try := 1; try < maxTries && c.login != nil; try++ {
		if resp, err := c.send(ctx, method, path, retrying, body); !wire.Is(err, wire.Elsewhere) {
			return resp, err
		}
		// Callers in step with each other would meet the same node every time.
		pause := rand.N(5 * time.Millisecond)
		if path == wire.Unlock.Path() {
			// A balancer passes over a node for some seconds after it restarts.
			pause += time.Duration(try) * 10 * time.Millisecond
		}
		time.Sleep(pause)
	}
	return c.send(ctx, method, path, header, body)
}

// send makes one request. Any answer but success is an error.
func (c *Client) send(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if req.Header = header.Clone(); c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.login != nil {
		req.Header.Set(wire.DeviceHeader, c.login.Key)
	}
	resp, err := c.http.Transport.RoundTrip(req)
	if err != nil && c.login != nil {
		return nil, unreachable{c.base, err}
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols {
		return resp, nil
	}
	defer resp.Body.Close()
	refusal := new(wire.Error)
	if text, _ := io.ReadAll(io.LimitReader(resp.Body, wire.MaxInline)); json.Unmarshal(text, refusal) != nil || refusal.Code == "" {
		return nil, wire.Errorf(wire.Unavailable, "the gateway is down, or is not at %s, which answered %d %s", c.base, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil, refusal
}
