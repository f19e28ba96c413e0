package server

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/wire"
)

// Public says how a node is served to other machines. With no URL it is not.
type Public struct {
	URL               string
	CertFile, KeyFile string
	// Proxies are the reverse proxies through which every request must come.
	Proxies []netip.Prefix
}

// Check refuses options that would expose the node. It touches nothing.
func (o Options) Check() error {
	p := o.Public
	protected := p.CertFile != "" || len(p.Proxies) > 0
	switch {
	case (p.CertFile == "") != (p.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case p.URL == "" && protected:
		return errors.New("certificate files and trusted proxies need --url, the address at which people reach the gateway")
	case p.URL != "" && !protected:
		return errors.New("--url needs --tls-cert and --tls-key, or --trusted-proxy for a reverse proxy that does the TLS")
	case slices.ContainsFunc(p.Proxies, func(p netip.Prefix) bool { return p.Bits() == 0 }):
		return errors.New("--trusted-proxy cannot be every address: name the proxy's own")
	}
	for _, address := range []string{o.Listen, o.Metrics} {
		host, _, err := net.SplitHostPort(cmp.Or(address, DefaultListen))
		if err != nil {
			return fmt.Errorf("%q is not an address such as %s", address, DefaultListen)
		}
		if !protected && host != "localhost" && host != "127.0.0.1" && host != "::1" {
			return fmt.Errorf("%s is not localhost: to listen beyond it, give --url with certificate files or a trusted proxy", address)
		}
	}
	if p.URL == "" {
		return nil
	}
	origin, err := wire.Origin(p.URL)
	if err == nil {
		_, err = approver.NewRelyingParty(origin.String())
	}
	return err
}

// Address is where a node with checked options means to listen.
func (o Options) Address() string {
	if o.Listen == "" && o.Public.CertFile != "" && len(o.Public.Proxies) == 0 {
		origin, _ := wire.Origin(o.Public.URL)
		return ":" + cmp.Or(origin.Port(), "443")
	}
	return cmp.Or(o.Listen, DefaultListen)
}

// tlsConfig is nil where there are no certificate files.
func (p Public) tlsConfig(log *slog.Logger) (*tls.Config, error) {
	if p.CertFile == "" {
		return nil, nil
	}
	c := &certificate{certFile: p.CertFile, keyFile: p.KeyFile, log: log}
	if err := c.refresh(); err != nil {
		return nil, fmt.Errorf("the certificate files cannot be used: %w", err)
	}
	return &tls.Config{GetCertificate: c.get}, nil
}

// A certificate follows its two files.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	// read is what the files last held, usable or not.
	read [2]string
}

// get keeps the last good pair while the files are half replaced.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		c.log.Warn("the certificate files changed and cannot be used, so the old ones stay", "error", err)
	}
	return c.current, nil
}

// refresh compares contents, since a copy may keep a file's size and time.
func (c *certificate) refresh() error {
	cert, certErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	now := [2]string{string(cert), string(key)}
	if c.current != nil && now == c.read {
		return nil
	}
	c.read = now
	bom := []byte("\ufeff")
	pair, err := tls.X509KeyPair(bytes.TrimPrefix(cert, bom), bytes.TrimPrefix(key, bom))
	if err = cmp.Or(certErr, keyErr, err); err != nil {
		return err
	}
	c.current = &pair
	c.log.Info("certificate loaded", "expires", pair.Leaf.NotAfter)
	return nil
}
