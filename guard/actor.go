package guard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/identity/botauth"
)

// An Actor is who or what sent a request, and how that is known.
type Actor struct {
	Class Class  `json:"class"`
	Basis Basis  `json:"basis"`
	Name  string `json:"name,omitempty"` // of a listed agent, or from a token's act claim
}

// A Class is a kind of actor.
type Class string

// The classes.
const (
	Human        Class = "human"
	HumanAI      Class = "human_ai" // a person with an assistant's help
	AgentClass   Class = "agent"
	UnknownClass Class = "unknown"
)

// A Basis is the strength of the evidence for a Class.
type Basis string

// The bases.
const (
	Verified     Basis = "verified" // a listed agent's signature or OAuth client, or a token's act claim
	Declared     Basis = "declared" // a User-Agent, or the app's marker
	Inferred     Basis = "inferred" // browser hints
	UnknownBasis Basis = "unknown"
)

var unknown = Actor{Class: UnknownClass, Basis: UnknownBasis}

// findActor takes the strongest evidence. If evaluation fails, what is weaker
// is not consulted: the actor is unknown, unless the credential itself names one.
func (v *visit) findActor() Actor {
	deadline := time.Now().Add(v.config.ActorTimeout)
	name, err := v.signer()
	if name != "" {
		return Actor{AgentClass, Verified, name}
	}
	if err != nil {
		v.badSignature, v.remark = err, err.Error()
	}
	if name := v.delegate(); name != "" {
		return Actor{AgentClass, Verified, name}
	}
	if errors.Is(err, botauth.ErrUnavailable) && (v.credential == nil || v.credential.Declares != AgentClass) {
		return unknown
	}
	marked, err := v.marked(deadline)
	if err != nil {
		v.remark = "the app's marker failed"
		v.config.Log.Warn("guard: the marker failed", "error", err)
		return unknown
	}
	if name, ok := v.declaredAgent(); ok || marked == AgentClass {
		return Actor{AgentClass, Declared, name}
	}
	if marked == Human || marked == HumanAI {
		return Actor{Class: marked, Basis: Declared}
	}
	return infer(v.r.Header)
}

// delegate names the agent that the issuer gave the token to, if it is one.
func (v *visit) delegate() string {
	c := v.credential
	if c == nil || c.Type != OAuthToken {
		return ""
	}
	for _, a := range v.config.Agents {
		if a.ClientID != "" && a.ClientID == c.Client {
			return a.Name
		}
	}
	return c.Act
}

func (v *visit) marked(deadline time.Time) (Class, error) {
	if v.credential != nil && v.credential.Declares != "" {
		return v.credential.Declares, nil
	}
	if name := v.config.MarkerHeader; name != "" && v.r.Header.Get(name) != "" {
		return Class(strings.ToLower(v.r.Header.Get(name))), nil
	}
	if v.config.Marker == nil {
		return "", nil
	}
	// The hook may outlive this request, so it shares nothing with it.
	r, class := v.r.Clone(context.Background()), new(Class)
	r.Body = http.NoBody
	err := v.marking.call(v.inbound, time.Until(deadline), func(ctx context.Context) (err error) {
		*class, err = v.config.Marker(r.WithContext(ctx))
		return err
	})
	if err != nil {
		return "", err
	}
	return *class, nil
}

// agentTokens are parts of a User-Agent that no person's browser sends. A plain
// HTTP library's name says nothing about who runs it.
var agentTokens = []string{"bot/", "agent/", "crawler/", "spider/", "chatgpt-user", "claude-user", "claude-code/", "perplexity-user", "mistralai-user"}

func (v *visit) declaredAgent() (name string, ok bool) {
	text := strings.ToLower(v.r.UserAgent())
	for _, a := range v.config.Agents {
		if a.UserAgent != "" && strings.Contains(text, strings.ToLower(a.UserAgent)) {
			return a.Name, true
		}
	}
	return "", slices.ContainsFunc(agentTokens, func(t string) bool { return strings.Contains(text, t) })
}

func infer(h http.Header) Actor {
	browser := h.Get("User-Agent")
	switch {
	case strings.Contains(browser, "HeadlessChrome") || strings.Contains(h.Get("Sec-Ch-Ua"), "HeadlessChrome"):
		return Actor{Class: AgentClass, Basis: Inferred}
	case h.Get("Sec-Fetch-User") == "?1", h.Get("Sec-Fetch-Site") != "" && strings.HasPrefix(browser, "Mozilla/"):
		return Actor{Class: Human, Basis: Inferred}
	}
	return unknown
}
