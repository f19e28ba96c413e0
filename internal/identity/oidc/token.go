package oidc

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	clockSkew = time.Minute

	errOtherIssuer = Invalid("the token is from another issuer")
)

// A Token is what an access token says.
type Token struct {
	Subject, Client string
	Machine         bool   // the client acts for itself, and for no user
	Act             string // who the outermost act claim names
	Scopes          []string
	ACR             string
	AuthTime        time.Time
}

// claims is the body of a JWT or of an introspection answer.
type claims struct {
	Issuer    string         `json:"iss"`
	Subject   string         `json:"sub"`
	Audience  words          `json:"aud"`
	Expires   *seconds       `json:"exp"`
	NotBefore seconds        `json:"nbf"`
	AuthTime  seconds        `json:"auth_time"`
	ACR       string         `json:"acr"`
	ClientID  string         `json:"client_id"`
	Party     string         `json:"azp"`
	Scope     words          `json:"scope"`
	Scp       words          `json:"scp"`
	Act       *actor         `json:"act"`
	Binding   map[string]any `json:"cnf"`

	IssuedAt seconds `json:"iat"`
	vendorClaims
	chosenSubject string // the value of Config.SubjectClaim

	Nonce     string `json:"nonce"`
	TokenHash string `json:"at_hash"`
	Type      string `json:"typ"`
	Use       string `json:"token_use"`

	PreferredUsername string `json:"preferred_username"`
	Email             string `json:"email"`
	EmailVerified     any    `json:"email_verified"` // some issuers send a string

	Active    bool   `json:"active"`
	TokenType string `json:"token_type"`
	Username  string `json:"username"`

	// payload is a JWT's own JSON, for claims that are named in configuration.
	payload []byte
}

// An actor is the party to whom authority was delegated. RFC 8693 leaves open
// which claims identify it, so one that has none of these still counts.
type actor struct {
	Subject  string `json:"sub"`
	ClientID string `json:"client_id"`
}

func (a *actor) name() string {
	if a == nil {
		return ""
	}
	return cmp.Or(a.Subject, a.ClientID, "unnamed")
}

// seconds is a time since 1970. Zero is none.
type seconds float64

func (s seconds) Time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.Unix(int64(s), 0)
}

// words is a claim that is a string or a list of them.
type words any

func list(w words) (all []string) {
	items, ok := w.([]any)
	if !ok {
		items = []any{w}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// Check returns what a bearer token says, if it is a live access token from
// this issuer for this audience.
func (i *Issuer) Check(ctx context.Context, raw string) (Token, error) {
	if raw == "" || len(raw) > maxTokenBytes {
		return Token{}, errMalformed
	}
	read := i.readAccessJWT
	if i.Introspect {
		read = i.introspect
	}
	c, err := read(ctx, raw)
	if err != nil {
		return Token{}, err
	}
	t := Token{
		Subject: i.subject(c), Client: c.client(), Machine: c.isMachine(), Act: c.Act.name(),
		Scopes: c.scopes(), ACR: c.ACR, AuthTime: c.AuthTime.Time(),
	}
	if t.Subject == "" && t.Machine {
		t.Subject = cmp.Or(c.Subject, t.Client)
	}
	switch err := c.liveFor(i.Audience); {
	case err != nil:
		return Token{}, err
	case t.Subject == "":
		return Token{}, Invalid("the token lacks the claim that names its user or its client")
	case len(c.Binding) > 0: // its proof is not checked here
		return Token{}, Invalid("the token is bound to a key, and this app takes only bearer tokens")
	}
	return t, nil
}

func (c *claims) liveFor(audience string) error {
	switch now := time.Now(); {
	case !slices.Contains(list(c.Audience), audience):
		return Invalid("the token's aud does not name this app")
	case c.Expires != nil && !now.Before(c.Expires.Time()):
		return Invalid("the token has expired")
	case c.NotBefore.Time().After(now.Add(clockSkew)):
		return Invalid("the token is not valid yet")
	}
	return nil
}

func (i *Issuer) introspect(ctx context.Context, raw string) (*claims, error) {
	e, err := i.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	c := new(claims)
	if err := i.post(ctx, e.Introspection, url.Values{"token": {raw}, "token_type_hint": {"access_token"}}, c); err != nil {
		return nil, err
	}
	switch kind := strings.ToLower(cmp.Or(c.TokenType, c.Type, "bearer")); {
	case !c.Active:
		return nil, Invalid("the token is expired, revoked or unknown")
	case c.Issuer != "" && c.Issuer != i.Issuer:
		return nil, errOtherIssuer
	case kind != "bearer" && kind != "access_token", c.Use != "" && !strings.HasPrefix(c.Use, "access"):
		return nil, Invalid("the token is not a bearer access token") // issuers also vouch for refresh and ID tokens
	}
	return c, nil
}
