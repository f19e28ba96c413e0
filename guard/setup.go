package guard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/guard/internal/toolcall"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/identity/oidc"
	"example.com/yett/internal/wire/webhook"
)

// New checks c and returns its guard. It contacts nothing.
func New(c Config) (*Guard, error) {
	c.Client = cmp.Or(c.Client, http.DefaultClient)
	c.Log = cmp.Or(c.Log, slog.Default())
	highRouteWait := cmp.Or(c.ActorTimeout, directoryWait)
	c.ActorTimeout = cmp.Or(c.ActorTimeout, time.Second)
	c.Reauth.MaxAge = cmp.Or(c.Reauth.MaxAge, 5*time.Minute)
	c.Confirm.Timeout = cmp.Or(c.Confirm.Timeout, 10*time.Minute)
	c.Confirm.GrantFor = cmp.Or(c.Confirm.GrantFor, time.Hour)
	s := setup{Guard: &Guard{config: c, started: time.Now(), highRouteWait: highRouteWait, store: c.Store}}
	if c.Store == nil {
		s.store = new(state.Memory)
	}
	s.need(c.Mode == Enforce || c.Mode == Observe, "choose enforce or observe; there is no default", "mode")
	s.need(c.ActorTimeout > 0, "it must be more than zero", "actor_timeout")
	s.need(c.Reauth.MaxAge >= time.Second, "it must be a second or more", "reauth", "max_age")
	s.need(allTokens(c.Reauth.ACR...), "each value is one word, without quotation marks", "reauth", "acr")
	if u, err := url.Parse(c.Reauth.URL); s.need(err == nil, "this is not a URL or a path", "reauth", "url") && c.Reauth.URL != "" {
		s.signInPage = u
	}
	s.setOrigin()
	s.setIssuer()
	for i, a := range c.Agents {
		s.addAgent(strconv.Itoa(i), a)
	}
	s.setRoutes()
	s.setConfirm()
	if len(s.mistakes) > 0 {
		return nil, errors.Join(s.mistakes...)
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.own = s.endpoints()
	return s.Guard, nil
}

// setup builds a Guard, and collects the mistakes in its Config.
type setup struct {
	*Guard
	mistakes []error
}

func (s *setup) need(ok bool, problem string, key ...string) bool {
	if !ok {
		s.mistakes = append(s.mistakes, &ConfigError{key, problem})
	}
	return ok
}

func (s *setup) check(err error, key ...string) bool {
	return err == nil || s.need(false, err.Error(), key...)
}

// token is RFC 6749's scope-token, which is safe between quotation marks.
var token = regexp.MustCompile(`^[!#-\[\]-~]+$`)

func allTokens(words ...string) bool {
	return !slices.ContainsFunc(words, func(w string) bool { return !token.MatchString(w) })
}

func (s *setup) setOrigin() {
	c := &s.config
	u, err := url.Parse(cmp.Or(c.URL, c.OAuth.Audience))
	usable := err == nil && allTokens(u.Host) && (u.Scheme == "https" || u.Scheme == "http")
	if c.URL != "" {
		s.need(usable && (u.Path == "" || u.Path == "/"), "write the app's origin alone, such as https://app.example.com", "url")
	}
	if usable {
		s.scheme, s.host = u.Scheme, botauth.Authority(&http.Request{Host: u.Host}, u.Scheme)
		return
	}
	signs := slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Directory != "" || a.Keys != nil })
	s.need(c.URL != "" || !signs && c.OAuth.Issuer == "", "signatures and OAuth need the app's public origin, such as https://app.example.com", "url")
}

func (s *setup) setIssuer() {
	o := s.config.OAuth
	if o == (OAuth{}) {
		return
	}
	s.need(o.Audience != "", "name the audience that this app's tokens carry", "oauth", "audience")
	s.need(!o.Introspect || o.ClientID != "" && o.ClientSecret != "", "introspection needs the guard's client_id and secret", "oauth", "introspect")
	if s.check(botauth.CheckURL(o.Issuer), "oauth", "issuer") {
		s.issuer = oidc.New(oidc.Config(o), s.config.Client)
	}
	s.metadata.Path = wellKnown
	if u, err := url.Parse(o.Audience); err == nil && originOf(u) == s.origin() && u.Path != "/" {
		s.metadata.Path += u.Path
	}
}

func (s *setup) setConfirm() {
	c := &s.config.Confirm
	s.need(c.Timeout > 0 && c.Timeout <= time.Hour, "it must be more than zero, and an hour at most", "confirm", "timeout")
	s.need(c.GrantFor <= 8*time.Hour, "a grant lasts eight hours at most", "confirm", "grant_for")
	if c.Webhook != "" {
		s.need(c.Notify == nil, "set Webhook or Notify, not both", "confirm", "webhook")
		s.check(botauth.CheckURL(c.Webhook), "confirm", "webhook")
		s.check(webhook.CheckKey(c.WebhookKey), "confirm", "secret")
		client := s.config.Client
		c.Notify = func(ctx context.Context, ask Confirmation) error {
			return webhook.Send(ctx, client, c.Webhook, c.WebhookKey, "confirmation.requested", ask)
		}
	}
	if c.Notify != nil && s.need(s.config.OAuth.ClientID != "", "users confirm by signing in: set oauth.client_id to the guard's own client", "confirm") {
		s.check(botauth.CheckURL(s.origin()), "url")
	}
	// An MCP client can show the link itself.
	s.confirmsByLink = c.Notify != nil || len(s.tools) > 0 && s.config.OAuth.ClientID != "" && botauth.CheckURL(s.origin()) == nil
}

func (s *setup) addAgent(at string, a Agent) {
	first := slices.IndexFunc(s.config.Agents, func(b Agent) bool { return b.Name == a.Name })
	s.need(a.Name != "" && strconv.Itoa(first) == at, "each agent needs a name of its own", "agents", at, "name")
	switch {
	case a.Directory != "" && a.Keys != nil:
		s.need(false, "give a directory or keys, not both", "agents", at, "keys")
	case a.Directory != "":
		s.check(s.signers.AddDirectory(a.Name, a.Directory, s.config.Client), "agents", at, "directory")
	case a.Keys != nil:
		keys, err := botauth.ParseKeyFile(a.Keys)
		s.check(err, "agents", at, "keys")
		s.signers.AddKeys(a.Name, keys)
	default:
		s.need(a.ClientID != "" || a.UserAgent != "", "say how to know it: directory, keys, client_id or user_agent", "agents", at)
	}
}

func (s *setup) setRoutes() {
	s.unlisted = &rule{Route: Route{Tier: Medium}, pattern: Unlisted, subjectAt: -1}
	if s.config.Mode == Enforce {
		s.unlisted.percent, s.enforcing = 100, true
	}
	s.tools = map[string][]*rule{}
	for _, text := range slices.Sorted(maps.Keys(s.config.Routes)) {
		if name, ok := toolName(text); ok {
			s.addTool(text, name)
		} else if p, err := parsePattern(text); s.check(err, "routes", text) {
			if other := s.routes.AddUnique(p, s.addRule(text, p.Text, p.Wildcard)); other != nil {
				s.need(false, "it overlaps "+other.Text+", and neither is more specific: change one of them", "routes", text)
			}
		}
	}
	if s.config.MCP != "" {
		p, err := parsePattern(s.config.MCP)
		if s.need(err == nil && p.Method == "", "write the MCP server's path, such as /mcp", "mcp") {
			s.mcpEndpoints.Add(p, struct{}{})
		}
	}
	for _, r := range s.rules {
		r.dedicated = r.Scope != "" && !slices.ContainsFunc(s.rules, func(o *rule) bool { return o.Scope == r.Scope && o.Tier != High })
	}
}

func (s *setup) addTool(text, name string) {
	s.need(!strings.ContainsAny(name, "*{"), "name one tool: there are no wildcards, and an unlisted tool is medium", "routes", text)
	r, folded := s.addRule(text, "tool "+name, func(string) int { return -1 }), toolcall.Fold(name)
	s.tools[folded] = append(s.tools[folded], r)
	s.enforcesTools = s.enforcesTools || r.percent > 0
}

// addRule adds the rule that Routes has under text. Wildcard gives the position of a wildcard.
func (s *setup) addRule(text, pattern string, wildcard func(name string) int) *rule {
	r := &rule{Route: s.config.Routes[text], pattern: pattern, percent: s.unlisted.percent}
	r.Service = cmp.Or(r.Service, s.config.Gateway.Service)
	r.subjectAt = wildcard(r.Subject)
	if r.Enforce != nil {
		r.percent = *r.Enforce
	}
	s.need(slices.Contains(tiers, r.Tier), "choose low, medium or high", "routes", text, "tier")
	s.need(r.Scope == "" || allTokens(r.Scope), "name one scope, without spaces or quotation marks", "routes", text, "scope")
	s.need(r.Subject == "" || r.subjectAt >= 0, "name a wildcard of this route, as user does for /users/{user}", "routes", text, "subject")
	s.need(r.percent >= 0 && r.percent <= 100, "give a percentage from 0 to 100", "routes", text, "enforce")
	s.need(!r.Review || r.Tier != Low, "a route that needs review is medium or high", "routes", text, "review")
	s.rules = append(s.rules, r)
	s.enforcing = s.enforcing || r.percent > 0
	return r
}
