// Package egress leaves a network through the proxy that the environment names.
package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// maxAnswer bounds a proxy's answer to CONNECT.
const maxAnswer = 64 << 10

var ports = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// RunVariable names the socket of the `yett run` that a process is under.
const RunVariable = "YETT_RUN_SOCKET"

// UnderRun reports whether the environment's proxy is that of a `yett run`, which
// is on the agent's side and ends with it.
func UnderRun() bool { return os.Getenv(RunVariable) != "" }

// Settings reads this process's environment as curl does: lower case first, and
// all_proxy last.
func Settings() *httpproxy.Config {
	get := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))) }
	return &httpproxy.Config{
		HTTPProxy:  cmp.Or(get("http_proxy"), get("all_proxy")),
		HTTPSProxy: cmp.Or(get("https_proxy"), get("all_proxy")),
		NoProxy:    get("no_proxy"),
	}
}

// Tunnel connects to hostport through an HTTP, HTTPS or SOCKS5 proxy. The result
// is a *tls.Conn, made with config, for an HTTPS proxy, and else a *net.TCPConn.
// No error shows the proxy's login.
func Tunnel(ctx context.Context, via *url.URL, hostport string, config *tls.Config) (net.Conn, error) {
	conn, err := tunnel(ctx, via, hostport, config)
	if err != nil {
		return nil, fmt.Errorf("the proxy %s gave no tunnel to %s: %w", via.Host, hostport, cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}

func tunnel(ctx context.Context, via *url.URL, hostport string, config *tls.Config) (net.Conn, error) {
	dialer := proxy.ContextDialer(new(net.Dialer))
	if via.Scheme == "https" {
		dialer = &tls.Dialer{Config: config}
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), ports[via.Scheme])))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if via.Scheme == "http" || via.Scheme == "https" {
		err = askHTTP(conn, via, hostport)
	} else {
		err = askSOCKS(ctx, conn, via, hostport)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func askHTTP(conn net.Conn, via *url.URL, hostport string) error {
	ask := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostport}, Host: hostport, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		ask.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	_ = ask.Write(conn) // Reading the answer meets the same error.
	answer, err := http.ReadResponse(bufio.NewReader(byteByByte{io.LimitReader(conn, maxAnswer)}), ask)
	if err == nil && answer.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return err
}

// byteByByte keeps a buffer from taking the first words of a target that speaks first.
type byteByByte struct{ io.Reader }

func (b byteByByte) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }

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
