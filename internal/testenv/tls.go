package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Host is a name that only a test's own hosts file knows.
const Host = "forge.example.test"

// A CA is a throwaway certificate authority, with one server certificate for
// localhost, Host, 127.0.0.1 and ::1.
type CA struct {
	// PEM is the authority's certificate, and File holds it too.
	PEM, File string
	// CertFile and KeyFile are the server's, for programs such as nginx.
	CertFile, KeyFile string

	root *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCA makes a CA that nothing trusts yet.
func NewCA(t testing.TB) *CA {
	t.Helper()
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Yett test CA"}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true,
	}
	rootPEM, root, rootKey := issue(t, root, root, nil)
	leafPEM, _, leafKey := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost", Host}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}, root, rootKey)
	dir := t.TempDir()
	return &CA{
		PEM: rootPEM, File: writeFile(t, dir, "ca.pem", rootPEM), CertFile: writeFile(t, dir, "cert.pem", leafPEM),
		KeyFile: writeFile(t, dir, "key.pem", encodeKey(t, leafKey)), root: root, key: rootKey,
	}
}

// IssueClient returns a client certificate and its key, in PEM form.
func (ca *CA) IssueClient(t testing.TB, name string, groups ...string) (cert, key string) {
	t.Helper()
	cert, _, private := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: groups}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.root, ca.key)
	return cert, encodeKey(t, private)
}

func encodeKey(t testing.TB, key *ecdsa.PrivateKey) string {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// issue signs template with signer, or with its own new key if that is nil.
func issue(t testing.TB, template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (string, *x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if signer == nil {
		signer = key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), cert, key
}

// Serve serves handler over HTTPS on loopback until the test ends.
func (ca *CA) Serve(t testing.TB, handler http.Handler) *httptest.Server {
	t.Helper()
	cert, err := tls.LoadX509KeyPair(ca.CertFile, ca.KeyFile)
	must(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// writeFile writes a private file and returns its path.
func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
