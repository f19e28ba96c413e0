package proxy

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

const (
	followEvery = time.Second
	// hintsPatience is all that a silent gateway can delay unbound traffic.
	hintsPatience = 3 * time.Second
)

// A table is one version of the gateway's hints.
type table struct {
	hints wire.RoutingHints
	index *credential.Index
	// awsKeyHashes are by the credential's name.
	awsKeyHashes map[string]string
	// replaced ends when there is a newer table.
	replaced context.Context
	replace  context.CancelFunc
}

func newTable(hints wire.RoutingHints) *table {
	urls, hashes := map[string][]string{}, map[string]string{}
	for _, hint := range hints.Hints {
		urls[hint.Name], hashes[hint.Name] = hint.URLs, hint.AWSKeyHash
	}
	t := &table{hints: hints, index: credential.NewIndex(urls), awsKeyHashes: hashes}
	t.replaced, t.replace = context.WithCancel(context.Background())
	return t
}

// origin returns the canonical origin at HOST[:PORT] that has a credential, or nil.
func (t *table) origin(hostport string) *url.URL {
	for _, scheme := range []string{"https", "http"} {
		if t.index.HasHost(scheme, hostport) {
			u, _ := credential.ParseURL(scheme + "://" + hostport) // HasHost has read it.
			return u
		}
	}
	return nil
}

// claims reports whether a request is the gateway's to answer. So is one to a
// bound host whose path cannot be read with certainty: the gateway refuses it.
// One that is signed with another AWS key works only as it is, so it is not.
func (t *table) claims(scheme, hostport, path string, header http.Header) bool {
	u, err := credential.ParseURL(scheme + "://" + hostport + path)
	if err != nil {
		return t.index.HasHost(scheme, hostport)
	}
	name, bound := t.index.Match(u)
	return bound && !credential.ReadAWSSignature(header, path).Foreign(t.awsKeyHashes[name])
}

// routes keeps the last table that the gateway gave.
type routes struct {
	gateway *client.Client
	last    atomic.Pointer[table]
	// stalled is set while the gateway takes connections and does not answer.
	stalled atomic.Bool

	mu    sync.Mutex
	asked time.Time
}

func newRoutes(gateway *client.Client, hints wire.RoutingHints) *routes {
	r := &routes{gateway: gateway}
	r.last.Store(newTable(hints))
	return r
}

// fresh returns a table that is no older than the call, or the last one if the
// gateway cannot be asked. Callers that overlap share a question.
func (r *routes) fresh() *table {
	if since := time.Now(); !r.stalled.Load() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.asked.After(since) && !r.stalled.Load() {
			r.ask()
		}
	}
	return r.last.Load()
}

// ask needs r.mu.
func (r *routes) ask() {
	ctx, cancel := context.WithTimeout(context.Background(), hintsPatience)
	defer cancel()
	r.asked = time.Now()
	old := r.last.Load()
	hints, err := client.Do(ctx, r.gateway, wire.Hints, wire.Named{Name: old.hints.Version})
	r.stalled.Store(err != nil && ctx.Err() != nil)
	if err == nil && hints.Version != old.hints.Version {
		r.last.Store(newTable(hints))
		old.replace()
	}
}

// watch calls see with the table and then each newer one, until it returns false
// or ctx ends.
func (r *routes) watch(ctx context.Context, see func(*table) bool) {
	for t := r.last.Load(); see(t); t = r.last.Load() {
		select {
		case <-t.replaced.Done():
		case <-ctx.Done():
			return
		}
	}
}

// follow keeps the table up to date between requests, until ctx ends.
func (r *routes) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(followEvery):
			r.mu.Lock()
			r.ask()
			r.mu.Unlock()
		}
	}
}
