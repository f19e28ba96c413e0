// Package proxy runs a guard from a file, in front of an app in any language:
// as a reverse proxy, and as the endpoint of nginx's auth_request.
package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/yett/guard"
)

// A File is a guard file that has been read and checked.
type File struct {
	// Listen is the address to serve on.
	Listen string
	// Config may be added to before Open: with a Log, or a Gateway's funcs.
	Config guard.Config

	upstream *url.URL // nil if only auth_request is answered
	records  string
	trusted  []netip.Prefix
}

// Load reads a guard file, and the keys and secrets that it names. Its error has
// a line for each mistake, which starts with FILE:LINE.
func Load(path string) (*File, error) {
	l := &loader{path: path, lines: map[string]int{}}
	root, err := l.parse()
	if err != nil {
		return nil, err
	}
	f := &File{trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}}
	var session value
	c := &f.Config
	root.fields(map[string]func(value){
		"listen":          func(v value) { f.Listen = address(v) },
		"upstream":        func(v value) { f.upstream = v.url() },
		"records":         func(v value) { f.records = v.path() },
		"trusted_proxies": func(v value) { f.trusted = networks(v) },
		"mode":            func(v value) { c.Mode = guard.Mode(v.word()) },
		"url":             func(v value) { c.URL = v.text() },
		"oauth":           func(v value) { c.OAuth = oauth(v) },
		"session":         func(v value) { session = v },
		"reauth":          func(v value) { c.Reauth = reauth(v) },
		"agents":          func(v value) { v.each(func(v value) { c.Agents = append(c.Agents, agent(v)) }) },
		"marker_header":   func(v value) { c.MarkerHeader = v.text() },
		"actor_timeout":   func(v value) { c.ActorTimeout = v.duration() },
		"confirm":         func(v value) { c.Confirm = confirm(v) },
		"ignore_headers":  func(v value) { c.IgnoreHeaders = v.list() },
		"gateway": func(v value) {
			v.fields(map[string]func(value){"service": func(v value) { c.Gateway.Service = v.text() }}, "service")
		},
		"routes": func(v value) {
			c.Routes = map[string]guard.Route{}
			v.pairs(func(name string) string { return name }, func(name string, v value) { c.Routes[name] = route(v) })
		},
	}, "listen")
	if session.Node != nil {
		who := newWhoAmI(session, f.upstream, cmp.Or(c.URL, c.OAuth.Audience))
		c.Session = who.describe
		c.IgnoreHeaders = append(c.IgnoreHeaders, who.headers...) // they hold the credential
	}
	if audience, err := url.Parse(c.OAuth.Audience); c.URL == "" && (err != nil || audience.Host == "") && isLoopback(f.Listen) {
		c.URL = "http://" + f.Listen
	}
	_, err = guard.New(*c)
	l.locate(err)
	if err := l.err(); err != nil {
		return nil, err
	}
	return f, nil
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
			l.fail(mistake.Key, mistake.Problem)
		}
	}
}

func address(v value) string {
	_, port, _ := net.SplitHostPort(v.text())
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		v.fail("write an address and a port, such as 127.0.0.1:8080")
	}
	return v.text()
}

func networks(v value) []netip.Prefix {
	var all []netip.Prefix
	v.each(func(v value) {
		network, err := netip.ParsePrefix(v.text())
		if ip, ipErr := netip.ParseAddr(v.text()); ipErr == nil {
			network = netip.PrefixFrom(ip, ip.BitLen())
		} else if err != nil {
			v.fail("write an IP address or a network, such as 10.0.0.0/8")
		}
		all = append(all, network)
	})
	return all
}

func oauth(v value) (o guard.OAuth) {
	v.fields(map[string]func(value){
		"issuer":        func(v value) { o.Issuer = v.text() },
		"audience":      func(v value) { o.Audience = v.text() },
		"client_id":     func(v value) { o.ClientID = v.text() },
		"client_secret": func(v value) { o.ClientSecret = v.secret() },
		"introspect":    func(v value) { o.Introspect = v.boolean() },
		"untyped":       func(v value) { o.Untyped = v.boolean() },
	}, "issuer")
	return o
}

func reauth(v value) (r guard.Reauth) {
	v.fields(map[string]func(value){
		"max_age": func(v value) { r.MaxAge = v.duration() },
		"acr":     func(v value) { r.ACR = v.list() },
		"url":     func(v value) { r.URL = v.text() },
	})
	return r
}

func agent(v value) (a guard.Agent) {
	v.fields(map[string]func(value){
		"name":       func(v value) { a.Name = v.text() },
		"directory":  func(v value) { a.Directory = v.text() },
		"keys":       func(v value) { a.Keys = v.contents() },
		"client_id":  func(v value) { a.ClientID = v.text() },
		"user_agent": func(v value) { a.UserAgent = v.text() },
	})
	return a
}

func confirm(v value) (c guard.Confirm) {
	v.fields(map[string]func(value){
		"webhook": func(v value) { c.Webhook = v.text() },
		"secret":  func(v value) { c.WebhookKey = []byte(v.secret()) },
		"timeout": func(v value) { c.Timeout = v.duration() },
		"grant_for": func(v value) {
			if c.GrantFor = -1; v.word() != "never" {
				c.GrantFor = v.duration()
			}
		},
	}, "webhook", "secret")
	return c
}

func route(v value) (r guard.Route) {
	if v.Kind == yaml.ScalarNode {
		return guard.Route{Tier: guard.Tier(v.word())}
	}
	v.fields(map[string]func(value){
		"tier":          func(v value) { r.Tier = guard.Tier(v.word()) },
		"scope":         func(v value) { r.Scope = v.text() },
		"subject":       func(v value) { r.Subject = v.text() },
		"review":        func(v value) { r.Review = v.boolean() },
		"service":       func(v value) { r.Service = v.text() },
		"consequential": func(v value) { r.Consequential = v.boolean() },
		"enforce": func(v value) {
			number, isPercent := strings.CutSuffix(v.text(), "%")
			n, err := strconv.Atoi(strings.TrimSpace(number))
			if r.Enforce = &n; err != nil || !isPercent {
				v.fail("write a whole percentage, such as 10%")
			}
		},
	})
	return r
}
