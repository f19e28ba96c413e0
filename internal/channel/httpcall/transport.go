package httpcall

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/net/http/httpguts"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

// trust says which certificate authorities vouch for a target.
type trust struct {
	// holder names the credential. It has connections of its own, because what is
	// left over of one answer may be read as the next, under that call's mask.
	holder string
	ca     string // PEM; the system's roots if empty
	// system keeps the system's roots beside ca.
	system bool
	// certificate is a client certificate and its key, if the credential has one.
	certificate credential.Secret
}

func (t trust) config() (*tls.Config, error) {
	roots, err := t.roots()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots, NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if t.certificate != "" {
		pair, err := t.certificate.KeyPair()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (t trust) roots() (pool *x509.CertPool, err error) {
	if t.ca == "" {
		return nil, nil
	}
	if pool = x509.NewCertPool(); t.system {
		if pool, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
	}
	if !pool.AppendCertsFromPEM([]byte(t.ca)) {
		return nil, errors.New("the credential's CA has no certificate: edit the credential")
	}
	return pool, nil
}

// pools holds a pool of connections for each trust.
type pools struct {
	mu      sync.Mutex
	byTrust map[trust]*pool
}

func (p *pools) reset() {
	p.mu.Lock()
	old := p.byTrust
	p.byTrust = nil
	p.mu.Unlock()
	for _, pool := range old {
		pool.close()
	}
}

func (p *pools) of(t trust) (*pool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if found := p.byTrust[t]; found != nil {
		return found, nil
	}
	config, err := t.config()
	if err != nil {
		return nil, err
	}
	if p.byTrust == nil {
		p.byTrust = map[trust]*pool{}
	}
	p.byTrust[t] = newPool(config)
	return p.byTrust[t], nil
}

// send gives r its body, and sends it at most once.
func (p *pools) send(t trust, r *http.Request, body *requestBody) (*http.Response, error) {
	pool, err := p.of(t)
	if err = errors.Join(err, validHeader(r.Header)); err != nil {
		return nil, channel.Unsent(err)
	}
	if pool.needsHTTP2(r) {
		return pool.sendHTTP2(r, body)
	}
	c, err := pool.get(r.Context(), r.URL)
	if refusesProtocol(err) {
		pool.onlyHTTP2.Store(originOf(r.URL), true)
		return pool.sendHTTP2(r, body)
	} else if err != nil {
		return nil, channel.Unsent(err)
	}
	return (&roundTrip{pool: pool, conn: c, request: r, pump: body.attach(r)}).do()
}

// validHeader refuses what Request.Write would drop or alter in silence.
func validHeader(header http.Header) error {
	for name, values := range header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return fmt.Errorf("the header %q has a character that HTTP does not allow", name)
			}
		}
	}
	return nil
}

// client is send for a library that wants an http.Client. It follows no redirect.
func (p *pools) client(t trust) *http.Client {
	return &http.Client{
		Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			body := &requestBody{source: r.Body, length: r.ContentLength}
			if err := body.buffer(r.Context(), r.ContentLength); err != nil {
				return nil, err
			}
			return p.send(t, r.Clone(r.Context()), body)
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
