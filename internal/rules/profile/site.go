package profile

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"example.com/yett/internal/rules/credential"
)

// A Site is a provider's API where it is installed: on the provider's own hosts, or
// on someone's server. It is safe for concurrent use.
type Site struct {
	// Profile is nil for a host that has none.
	Profile *Profile
	// name keeps the scopes and facts of one site apart from another's.
	name string
	// bases are the paths at which the server may be mounted, the longest first.
	bases []string
	rules *rules
}

// For returns the site that c reaches at u. A provider's own host has its profile,
// whatever c says. Any other has the one that c names, or that its kind implies.
func For(c credential.Credential, u *url.URL) *Site {
	if p := onHost(u.Hostname()); p != nil && (p.Kind != credential.SigV4 || c.Kind == credential.SigV4) {
		return p.site(p.Name, nil)
	}
	p := stated(c)
	if p == nil {
		return &Site{name: u.Host, bases: []string{""}}
	}
	bases := []string{""}
	for _, prefix := range c.URLs {
		if under, err := url.Parse(prefix); err == nil {
			bases = append(bases, under.EscapedPath(), p.serverPath(under.EscapedPath()))
		}
	}
	slices.SortFunc(bases, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	site := p.site(u.Host, slices.Compact(bases))
	if p.Name == Kubernetes {
		site.name += site.baseOf(u) // One host may front several clusters.
	}
	return site
}

// baseOf returns the path at which the server of u is mounted.
func (s *Site) baseOf(u *url.URL) string {
	path := u.EscapedPath() + "/"
	return s.bases[slices.IndexFunc(s.bases, func(base string) bool { return base == "" || strings.HasPrefix(path, base+"/") })]
}

// Of returns the profile whose classes c's calls get, or nil. If its URLs are those of
// several providers, it is the first.
func Of(c credential.Credential) *Profile {
	for _, prefix := range c.URLs {
		if u, err := url.Parse(prefix); err == nil {
			if p := For(c, u).Profile; p != nil {
				return p
			}
		}
	}
	return nil
}

func stated(c credential.Credential) *Profile {
	switch {
	case c.Profile != "":
		return Named(c.Profile)
	case c.Kind == credential.GitHub:
		return Named("github")
	case c.Kind == credential.SigV4:
		return Named("aws")
	}
	return nil
}

// serverPath returns where a self-hosted server is mounted, given a path in its API.
func (p *Profile) serverPath(path string) string {
	for _, root := range p.SelfHosted.Roots {
		if base, _, found := strings.Cut(path+"/", root+"/"); found {
			return base
		}
	}
	return path
}

// byHost has each provider's hosts. A wildcard is there as ".example.com".
var byHost = sync.OnceValue(func() map[string]*Profile {
	hosts := map[string]*Profile{}
	for _, p := range All() {
		for _, prefix := range slices.Concat(p.URLs, p.AlsoOn) {
			host, _, _ := strings.Cut(strings.TrimPrefix(prefix, "https://"), "/")
			hosts[strings.TrimPrefix(host, "*")] = p
		}
	}
	return hosts
})

func onHost(host string) *Profile {
	hosts := byHost()
	host = strings.TrimSuffix(host, ".")
	for host != "" && hosts[host] == nil {
		_, parent, found := strings.Cut(host[1:], ".")
		if !found {
			return nil
		}
		host = host[len(host)-len(parent)-1:]
	}
	return hosts[host]
}

type layout struct {
	profile *Profile
	bases   string
}

// compiled holds the rules of each layout. Only a person's credential adds one.
var compiled sync.Map

// site returns p on the provider's own hosts if there are no bases.
func (p *Profile) site(name string, bases []string) *Site {
	key := layout{p, strings.Join(bases, " ")}
	roots := []string{p.Root}
	if bases == nil {
		bases = []string{""}
	} else {
		key.bases += " self-hosted"
		roots = nil
		for _, base := range bases {
			for _, root := range slices.Concat([]string{"", p.Root}, p.SelfHosted.Roots) {
				if !slices.Contains(roots, base+root) && (root == "" || p.serverPath(base) == base) {
					roots = append(roots, base+root)
				}
			}
		}
	}
	found, ok := compiled.Load(key)
	if !ok {
		r, err := compile(p, bases, roots)
		if err != nil {
			r = &rules{refusal: &Action{Class: Prohibited, Impact: fmt.Sprintf("The profile %s cannot be used at this URL: %v.", p.Name, err)}}
		}
		found, _ = compiled.LoadOrStore(key, r)
	}
	return &Site{Profile: p, name: name, bases: bases, rules: found.(*rules)}
}

// Covers says what a session's grant lets an agent do, after "may".
func (s *Site) Covers() string {
	switch p := s.Profile; {
	case p == nil || p.Session == "":
		return "make GET, HEAD and OPTIONS requests, and gRPC reads. Yett does not know what these reveal"
	case p.UnnamedReadsAsk || p.Model:
		return p.Session
	default:
		return p.Session + ". That includes any GET that Yett does not know to reveal a secret"
	}
}
