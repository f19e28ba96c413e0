package httpcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
)

const (
	// RefreshTimeout bounds one exchange with a token endpoint.
	RefreshTimeout = time.Minute
	// defaultLifetime is how long a token with no stated expiry is used.
	defaultLifetime = time.Hour
	// maxDerived is how many of a credential's latest tokens stay masked.
	maxDerived = 32
)

// tokens holds what has been derived from each oauth2 or exec credential.
type tokens struct {
	mu     sync.Mutex
	grants map[string]*grant
	// unsaved outlives a reset, since nothing else has these refresh tokens.
	unsaved map[string]rotation
}

// A rotation is a stored secret and the one that the issuer has replaced it with.
type rotation struct{ from, to credential.Secret }

type grant struct {
	issuedFor terms
	access    string
	renewAt   time.Time
	derived   []string    // oldest first
	index     *mask.Index // of derived
	// refreshing is the refresh under way, if there is one.
	refreshing *refresh
}

// terms identify the state of a credential for which a token was issued.
type terms struct {
	binding string
	version int
}

type refresh struct {
	done chan struct{}
	// The rest is set before done is closed.
	issuedFor terms
	access    string
	index     *mask.Index
	err       error
}

func (t *tokens) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.grants = nil
}

// rejected stops the use of an access token that the target no longer takes.
func (t *tokens) rejected(name, access string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g := t.grants[name]; g != nil && g.access == access {
		g.access = ""
	}
}

// accessToken returns a live token for x's credential, and has x mask it. Calls
// share one refresh, which goes on even if they all leave: the issuer may already
// have spent the refresh token.
func (c *Client) accessToken(ctx context.Context, x *exchange) (string, error) {
	want := terms{x.Credential.Binding, x.Credential.Version}
	for {
		r := c.joinRefresh(ctx, x.Credential, want)
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-r.done:
		}
		if r.issuedFor != want {
			continue
		}
		if r.err != nil {
			return "", fmt.Errorf("getting an access token: %w", r.err)
		}
		x.masker = x.masker.With(r.index)
		return r.access, nil
	}
}

// joinRefresh returns the refresh that gives a live token: one that is over
// already, the one under way, or a new one.
func (c *Client) joinRefresh(ctx context.Context, cred credential.Credential, want terms) *refresh {
	t := &c.tokens
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.grants == nil {
		t.grants = map[string]*grant{}
	}
	g := t.grants[cred.Name]
	if g == nil {
		g = new(grant)
		t.grants[cred.Name] = g
	}
	if g.refreshing != nil {
		return g.refreshing
	}
	r := &refresh{done: make(chan struct{}), issuedFor: want}
	if g.access != "" && g.issuedFor == want && time.Now().Before(g.renewAt) {
		r.access, r.index = g.access, g.index
		close(r.done)
		return r
	}
	g.refreshing = r
	go c.refresh(context.WithoutCancel(ctx), cred, g, r)
	return r
}

func (c *Client) refresh(ctx context.Context, cred credential.Credential, g *grant, r *refresh) {
	defer close(r.done)
	token, hidden, err := c.renew(ctx, cred)

	t := &c.tokens
	t.mu.Lock()
	defer t.mu.Unlock()
	g.refreshing = nil
	g.derived = slices.DeleteFunc(g.derived, func(s string) bool { return slices.Contains(hidden, s) })
	g.derived = append(g.derived, hidden...)
	g.derived = g.derived[max(len(g.derived)-maxDerived, 0):]
	g.index = mask.NewIndex(mask.Keys(g.derived...))
	r.index, r.err = g.index, g.index.Masker().Error(err)
	if err != nil {
		g.access = ""
		return
	}
	life := defaultLifetime
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry)
	}
	// Round(0) leaves only the wall clock, which also runs while the machine sleeps.
	g.renewAt = time.Now().Round(0).Add(life - min(life/4, time.Minute))
	g.issuedFor, g.access, r.access = r.issuedFor, token.AccessToken, token.AccessToken
}

// renew gets a token and has the Keeper store a rotated refresh token. Whether or
// not it fails, it returns every secret that it handled.
func (c *Client) renew(ctx context.Context, cred credential.Credential) (token *oauth2.Token, hidden []string, err error) {
	if c.config.Keeper == nil {
		return nil, nil, errors.New("this gateway has nowhere to store refresh tokens")
	}
	var fetchErr error
	var handed credential.Secret
	err = c.config.Keeper.Renew(ctx, cred.Name, func(stored credential.Secret) (credential.Secret, error) {
		handed = c.tokens.latest(cred.Name, stored)
		hidden = append(hidden, handed.Hidden(cred.Kind)...)
		if cred.Kind == credential.Exec {
			if token, fetchErr = runPlugin(ctx, cred, handed); fetchErr == nil {
				hidden = append(hidden, credential.Secret(token.AccessToken).Hidden(credential.Bearer)...)
			}
			return handed, nil
		}
		// A failure is kept from the Keeper, so that it stores an unsaved token anyway.
		if token, fetchErr = c.fetchToken(ctx, cred, handed); fetchErr == nil {
			hidden = append(hidden, token.AccessToken)
			id, secret, old := handed.OAuth2()
			if old != "" && token.RefreshToken != "" && token.RefreshToken != old {
				hidden = append(hidden, token.RefreshToken)
				_, certificate := handed.CutCertificate(credential.OAuth2)
				handed = credential.Secret(id + ":" + secret + "\n" + token.RefreshToken).WithCertificate(certificate)
				c.tokens.rotated(cred.Name, rotation{stored, handed})
			}
		}
		return handed, nil
	})
	if err != nil {
		return nil, hidden, err
	}
	c.tokens.saved(cred.Name, handed)
	if fetchErr == nil && len(token.AccessToken) < credential.MinSecret {
		fetchErr = errors.New("the token endpoint issued a token too short to mask safely")
	}
	return token, hidden, fetchErr
}

func (t *tokens) latest(name string, stored credential.Secret) credential.Secret {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, ok := t.unsaved[name]; ok && r.from == stored {
		return r.to
	}
	delete(t.unsaved, name)
	return stored
}

func (t *tokens) rotated(name string, r rotation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsaved == nil {
		t.unsaved = map[string]rotation{}
	}
	t.unsaved[name] = r
}

func (t *tokens) saved(name string, secret credential.Secret) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsaved[name].to == secret {
		delete(t.unsaved, name)
	}
}

// fetchToken asks the token endpoint, under the same rules as any other call.
func (c *Client) fetchToken(ctx context.Context, cred credential.Credential, secret credential.Secret) (*oauth2.Token, error) {
	endpoint, err := credential.ParseURL(cred.TokenURL)
	if err != nil {
		return nil, err
	}
	// An issuer on another host than the API need not share its private CA.
	ownHost := credential.NewIndex(map[string][]string{cred.Name: cred.URLs}).HasHost(endpoint.Scheme, endpoint.Host)
	_, certificate := secret.CutCertificate(credential.OAuth2)
	client := c.pools.client(trust{holder: cred.Name, ca: cred.CA, system: cred.CA != "" && !ownHost, certificate: certificate})
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), RefreshTimeout)
	defer cancel()

	id, clientSecret, refreshToken := secret.OAuth2()
	config := clientcredentials.Config{ClientID: id, ClientSecret: clientSecret, TokenURL: cred.TokenURL, Scopes: cred.Scopes, EndpointParams: url.Values{}}
	for _, param := range cred.TokenParams {
		name, value, _ := strings.Cut(param, "=")
		config.EndpointParams.Add(name, value)
	}
	if refreshToken != "" {
		// Unlike oauth2.Config, this sends the scopes too, which narrows the token to them.
		config.EndpointParams.Set("grant_type", "refresh_token")
		config.EndpointParams.Set("refresh_token", refreshToken)
	}
	token, err := inEitherStyle(ctx, config)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of its answer could hold tokens that are unknown, and so unmasked.
		reason := cmp.Or(refusal.ErrorCode, http.StatusText(refusal.Response.StatusCode))
		return nil, fmt.Errorf("the token endpoint answered %d (%s): check the credential's secret, scopes and token URL",
			refusal.Response.StatusCode, action.Visible(reason))
	}
	return token, err
}

// inEitherStyle shows the client's secret in a header, and if that is refused, in
// the body. The library's own way asks again after any failure, and an issuer
// revokes a grant whose refresh token it sees twice.
func inEitherStyle(ctx context.Context, config clientcredentials.Config) (*oauth2.Token, error) {
	config.AuthStyle = oauth2.AuthStyleInHeader
	token, err := config.Token(ctx)
	first, refused := errors.AsType[*oauth2.RetrieveError](err)
	if !refused || first.Response.StatusCode >= http.StatusInternalServerError {
		return token, err
	}
	config.AuthStyle = oauth2.AuthStyleInParams
	token, err = config.Token(ctx)
	if second, ok := errors.AsType[*oauth2.RetrieveError](err); ok && second.ErrorCode == "invalid_client" {
		return nil, first // It may say what is really wrong.
	}
	return token, err
}
