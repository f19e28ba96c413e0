package httpmatch

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpnorm"
)

// MaxVariants bounds the combinations of host and path in a request, and its methods.
const MaxVariants = 16

// ErrTooManyReadings refuses a request that can be read in more ways than are followed.
var ErrTooManyReadings = errors.New("the request can be read in too many ways")

// A Request holds the ways in which servers may read one request.
type Request struct {
	// Methods starts with the request's own. The rest are those that its headers or
	// query ask for, perhaps with httpnorm.AnyMethod. Callers add those of a body.
	Methods []string
	// Irregular is set if a segment may vanish or climb, so that the pattern which
	// the path seems to fit says nothing of where it leads.
	Irregular bool
	// DotSegment is set if some reading has the segment "." or "..".
	DotSegment bool

	hosts    []string
	paths    []string
	readings [][]reading // of each path
}

// Read reads a request as an app's own server may.
func Read(method string, u *url.URL, h http.Header) (*Request, error) {
	r := newRequest(method, u, h)
	r.hosts = r.hosts[:1] // only a proxy could send it elsewhere
	return r, r.readPaths()
}

// ReadOutbound is Read for a request that may yet pass through proxies, which act
// on more headers. In an inbound request, those headers tell of what a proxy has
// already done.
func ReadOutbound(method string, u *url.URL, h http.Header) (*Request, error) {
	r := newRequest(method, u, h)
	for _, target := range httpnorm.Header(h, "X-Original-Uri", "X-Forwarded-Uri", "X-Forwarded-Path", "X-Envoy-Original-Path") {
		r.addTarget(target)
	}
	for _, value := range httpnorm.Header(h, "Host", "X-Host", "X-Forwarded-Host", "X-Original-Host", "X-Http-Host-Override") {
		for host := range strings.SplitSeq(value, ",") {
			add(&r.hosts, foldHost(host))
		}
	}
	for _, value := range httpnorm.Header(h, "Forwarded") {
		for pair := range strings.FieldsFuncSeq(strings.ToLower(value), func(c rune) bool { return strings.ContainsRune(";, ", c) }) {
			if host, ok := strings.CutPrefix(pair, "host="); ok {
				add(&r.hosts, foldHost(strings.Trim(host, `"`)))
			}
		}
	}
	return r, r.readPaths()
}

func newRequest(method string, u *url.URL, h http.Header) *Request {
	r := &Request{Methods: []string{method}, hosts: []string{foldHost(u.Host)}, paths: []string{escapedPath(u)}}
	r.AddMethods(strings.ToUpper(method))
	r.AddMethods(httpnorm.HeaderMethods(h)...)
	for _, target := range httpnorm.Header(h, "X-Original-Url", "X-Rewrite-Url") {
		r.addTarget(target)
	}
	r.AddMethods(httpnorm.FormMethods(u.RawQuery)...)
	return r
}

// AddMethods adds methods that the request asks for. Past MaxVariants, it asks for any.
func (r *Request) AddMethods(methods ...string) {
	for _, method := range methods {
		if len(r.Methods) >= MaxVariants && !slices.Contains(r.Methods, method) {
			method = httpnorm.AnyMethod
		}
		add(&r.Methods, method)
	}
}

// Variants is the number of combinations of host and path that the request asks for.
func (r *Request) Variants() int { return len(r.hosts) * len(r.paths) }

func add(list *[]string, value string) {
	if len(*list) <= MaxVariants && !slices.Contains(*list, value) {
		*list = append(*list, value)
	}
}

func (r *Request) addTarget(target string) {
	path, query, _ := strings.Cut(strings.TrimSpace(target), "?")
	add(&r.paths, path)
	r.AddMethods(httpnorm.FormMethods(query)...)
	if u, err := url.Parse(path); err == nil && u.Host != "" {
		add(&r.hosts, foldHost(u.Host))
		add(&r.paths, escapedPath(u))
	}
}

func (r *Request) readPaths() error {
	if r.Variants() > MaxVariants {
		return ErrTooManyReadings
	}
	for _, path := range r.paths {
		all := readings(path)
		if all == nil {
			return ErrTooManyReadings
		}
		r.readings = append(r.readings, all)
		r.Irregular = r.Irregular || slices.ContainsFunc(all[0].folded, func(s string) bool { return strings.Trim(s, `/\`) == "" })
		for _, one := range all {
			r.Irregular = r.Irregular || slices.ContainsFunc(one.segments, climbs)
			r.DotSegment = r.DotSegment || slices.ContainsFunc(one.segments, isDots)
		}
	}
	return nil
}

// escapedPath is the path as it was typed. URL.EscapedPath re-encodes the
// decoded path, losing each %2F, if any other character was left unescaped.
func escapedPath(u *url.URL) string {
	if u.RawPath != "" && httpnorm.Unescape(u.RawPath) == u.Path {
		return u.RawPath
	}
	return u.EscapedPath()
}
