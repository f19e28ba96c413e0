package credential

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// A Prefix is a set of URLs: one scheme and port, one host or every host below
// a domain, and every path that starts with some whole segments.
type Prefix struct {
	origin origin
	path   string // as spelled, without a final slash
}

// An origin is a scheme and a canonical HOST[:PORT].
type origin struct {
	scheme, host string
	// wildcard stands for the hosts at any depth below host, and not for host.
	wildcard bool
}

var secondURL = regexp.MustCompile(`(?i)[,;\s]https?://`)

// ParsePrefix reads a prefix such as https://api.example.com/v1 or
// https://*.example.com.
func ParsePrefix(raw string) (Prefix, error) {
	raw = strings.TrimSpace(raw)
	if secondURL.MatchString(raw) {
		return Prefix{}, errors.New("it holds several URLs: give each as an argument of its own")
	}
	wildcard := strings.Contains(raw, "://*.")
	raw = strings.Replace(raw, "://*.", "://", 1)
	if strings.Contains(raw, "*") {
		return Prefix{}, errors.New("a * may stand only at the start of the host, as in https://*.example.com: a prefix already covers every path below it")
	}
	if strings.ContainsAny(raw, "?#") {
		return Prefix{}, errors.New("a prefix cannot have a query or fragment: end it at the path")
	}
	u, err := parseDestination(raw)
	if err != nil {
		return Prefix{}, err
	}
	if host := u.Hostname(); wildcard {
		if _, err := netip.ParseAddr(host); err == nil {
			return Prefix{}, errors.New("an address has no subdomains: leave out the *")
		}
		if suffix, _ := publicsuffix.PublicSuffix(host); suffix == host {
			return Prefix{}, errors.New("anyone can have a name under " + host + ": name the host, or a domain of your own")
		}
	}
	return Prefix{origin{u.Scheme, u.Host, wildcard}, strings.TrimRight(u.EscapedPath(), "/")}, nil
}

// parseDestination reads a URL to which a secret is to be sent.
func parseDestination(raw string) (*url.URL, error) {
	u, err := ParseURL(raw)
	if err != nil {
		return nil, err
	}
	return u, checkHost(u.Hostname(), u.Scheme == "http")
}

// String is p's canonical spelling, which has no final slash.
func (p Prefix) String() string {
	if p.origin.wildcard {
		return p.origin.scheme + "://*." + p.origin.host + p.path
	}
	return p.origin.scheme + "://" + p.origin.host + p.path
}

// Contains reports whether u, which comes from ParseURL, is one of p's URLs.
func (p Prefix) Contains(u *url.URL) bool {
	want, have := exactPath(p.path), exactPath(u.EscapedPath())
	return slices.Contains(originsOf(u.Scheme, u.Host), p.origin) &&
		len(have) >= len(want) && slices.Equal(have[:len(want)], want)
}

// originsOf lists the origins that cover a host, the most specific first.
func originsOf(scheme, host string) []origin {
	origins := []origin{{scheme, host, false}}
	for {
		_, parent, ok := strings.Cut(host, ".")
		if !ok {
			return origins
		}
		origins, host = append(origins, origin{scheme, parent, true}), parent
	}
}

// exactPath splits an escaped path into decoded segments. An encoded slash stays
// inside its segment.
func exactPath(escaped string) []string {
	segments := strings.Split(escaped, "/")[1:]
	for i, s := range segments {
		segments[i] = unescapeValid(s)
	}
	return segments
}

// laxPath is exactPath for a server that also ignores letter case, final dots,
// and the endings that forges and web frameworks make optional.
func laxPath(escaped string) []string {
	segments, _ := laxSegments(unescapeValid(escaped))
	for i, s := range segments {
		s = strings.TrimRight(strings.ToLower(strings.ToUpper(s)), ". ")
		segments[i] = strings.TrimSuffix(strings.TrimSuffix(s, ".git"), ".json")
	}
	return segments
}
