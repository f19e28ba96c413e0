package oidc

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A SignIn is one run of OpenID Connect's code flow, with PKCE.
type SignIn struct {
	RedirectURL, State, Nonce, Verifier string
	// Since, if set, demands that the user authenticates afresh, after it.
	Since time.Time
	// ACR, if set, lists the acceptable kinds of authentication.
	ACR []string
	// Scopes are asked for beside "openid": "email" and "profile" fill in a User.
	Scopes []string
	// Push hands the request straight to an issuer that takes it so (RFC 9126). The
	// browser can then neither read nor alter it, and so cannot skip the login.
	Push bool
}

// A User is the person whom an ID token names. Only Subject is always there.
type User struct {
	Subject string
	// Username and Email may be the person's own choice, unless EmailVerified.
	Username, Email string
	EmailVerified   bool
}

// SignInURL returns where to send the user's browser.
func (i *Issuer) SignInURL(ctx context.Context, s SignIn) (string, error) {
	e, err := i.endpoints(ctx)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(e.Authorization)
	if err != nil || e.Authorization == "" {
		return "", errors.New("the issuer's metadata has no authorization_endpoint")
	}
	challenge := sha256.Sum256([]byte(s.Verifier))
	q := url.Values{}
	q.Set("response_type", "code")
	q.Set("scope", strings.Join(i.scopes(s), " "))
	q.Set("client_id", i.ClientID)
	q.Set("redirect_uri", s.RedirectURL)
	q.Set("state", s.State)
	q.Set("nonce", s.Nonce)
	q.Set("code_challenge", base64.RawURLEncoding.EncodeToString(challenge[:]))
	q.Set("code_challenge_method", "S256")
	if !s.Since.IsZero() {
		q.Set("prompt", "login")
		q.Set("max_age", "60") // obliges the issuer to state auth_time
	}
	if len(s.ACR) > 0 {
		q.Set("acr_values", strings.Join(s.ACR, " "))
	}
	if s.Push && e.Push != "" {
		if q, err = i.push(ctx, e.Push, q); err != nil {
			return "", err
		}
	}
	query := u.Query()
	maps.Copy(query, q)
	u.RawQuery = query.Encode()
	return u.String(), nil
}

// push returns the query that stands for an authorization request.
func (i *Issuer) push(ctx context.Context, endpoint string, request url.Values) (url.Values, error) {
	var answer struct {
		RequestURI string `json:"request_uri"`
	}
	err := i.post(ctx, endpoint, request, &answer)
	if _, refused := errors.AsType[Invalid](err); refused || err == nil && answer.RequestURI == "" {
		err = Invalid("the issuer refuses to start a sign-in: check the client's redirect URL and scopes there")
	}
	return url.Values{"client_id": {i.ClientID}, "request_uri": {answer.RequestURI}}, err
}

// rounding allows for times in whole seconds, and for the token's way here.
const rounding = 2 * time.Second

// authenticatedAt returns auth_time by this machine's clock. The token has only just
// been issued, so its iat tells how far the issuer's clock is off.
func (c *claims) authenticatedAt() time.Time {
	if c.IssuedAt == 0 {
		return c.AuthTime.Time()
	}
	return c.AuthTime.Time().Add(min(max(time.Since(c.IssuedAt.Time()), -clockSkew), clockSkew))
}

// scopes returns those that a sign-in asks for. Issuers give most claims only with "profile".
func (i *Issuer) scopes(s SignIn) []string {
	scopes := slices.Clone(s.Scopes)
	switch i.SubjectClaim {
	case "", "sub":
	case "email":
		scopes = append(scopes, "email")
	default:
		scopes = append(scopes, "profile")
	}
	slices.Sort(scopes)
	return append([]string{"openid"}, slices.Compact(scopes)...)
}

// SignedIn redeems a code, and returns who signed in. It trusts the ID
// token alone for freshness, since a browser can strip prompt=login.
func (i *Issuer) SignedIn(ctx context.Context, s SignIn, code string) (User, error) {
	_, c, err := i.redeem(ctx, s, code)
	if err != nil {
		return User{}, err
	}
	return User{c.Subject, c.PreferredUsername, c.Email, c.EmailVerified == true}, nil
}

// tokens is the token endpoint's answer.
type tokens struct {
	IDToken      string `json:"id_token"`
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
}

// redeem trades a code for tokens, and checks that the ID token answers s.
func (i *Issuer) redeem(ctx context.Context, s SignIn, code string) (answer tokens, c *claims, err error) {
	e, err := i.endpoints(ctx)
	if err != nil {
		return answer, nil, err
	}
	form := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {s.RedirectURL}, "code_verifier": {s.Verifier}}
	if err := i.post(ctx, e.Token, form, &answer); err != nil {
		return answer, nil, err
	}
	c, typ, err := i.readJWT(ctx, answer.IDToken)
	if err != nil {
		return answer, nil, err
	}
	if err := c.liveFor(i.ClientID); err != nil {
		return answer, nil, err
	}
	subject := i.subject(c)
	if subject == "" && i.SubjectClaim == "uid" {
		subject = c.Subject // Okta's ID tokens have as sub what its access tokens have as uid.
	}
	switch {
	case typ == "at+jwt" || c.Nonce != s.Nonce || c.Subject == "":
		return answer, nil, Invalid("the ID token is not for this sign-in")
	case subject == "":
		return answer, nil, Invalid("the ID token lacks the claim that oauth.subject_claim names")
	case !s.Since.IsZero() && c.authenticatedAt().Before(s.Since.Add(-rounding)):
		return answer, nil, Invalid("the ID token's auth_time is missing, or earlier than the request to sign in")
	case len(s.ACR) > 0 && !slices.Contains(s.ACR, c.ACR):
		return answer, nil, Invalid("the ID token's acr is not one of reauth.acr")
	}
	c.Subject = subject
	return answer, c, nil
}
