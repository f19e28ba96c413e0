package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/proxy"
	"example.com/yett/internal/wire"
)

// refusedHeader could reroute a request, so the gateway refuses it outright.
const refusedHeader = "X-Forwarded-Host"

// checkProxy proves, under `yett run`, that a tool's request reaches the gateway.
func (d *diagnosis) checkProxy(ctx context.Context, gateway *client.Client) {
	if os.Getenv(proxy.SocketVariable) == "" {
		return
	}
	via, err := runProxy(os.Getenv)
	if err != nil {
		d.add("proxy", faulty, "%v, so tools may go round the proxy. Look for it in your shell's start-up files.", err)
		return
	}
	hints, _ := client.Do(ctx, gateway, wire.Hints, wire.Named{})
	var target string
	for _, hint := range hints.Hints {
		for _, prefix := range hint.URLs {
			if !strings.HasPrefix(target, "https:") {
				target = strings.Replace(prefix, "*", "doctor", 1)
			}
		}
	}
	if target == "" {
		d.add("proxy", advisory, "The variables are right, but there is no URL with a credential on which to try the route.")
	} else if err := tryRoute(ctx, via, target); err != nil {
		d.add("proxy", faulty, "A request for %s did not reach the gateway: %v", target, err)
	} else {
		d.add("proxy", healthy, "A request for %s reached the gateway, which refused it as planned.", target)
	}
}

// runProxy gives the proxy that the environment names, if that is still as
// `yett run` left it.
func runProxy(getenv func(string) string) (*url.URL, error) {
	address := getenv("https_proxy")
	via, err := url.Parse(address)
	if err != nil || via.Hostname() != "127.0.0.1" {
		return nil, errors.New("https_proxy has been changed")
	}
	for _, v := range [][2]string{{"HTTPS_PROXY", address}, {"http_proxy", address}, {"HTTP_PROXY", address}, {"no_proxy", ""}, {"NO_PROXY", ""}} {
		if getenv(v[0]) != v[1] {
			return nil, fmt.Errorf("%s has been changed", v[0])
		}
	}
	return via, nil
}

// tryRoute asks for a bound URL as a tool would, but with refusedHeader, so that
// no card is raised and nothing leaves.
func tryRoute(ctx context.Context, via *url.URL, target string) error {
	bundle, err := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	if err != nil {
		return fmt.Errorf("SSL_CERT_FILE: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	req.Header.Set(refusedHeader, "yett-doctor.invalid")
	transport := &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	answer, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	var result action.Result
	if answer.Header.Get("Yett-Status") == "" || json.NewDecoder(answer.Body).Decode(&result) != nil {
		return errors.New("something other than Yett answered")
	}
	// The proxy refuses strangers in the same form, but only the gateway minds the header.
	if result.Status != action.AwaitingUnlock && !strings.Contains(result.Recovery, refusedHeader) {
		return errors.New(result.Recovery)
	}
	return nil
}
