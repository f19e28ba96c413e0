//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const connections = 32

// A load is a Go client in a process of its own.
type load struct{ *child }

func (r *rig) loadArgs(base string) []string { return []string{r.self, "-load", base, length.String()} }

// floorLoad calls the floor.
func (r *rig) floorLoad() load { return load{r.start(nil, r.loadArgs(r.floor)...)} }

// load calls the target under `yett run`, in a session that n has granted.
func (h home) load(n *node) load {
	l := load{h.under(h.r.loadArgs(h.r.target)...)}
	n.granted(func() { l.turn("call")() })
	return l
}

// turn gives one of the orders of obey.
func (l load) turn(order string) turn {
	return func() time.Duration { return must(time.ParseDuration(l.tell(order))) }
}

// pooled trusts the certificates that SSL_CERT_FILE names.
func pooled() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 2 * connections, DisableCompression: true}
}

// obey takes a URL and the length of a turn. It carries out each order on standard
// input, and prints the time for one call, or for one MiB.
func obey(args []string) {
	transport, length := pooled(), must(time.ParseDuration(args[1]))
	if proxy := os.Getenv("HTTPS_PROXY"); proxy != "" {
		transport.Proxy = http.ProxyURL(must(url.Parse(proxy))) // The usual lookup skips loopback.
	}
	get := func(path string, want int64, buf []byte) {
		resp := must(transport.RoundTrip(must(http.NewRequest(http.MethodGet, args[0]+path, nil))))
		defer resp.Body.Close()
		if got := must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, buf)); resp.StatusCode != http.StatusOK || got != want {
			panic(fmt.Sprintf("%s answered %d with %d bytes", path, resp.StatusCode, got))
		}
	}
	buf := make([]byte, 256<<10)
	call := timed(func() { get("/small", smallBody, buf) })
	orders := map[string]turn{
		"call":     call,
		"download": func() time.Duration { return timed(func() { get("/large", largeBody, buf) })() / (largeBody >> 20) },
		"latency":  repeated(call),
		"throughput": func() time.Duration {
			var calls atomic.Int64
			var workers sync.WaitGroup
			start := time.Now()
			for range connections {
				workers.Go(func() {
					for buf := make([]byte, 4<<10); time.Since(start) < length; calls.Add(1) {
						get("/small", smallBody, buf)
					}
				})
			}
			workers.Wait()
			return time.Since(start) / time.Duration(calls.Load())
		},
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(orders[lines.Text()]())
	}
}
