// Package trust makes the certificate authority of one `yett run`, and has the
// command's tools trust it beside what they trusted before.
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"
)

const (
	// life outlasts any run, and is below the 398 days that some clients allow.
	life = 365 * 24 * time.Hour
	// maxLeaves bounds the cache, which a wildcard binding could fill for ever.
	maxLeaves = 1024
)

// An Authority signs certificates with a key that lives only in memory.
type Authority struct {
	root *tls.Certificate

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// NewAuthority makes an Authority that nothing trusts yet.
func NewAuthority() (*Authority, error) {
	// The name is unique because some verifiers try only the first root that has it.
	root, err := issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "yett run " + rand.Text()[:8]},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign, IsCA: true, MaxPathLenZero: true,
	}, nil)
	return &Authority{root: root, leaves: map[string]*tls.Certificate{}}, err
}

// Certificate returns a server's certificate for a host name or address.
func (a *Authority) Certificate(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"yett run"}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	leaf, err := issue(template, a.root)
	a.leaves[host] = leaf
	return leaf, err
}

// issue gives template a new key, and signs it with parent's or else with that.
// Python 3.13 insists on the key identifiers and the key usage.
func issue(template *x509.Certificate, parent *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	template.SubjectKeyId, template.BasicConstraintsValid = id[:20], true
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(life)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
