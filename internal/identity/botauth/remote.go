package botauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"
)

const (
	refreshAfter     = 5 * time.Minute  // a withdrawn key stops working about this soon
	usableFor        = time.Hour        // while its publisher is down
	retryAfter       = 10 * time.Second // however many unknown keys requests name
	fetchTimeout     = 10 * time.Second
	maxDocumentBytes = 256 << 10
)

// CheckURL refuses an address that keys or secrets may not travel to or from:
// anything but HTTPS, or plain HTTP on loopback.
func CheckURL(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("this is not a usable URL: write it as https://HOST/PATH")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && u.Hostname() != "localhost" && !ip.IsLoopback() {
		return errors.New("plain HTTP is accepted on loopback only: use https")
	}
	return nil
}

// A Remote is a cached copy of a document, such as a key set, at a fixed URL.
// One fetch runs at a time, and outlives the request that caused it.
type Remote[T any] struct {
	client *http.Client
	url    string
	parse  func([]byte) (T, error)

	mu             sync.Mutex
	value          T
	err            error // of the last fetch
	fetched, tried time.Time
	fetching       chan struct{}
}

// NewRemote fetches nothing yet. It never follows a redirect.
func NewRemote[T any](client *http.Client, url string, parse func([]byte) (T, error)) *Remote[T] {
	return &Remote[T]{client: NoRedirects(client), url: url, parse: parse}
}

// NoRedirects returns a copy of client that hands back a redirect as it is.
func NoRedirects(client *http.Client) *http.Client {
	c := *client
	c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &c
}

// Cached returns the copy at hand without waiting, and renews an ageing one.
func (r *Remote[T]) Cached() (value T, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	age := time.Since(r.fetched)
	if age > usableFor {
		return value, false
	}
	if age > refreshAfter {
		r.start(true)
	}
	return r.value, true
}

// Fresh fetches the document, or repeats the outcome of a very recent fetch.
func (r *Remote[T]) Fresh(ctx context.Context) (value T, err error) {
	return r.await(ctx, true)
}

// Preload is Fresh for the start of a program, whose neighbours may not be up yet: its
// failure does not put off the next fetch.
func (r *Remote[T]) Preload(ctx context.Context) (value T, err error) { return r.await(ctx, false) }

func (r *Remote[T]) await(ctx context.Context, counts bool) (value T, err error) {
	r.mu.Lock()
	r.start(counts)
	done := r.fetching
	r.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return value, r.err
	}
	return r.value, nil
}

// start is called with r.mu held. A fetch that counts puts off the next.
func (r *Remote[T]) start(counts bool) {
	if r.fetching != nil || time.Since(r.tried) < retryAfter {
		return
	}
	r.fetching = make(chan struct{})
	go func() {
		value, err := r.fetch()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.err = err; err == nil {
			r.value, r.fetched = value, time.Now()
		}
		if counts {
			r.tried = time.Now()
		}
		close(r.fetching)
		r.fetching = nil
	}()
}

func (r *Remote[T]) fetch() (value T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return value, err
	}
	status, body, err := Fetch(r.client, req)
	if err != nil {
		return value, err
	}
	if status != http.StatusOK {
		return value, fmt.Errorf("%s answered %d", r.url, status)
	}
	if value, err = r.parse(body); err != nil {
		err = fmt.Errorf("%s: %w", r.url, err)
	}
	return value, err
}

// Fetch sends req and reads an answer of at most 256 KiB.
func Fetch(client *http.Client, req *http.Request) (status int, body []byte, err error) {
	resp, err := client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes+1))
	if len(body) > maxDocumentBytes {
		return 0, nil, fmt.Errorf("%s answered with more than %d KiB", req.URL.Host, maxDocumentBytes>>10)
	}
	return resp.StatusCode, body, err
}
