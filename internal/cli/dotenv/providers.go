package dotenv

import (
	"slices"
	"strings"
	"sync"

	"example.com/yett/internal/rules/profile"
)

// A provider is a profile as import sees it, on its own hosts or self-hosted.
type provider struct {
	*profile.Profile
	name string
	vars []string // in order of precedence
	urls []string
	// elsewhere gives the prefix to bind when a companion, such as STEM_BASE_URL, names
	// another server. If it is nil or gives "", it is unclear whose the secret is and
	// none is proposed.
	elsewhere func(server string) string
}

const (
	awsKeyID   = "AWS_ACCESS_KEY_ID"
	awsKey     = "AWS_SECRET_ACCESS_KEY"
	awsSession = "AWS_SESSION_TOKEN"
)

var providers = sync.OnceValue(func() (all []*provider) {
	for _, p := range profile.All() {
		hosted := &provider{Profile: p, name: p.Name, vars: p.Env, urls: p.URLs}
		if p.Import.Server != "" {
			hosted.elsewhere = hosted.onServer
		}
		all = append(all, hosted)
		if len(p.SelfHosted.Env) > 0 {
			own := &provider{Profile: p, name: p.Name + "-enterprise", vars: p.SelfHosted.Env}
			own.elsewhere = own.enterpriseServer
			all = append(all, own)
		}
	}
	return all
})

// onServer gives the prefix that the profile says to bind on a server.
func (p *provider) onServer(server string) string {
	root := origin(server)
	mount, _, _ := strings.Cut(server[len(root):]+"/", "/api/")
	mount = root + strings.TrimSuffix(mount, "/")
	switch p.Import.Server {
	case "origin":
		return root
	case "root":
		return mount
	case "api_path":
		return mount + "/api"
	case "api_host": // A site, such as datadoghq.eu, has its API at api.datadoghq.eu.
		scheme, host, _ := strings.Cut(root, "://")
		if api := scheme + "://api." + strings.TrimPrefix(strings.TrimPrefix(host, "app."), "api."); p.Hosts(api) {
			return api
		}
		return ""
	}
	return server
}

func (p *provider) enterpriseServer(server string) string {
	if p.Hosts(server) {
		return ""
	}
	return origin(server)
}

func origin(server string) string { return strings.Join(strings.SplitN(server, "/", 4)[:3], "/") }

// issued reports whether secret may be from p's own servers. A variable often holds
// another's key: OpenRouter's in OPENAI_API_KEY, or GitHub's in NODE_AUTH_TOKEN.
func (p *provider) issued(secret string) bool {
	longest := ""
	for _, other := range providers() {
		if strings.HasPrefix(secret, other.Prefix) && len(other.Prefix) > len(longest) {
			longest = other.Prefix
		}
	}
	return longest == p.Prefix || longest == "" && !p.Import.Shared
}

func providerOf(varName string) *provider {
	for _, p := range providers() {
		if slices.Contains(p.vars, strings.ToUpper(varName)) {
			return p
		}
	}
	return nil
}

// SecretVars lists the well-known variables that hold a secret, other than the
// keys of model providers.
func SecretVars() (names []string) {
	for _, p := range profile.All() {
		if !p.Model {
			names = slices.Concat(names, p.Env, p.SecondEnv, p.SelfHosted.Env)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == awsKeyID })
}
