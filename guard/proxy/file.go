// Package proxy runs a guard from a file, in front of an app in any language:
// as a reverse proxy, and as the endpoint of nginx's auth_request.
package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/yett/guard"
	"example.com/yett/guard/sqlstore"
	"example.com/yett/internal/rules/yamlfile"
)

// A File is a guard file that has been read and checked.
type File struct {
	// Listen is the address to serve on.
	Listen string
	// Config may be added to before Open: with a Log, a Store, or a Gateway's funcs.
	Config guard.Config

	upstream     *url.URL // nil if only auth_request is answered
	records      string
	store        string // a path or a URL; empty for defaultStore
	defaultStore string
	trusted      []netip.Prefix
}

// Load reads a guard file, and the keys and secrets that it names. Its error has
// a line for each mistake, which starts with FILE:LINE.
func Load(path string) (*File, error) {
	l := &loader{path: path, lines: map[string]int{}}
	f := new(File)
	if err := l.read(func(root value) { l.file(root, f) }); err != nil {
		return nil, err
	}
	_, err := guard.New(f.Config)
	l.locate(err)
	if err := l.err(); err != nil {
		return nil, err
	}
	return f, nil
}

func (l *loader) file(root value, f *File) {
	f.trusted = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	f.defaultStore = strings.TrimSuffix(l.path, filepath.Ext(l.path)) + ".state.db"
	var session value
	c := &f.Config
	root.Fields(fields{
		"listen":          func(v value) { f.Listen = address(v) },
		"upstream":        func(v value) { f.upstream = httpURL(v) },
		"records":         func(v value) { f.records = l.resolve(text(v)) },
		"store":           func(v value) { f.store = l.store(v) },
		"mcp":             into(&c.MCP),
		"trusted_proxies": func(v value) { f.trusted = networks(v) },
		"mode":            func(v value) { c.Mode = guard.Mode(word(v)) },
		"url":             into(&c.URL),
		"oauth":           func(v value) { c.OAuth = l.oauth(v) },
		"session":         func(v value) { session = v },
		"reauth":          func(v value) { c.Reauth = reauth(v) },
		"agents": func(v value) {
			for item := range v.Items() {
				c.Agents = append(c.Agents, l.agent(item))
			}
		},
		"marker_header":  into(&c.MarkerHeader),
		"actor_timeout":  func(v value) { c.ActorTimeout = v.Duration() },
		"confirm":        func(v value) { c.Confirm = l.confirm(v) },
		"ignore_headers": func(v value) { c.IgnoreHeaders = list(v) },
		"gateway": func(v value) {
			v.Fields(fields{"service": into(&c.Gateway.Service)}, "service")
		},
		"routes": func(v value) {
			c.Routes = map[string]guard.Route{}
			for pattern, rule := range v.ExactPairs() {
				c.Routes[pattern] = route(rule)
			}
		},
	}, "listen")
	if root.Has("session") {
		who := newWhoAmI(session, f.upstream, cmp.Or(c.URL, c.OAuth.Audience))
		c.Session = who.describe
		c.IgnoreHeaders = append(c.IgnoreHeaders, who.headers...) // they hold the credential
	}
	if audience, err := url.Parse(c.OAuth.Audience); c.URL == "" && (err != nil || audience.Host == "") && isLoopback(f.Listen) {
		c.URL = "http://" + f.Listen
	}
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// locate gives the guard's own objections their lines.
func (l *loader) locate(err error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return
	}
	for _, err := range joined.Unwrap() {
		if mistake, ok := errors.AsType[*guard.ConfigError](err); ok {
			l.report(yamlfile.Problem{Line: l.lineOf(mistake.Key), Key: mistake.Key, Message: mistake.Problem})
		}
	}
}

func address(v value) string {
	_, port, _ := net.SplitHostPort(text(v))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		v.Fail("write an address and a port, such as 127.0.0.1:8080")
	}
	return text(v)
}

// store reads a path or a URL. One that has a password can be given as a secret is.
func (l *loader) store(v value) string {
	var location string
	if v.IsMapping() {
		location = l.secret(v)
	} else {
		location = text(v)
	}
	if sqlstore.IsURL(location) {
		return location
	}
	if strings.Contains(location, "://") {
		v.Fail("write a file's path, or a URL that starts with postgres://")
	}
	return l.resolve(location)
}

func networks(list value) []netip.Prefix {
	var all []netip.Prefix
	for v := range list.Items() {
		network, err := netip.ParsePrefix(text(v))
		if ip, ipErr := netip.ParseAddr(text(v)); ipErr == nil {
			network = netip.PrefixFrom(ip, ip.BitLen())
		} else if err != nil {
			v.Fail("write an IP address or a network, such as 10.0.0.0/8")
		}
		all = append(all, network)
	}
	return all
}

func (l *loader) oauth(v value) (o guard.OAuth) {
	v.Fields(fields{
		"issuer":        into(&o.Issuer),
		"audience":      into(&o.Audience),
		"client_id":     into(&o.ClientID),
		"client_secret": func(v value) { o.ClientSecret = l.secret(v) },
		"introspect":    func(v value) { o.Introspect = v.Bool() },
		"subject_claim": into(&o.SubjectClaim),
		"untyped":       func(v value) { o.Untyped = v.Bool() },
	}, "issuer")
	return o
}

func reauth(v value) (r guard.Reauth) {
	v.Fields(fields{
		"max_age": func(v value) { r.MaxAge = v.Duration() },
		"acr":     func(v value) { r.ACR = list(v) },
		"url":     into(&r.URL),
	})
	return r
}

func (l *loader) agent(v value) (a guard.Agent) {
	v.Fields(fields{
		"name":       into(&a.Name),
		"directory":  into(&a.Directory),
		"keys":       func(v value) { a.Keys = l.contents(v) },
		"client_id":  into(&a.ClientID),
		"user_agent": into(&a.UserAgent),
	})
	return a
}

func (l *loader) confirm(v value) (c guard.Confirm) {
	v.Fields(fields{
		"webhook": into(&c.Webhook),
		"secret":  func(v value) { c.WebhookKey = []byte(l.secret(v)) },
		"timeout": func(v value) { c.Timeout = v.Duration() },
		"grant_for": func(v value) {
			if c.GrantFor = -1; word(v) != "never" {
				c.GrantFor = v.Duration()
			}
		},
	}, "webhook", "secret")
	return c
}

func route(v value) (r guard.Route) {
	if !v.IsMapping() {
		return guard.Route{Tier: guard.Tier(word(v))}
	}
	v.Fields(fields{
		"tier":          func(v value) { r.Tier = guard.Tier(word(v)) },
		"scope":         into(&r.Scope),
		"subject":       into(&r.Subject),
		"review":        func(v value) { r.Review = v.Bool() },
		"service":       into(&r.Service),
		"consequential": func(v value) { r.Consequential = v.Bool() },
		"enforce": func(v value) {
			number, isPercent := strings.CutSuffix(text(v), "%")
			n, err := strconv.Atoi(strings.TrimSpace(number))
			if r.Enforce = &n; err != nil || !isPercent {
				v.Fail("write a whole percentage, such as 10%%")
			}
		},
	})
	return r
}
