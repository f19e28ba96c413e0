package profile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// Complete gives a new credential that names a profile whatever it leaves unsaid: its
// URLs, its way of authenticating and its variables. An Env that is empty, but not
// nil, stays so.
func Complete(c *credential.Credential) error {
	if c.Profile == "" {
		return nil
	}
	p, err := Lookup(c.Profile)
	if err != nil {
		return err
	}
	c.Profile, c.Kind = p.Name, cmp.Or(c.Kind, p.Kind)
	if c.Kind == p.Kind && c.Field == "" && len(p.Headers) > 0 {
		c.Field, c.MoreFields = p.Headers[0], p.Headers[1:]
	}
	if c.Kind == credential.Path && c.Field == "" {
		c.Field = p.PathPrefix
	}
	if len(c.URLs) == 0 && p.Name == Kubernetes {
		return errors.New("give the cluster with --kubeconfig FILE, such as ~/.kube/config")
	}
	if len(c.URLs) == 0 && len(p.URLs) == 0 {
		return fmt.Errorf("%s has no hosts of its own: give yours with --url", p.Title)
	}
	env := slices.Concat(p.Env, p.SecondEnv)
	if len(c.URLs) == 0 {
		c.URLs = p.URLs
	} else if !slices.ContainsFunc(c.URLs, p.Hosts) {
		env = append(env, p.SelfHosted.Env...)
		c.URLs = p.servers(c.URLs)
	}
	if c.Env == nil {
		c.Env = env
	}
	return nil
}

// Lookup is Named for a name that a person gave.
func Lookup(name string) (*Profile, error) {
	if p := Named(name); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("there is no profile named %.80s: `yett profile list` shows them", action.Visible(name))
}

// Check refuses a credential that names a profile which does not exist, and so would lose
// its provider's classes unnoticed. It spells the name as the profile does.
func Check(c *credential.Credential) error {
	if c.Profile == "" {
		return nil
	}
	p, err := Lookup(c.Profile)
	if err == nil {
		c.Profile = p.Name
	}
	return err
}

// Hosts reports whether a URL prefix is on one of the provider's own hosts.
func (p *Profile) Hosts(prefix string) bool {
	_, rest, _ := strings.Cut(strings.ToLower(prefix), "://")
	host, _, _ := strings.Cut(rest, "/")
	return onHost(host) == p
}

// servers widens a forge's API root to its server, where git and GraphQL are too.
func (p *Profile) servers(prefixes []string) []string {
	prefixes = slices.Clone(prefixes)
	for i, prefix := range prefixes {
		if p.Git {
			prefixes[i] = strings.TrimSuffix(strings.TrimRight(prefix, "/"), p.SelfHosted.Roots[0])
		}
	}
	return prefixes
}

// WithScheme returns a key as c's header carries it, whether or not it was given so.
func WithScheme(c credential.Credential, key credential.Secret) credential.Secret {
	p := Named(c.Profile)
	if p == nil || p.Scheme == "" || c.Kind != p.Kind || !strings.EqualFold(c.Field, p.Headers[0]) || strings.Contains(string(key.Lines()[0]), " ") {
		return key
	}
	return credential.Secret(p.Scheme) + key
}

// OfVariable returns the profile whose tools read a key from the variable, or nil.
func OfVariable(name string) *Profile {
	name = strings.ToUpper(name)
	for _, p := range All() {
		if slices.Contains(p.Env, name) || slices.Contains(p.SecondEnv, name) || slices.Contains(p.SelfHosted.Env, name) {
			return p
		}
	}
	return nil
}

// Placeholder returns the value that stands in for a variable's secret. It starts as
// a real one does, since some tools check that before they start.
func Placeholder(variable string) string {
	if strings.EqualFold(variable, "AWS_ACCESS_KEY_ID") {
		return credential.PlaceholderKeyID
	}
	if p := OfVariable(variable); p != nil {
		return p.Prefix + credential.Placeholder
	}
	return credential.Placeholder
}
