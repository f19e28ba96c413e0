//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // The flaw was mended in Go 1.6.3.
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	token     = "bench_Zr8Kq2Lw9XbT4vNc7HsDm3PyE6uJa1GfWo"
	smallBody = 1 << 10
	largeBody = 256 << 20
	events    = 100_000
)

// serveTLS prints its URL, and speaks HTTP/1.1.
func serveTLS(certFile, keyFile string, handler http.Handler) {
	l := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(certFile, keyFile))}}))
	fmt.Println("https://" + l.Addr().String())
	check((&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(l))
}

// serveTarget takes a certificate, its key, and a folder of files and repositories.
func serveTarget(args []string) {
	mux, dir := http.NewServeMux(), args[2]
	mux.Handle("/small", serveNoise(smallBody))
	mux.Handle("/large", serveNoise(largeBody))
	mux.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(dir))))
	mux.Handle("/open/files/", http.StripPrefix("/open", mux))
	mux.Handle("/git/", serveGit(dir))
	mux.HandleFunc("/events", serveEvents)
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	serveTLS(args[0], args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/open/") || r.Header.Get("Authorization") == "Bearer "+token {
			mux.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
}

// serveNoise answers with text that looks like secrets, and so gives the mask work.
func serveNoise(size int) http.HandlerFunc {
	noise := make([]byte, 3<<18)
	_, _ = rand.Read(noise)
	text := []byte(base64.StdEncoding.EncodeToString(noise))
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for left := size; left > 0; left -= min(left, len(text)) {
			_, _ = w.Write(text[:min(left, len(text))])
		}
	}
}

// serveEvents streams as a model's API does.
func serveEvents(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range events {
		fmt.Fprintf(w, "event: delta\ndata: {\"index\":%d,\"delta\":{\"type\":\"text\",\"text\":\" word\"}}\n\n", i)
		_ = http.NewResponseController(w).Flush()
	}
}

func serveGit(dir string) http.HandlerFunc {
	git, _ := exec.LookPath("git") // Without it, the group is skipped.
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=bench"}}
	return func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body)) // CGI takes no chunks.
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	}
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

// serveFloor takes a certificate, its key, and the target's URL.
func serveFloor(args []string) {
	target := must(url.Parse(args[2]))
	serveTLS(args[0], args[1], &httputil.ReverseProxy{Transport: pooled(), BufferPool: new(buffers), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}})
}
