package guard

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Credential describes what a request presented. It never holds the secret.
type Credential struct {
	Type    CredentialType `json:"type"`
	Subject string         `json:"subject"` // the user, as the issuer's sub or OAuth.SubjectClaim names them
	Client  string         `json:"client,omitempty"`
	Act     string         `json:"act,omitempty"` // who acts for Subject, by a token's act claim
	// Scopes lists all that it may do. A session, too, has only those listed.
	Scopes   []string  `json:"scopes,omitempty"`
	AuthTime time.Time `json:"auth_time,omitzero"` // when the user last authenticated
	ACR      string    `json:"acr,omitempty"`
	// Machine is set if a token's client acts for itself, so that no user can be asked.
	Machine bool `json:"machine,omitempty"`
	// Declares is the class of actor that the app knows to use it, if any.
	Declares Class `json:"declares,omitempty"`
}

// A CredentialType is a kind of credential.
type CredentialType string

// The kinds of credential.
const (
	OAuthToken CredentialType = "oauth"
	Session    CredentialType = "session"
	APIKey     CredentialType = "api_key"
)

var errTwoCredentials = errors.New("the request carries more than one identity")

// findCredential returns nil if there is none that is valid. An error other than
// errTwoCredentials means that the issuer or the app could not be asked.
func (v *visit) findCredential() (*Credential, error) {
	// The app might read a token from the query, while the guard judged the header's.
	if n := len(v.r.Header["Authorization"]); n > 1 || n == 1 && v.r.URL.RawQuery != "" && v.r.URL.Query().Has("access_token") {
		return nil, errTwoCredentials
	}
	token, err := v.bearer()
	if v.rule.open() || v.config.Session == nil {
		return token, err
	}
	if token == nil {
		session, sessionErr := v.session(v.r)
		if session != nil {
			return session, nil
		}
		return nil, errors.Join(err, sessionErr)
	}
	// The app might act on a cookie while the guard judged a token, and so let
	// one user's token vouch for another user's session.
	rest := *v.r
	rest.Header = maps.Clone(rest.Header)
	delete(rest.Header, "Authorization")
	session, err := v.session(&rest)
	if session != nil && session.Subject != token.Subject {
		err = errTwoCredentials
	}
	return token, err
}

func (v *visit) bearer() (*Credential, error) {
	scheme, raw, _ := strings.Cut(v.r.Header.Get("Authorization"), " ")
	if v.issuer == nil || !strings.EqualFold(scheme, "Bearer") {
		return nil, nil
	}
	t, err := v.issuer.Check(v.r.Context(), strings.TrimSpace(raw))
	if errors.As(err, &v.badToken) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &Credential{Type: OAuthToken, Subject: t.Subject, Client: t.Client, Act: t.Act, Scopes: t.Scopes, AuthTime: t.AuthTime, ACR: t.ACR, Machine: t.Machine}, nil
}

func (v *visit) session(r *http.Request) (*Credential, error) {
	described, err := v.config.Session(r)
	if err != nil || described == nil || described.Subject == "" {
		return nil, err
	}
	c := *described
	c.Declares = Class(strings.ToLower(string(c.Declares)))
	if c.Type != APIKey {
		c.Type = Session
	}
	return &c, nil
}

func (c *Credential) holds(scope string) bool { return scope == "" || slices.Contains(c.Scopes, scope) }

// hasUser is false for a client that acts for itself.
func (c *Credential) hasUser() bool { return !c.Machine }

// recent reports whether the user authenticated lately enough, and well enough.
func (c *Credential) recent(want Reauth) bool {
	age := time.Since(c.AuthTime)
	return age > -time.Minute && age <= want.MaxAge && (len(want.ACR) == 0 || slices.Contains(want.ACR, c.ACR))
}
