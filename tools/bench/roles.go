//go:build linux

package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	token       = "bench-token-0123456789abcdefghijklmnopqr"
	smallBody   = 1 << 10
	largeBody   = 256 << 20
	connections = 32
)

// writeCertificate makes the certificate that the target and the floor share.
func writeCertificate(dir string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	for name, block := range map[string]*pem.Block{
		"cert.pem": {Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))},
		"key.pem":  {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))},
	} {
		check(os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
}

// serveTLS prints its URL, and speaks HTTP/1.1.
func serveTLS(dir string, handler http.Handler) {
	pair := must(tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")))
	l := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}}))
	fmt.Println("https://" + l.Addr().String())
	check((&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(l))
}

// serveTarget answers with text that looks like secrets, and so gives the mask work.
func serveTarget(dir string) {
	noise := make([]byte, 3<<18)
	_, _ = rand.Read(noise)
	text := []byte(base64.StdEncoding.EncodeToString(noise))
	serveTLS(dir, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size := smallBody
		if r.URL.Path == "/large" {
			size = largeBody
		}
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for ; size > 0; size -= min(size, len(text)) {
			_, _ = w.Write(text[:min(size, len(text))])
		}
	}))
}

// pooled trusts the certificates that SSL_CERT_FILE names.
func pooled() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 2 * connections, DisableCompression: true}
}

// buffers saves the floor an allocation for each answer, as in any tuned proxy.
type buffers struct{ pool sync.Pool }

const bufferSize = 32 << 10

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buf[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }

func serveFloor(dir, target string) {
	upstream := must(url.Parse(target))
	serveTLS(dir, &httputil.ReverseProxy{Transport: pooled(), BufferPool: new(buffers), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
}

// obey runs each measurement that standard input names, and prints its figure.
func obey(base string) {
	transport := pooled()
	if proxy := os.Getenv("HTTPS_PROXY"); proxy != "" {
		transport.Proxy = http.ProxyURL(must(url.Parse(proxy))) // The usual lookup skips loopback.
	}
	get := func(path string, want int64, buf []byte) {
		resp := must(transport.RoundTrip(must(http.NewRequest(http.MethodGet, base+path, nil))))
		defer resp.Body.Close()
		if got := must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, buf)); resp.StatusCode != http.StatusOK || got != want {
			panic(fmt.Sprintf("%s answered %d with %d bytes", path, resp.StatusCode, got))
		}
	}
	buf := make([]byte, 256<<10)
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		start := time.Now()
		switch orders.Text() {
		case "throughput":
			var calls atomic.Int64
			var workers sync.WaitGroup
			for range connections {
				workers.Go(func() {
					for buf := make([]byte, 4<<10); time.Since(start) < *length; calls.Add(1) {
						get("/small", smallBody, buf)
					}
				})
			}
			workers.Wait()
			fmt.Println(float64(calls.Load()) / time.Since(start).Seconds())
		case "latency":
			fmt.Println(timed(1001, func() { get("/small", smallBody, buf) }))
		case "download":
			get("/large", largeBody, buf)
			fmt.Println(float64(largeBody>>20) / time.Since(start).Seconds())
		}
	}
}
