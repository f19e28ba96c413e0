package testenv

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
)

// A Cluster is a real kube-apiserver with its etcd, and no nodes or controllers.
type Cluster struct {
	URL string
	CA  *CA
	// Kubeconfig is a file whose context, "test", has an administrator's client certificate.
	Kubeconfig string
	// ClientCert and ClientKey are that certificate in PEM form, and Token another way in.
	ClientCert, ClientKey, Token string

	client *http.Client
}

// Kubernetes starts a Cluster on loopback.
func Kubernetes(t testing.TB) *Cluster {
	t.Helper()
	etcd, apiserver := Program(t, "etcd", "conda-forge's etcd"), Program(t, "kube-apiserver", "conda-forge's kubernetes-server")
	dir, store, peer, addr := ShortDir(t), FreeAddr(t), FreeAddr(t), FreeAddr(t)
	Serve(t, exec.Command(etcd, "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", "http://"+store, "--advertise-client-urls", "http://"+store, "--listen-peer-urls", "http://"+peer), store)

	c := &Cluster{URL: "https://" + addr, CA: NewCA(t), Token: "kube-token-7c1e9f04b2d8a653"}
	c.ClientCert, c.ClientKey = c.CA.IssueClient(t, "admin", "system:masters")
	_, port, _ := net.SplitHostPort(addr)
	Serve(t, exec.Command(apiserver, "--etcd-servers", "http://"+store, "--bind-address", "127.0.0.1", "--secure-port", port,
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--tls-cert-file", c.CA.CertFile, "--tls-private-key-file", c.CA.KeyFile, "--client-ca-file", c.CA.File, "--cert-dir", dir,
		"--token-auth-file", writeFile(t, dir, "tokens.csv", c.Token+",token-user,1,system:masters\n"),
		"--authorization-mode", "RBAC", "--disable-admission-plugins", "ServiceAccount", "--enable-priority-and-fairness=false",
		"--service-account-issuer", c.URL, "--service-account-key-file", c.CA.CertFile, "--service-account-signing-key-file", c.CA.KeyFile), addr)

	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	c.Kubeconfig = writeFile(t, dir, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: admin, user: {client-certificate-data: %s, client-key-data: %s}}]
contexts: [{name: test, context: {cluster: test, user: admin, namespace: default}}]
`, c.URL, encode(c.CA.PEM), encode(c.ClientCert), encode(c.ClientKey)))
	c.awaitReady(t)
	return c
}

func (c *Cluster) awaitReady(t testing.TB) {
	pair, err := tls.X509KeyPair([]byte(c.ClientCert), []byte(c.ClientKey))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CA.PEM))
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}}}
	t.Cleanup(c.client.CloseIdleConnections)
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		Eventually(t, "kube-apiserver's "+path, func() bool {
			answer, err := c.client.Get(c.URL + path)
			return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
		})
	}
}

// Get reads a path as the administrator.
func (c *Cluster) Get(t testing.TB, path string) string {
	t.Helper()
	answer, err := c.client.Get(c.URL + path)
	must(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	must(t, err)
	return string(body)
}
