package client

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/egress"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/wire"
)

// ErrNoLogin means that a home is not logged in to a remote gateway.
var ErrNoLogin = errors.New("this machine is not logged in to a gateway")

// A Login is a home's enrolment with a remote gateway.
type Login struct {
	URL string `json:"url"`
	// Key is the device key, which gives the right to ask and nothing else.
	Key string `json:"key"`
	// CA, in PEM, stands in for the system's roots.
	CA     string      `json:"ca,omitempty"`
	Device wire.Device `json:"device"`
}

// LoginFile is where a home keeps its Login, as JSON.
func LoginFile(home string) string { return filepath.Join(home, "login.json") }

// ReadLogin returns a home's login, or ErrNoLogin.
func ReadLogin(home string) (login Login, err error) {
	text, err := os.ReadFile(LoginFile(home))
	if errors.Is(err, os.ErrNotExist) {
		return login, ErrNoLogin
	}
	if err == nil && (json.Unmarshal(text, &login) != nil || login.Key == "") {
		err = fmt.Errorf("%s is damaged: run `yett login URL` again", LoginFile(home))
	}
	return login, err
}

// Remote returns a client of the gateway at login's address.
func Remote(login Login) (*Client, error) {
	origin, err := wire.Origin(login.URL)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: new(tls.Config), TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 30 * time.Second,
	}
	// Under `yett run` the proxy is Yett's own, which may hand a call back to the gateway.
	if !egress.UnderRun() {
		transport.Proxy = http.ProxyFromEnvironment
	}
	if login.CA != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(login.CA)) {
			return nil, errors.New("the CA file holds no certificate in PEM form")
		}
	}
	return &Client{base: origin.String(), login: &login, http: &http.Client{Transport: transport}}, nil
}

// IsRemote reports whether c goes over the network.
func (c *Client) IsRemote() bool { return c.login != nil }

// Owner is the approver who confirmed this machine, if one did.
func (c *Client) Owner() string {
	if c.login == nil || strings.HasPrefix(c.login.Device.Requester, "ci:") {
		return ""
	}
	return c.login.Device.Requester
}

// unreachable means that nothing answered at a gateway's address.
type unreachable struct {
	url string
	err error
}

func (u unreachable) Unwrap() error { return u.err }

func (u unreachable) Error() string {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](u.err); unknown {
		return fmt.Sprintf("the certificate of %s is from an unknown authority: give yours with `yett login --ca FILE`", u.url)
	}
	return fmt.Sprintf("%s cannot be reached: %v", u.url, u.err)
}

// declare describes the process that a person knows a session by, as a gateway
// on this machine would: the command of `yett run`, a guard itself, or else the
// client that started this front door.
func declare(door wire.Door, child int) *action.Process {
	self := process.Self()
	subject, err := self.Parent()
	if door == wire.Run {
		subject, err = process.Find(child)
	}
	if err != nil || door == wire.Guard {
		subject = self
	}
	return new(subject.Describe())
}
