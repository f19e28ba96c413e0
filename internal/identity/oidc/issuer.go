// Package oidc is a client of one OAuth or OpenID Connect issuer: it checks that
// issuer's access tokens, and signs people in with it. It contacts only the issuer
// and the endpoints that its metadata names, and holds no secret but the client's.
package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"example.com/yett/internal/identity/botauth"
)

// Invalid says why a token is no credential, in words that quote none of it and
// can stand in a challenge. Any other error means that the issuer could not be asked.
type Invalid string

func (why Invalid) Error() string { return string(why) }

const errMalformed = Invalid("the token is malformed or too large")

const maxTokenBytes = 16 << 10

// Config names an issuer, and this program as its resource server and client.
type Config struct {
	Issuer, Audience       string
	ClientID, ClientSecret string
	// Introspect asks the issuer about each access token. Untyped accepts JWTs whose typ is not at+jwt.
	Introspect, Untyped bool
	// SubjectClaim, if set, identifies a user in place of sub.
	SubjectClaim string
}

// An Issuer is an authorisation server, found by discovery when first needed.
type Issuer struct {
	Config
	client    *http.Client
	discovery []*botauth.Remote[endpoints]

	mu      sync.Mutex
	keys    *botauth.Remote[[]jose.JSONWebKey]
	keysURL string

	checked      map[[32]byte]*claims // by the hash of the JWT
	checkedSince time.Time
}

type endpoints struct {
	Issuer        string   `json:"issuer"`
	Keys          string   `json:"jwks_uri"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Introspection string   `json:"introspection_endpoint"`
	UserInfo      string   `json:"userinfo_endpoint"`
	Push          string   `json:"pushed_authorization_request_endpoint"`
	Scopes        []string `json:"scopes_supported"`
}

// New takes a Config whose Issuer has passed botauth.CheckURL.
func New(c Config, client *http.Client) *Issuer {
	i := &Issuer{Config: c, client: botauth.NoRedirects(client)}
	base := strings.TrimSuffix(c.Issuer, "/")
	u, _ := url.Parse(base)
	u.Path = "/.well-known/oauth-authorization-server" + u.Path // RFC 8414
	for _, place := range []string{base + "/.well-known/openid-configuration", u.String()} {
		i.discovery = append(i.discovery, botauth.NewRemote(client, place, i.parseEndpoints))
	}
	return i
}

func (i *Issuer) parseEndpoints(data []byte) (e endpoints, err error) {
	if json.Unmarshal(data, &e) != nil {
		return e, errors.New("the answer is not an issuer's metadata")
	}
	if e.Issuer != i.Issuer {
		return e, fmt.Errorf("the issuer calls itself %.200q: the configured issuer must be exactly that", e.Issuer)
	}
	for _, endpoint := range []string{e.Keys, e.Authorization, e.Token, e.Introspection, e.UserInfo, e.Push} {
		if err := botauth.CheckURL(endpoint); endpoint != "" && err != nil {
			return e, fmt.Errorf("the endpoint %.200q: %w", endpoint, err)
		}
	}
	return e, nil
}

// timeout bounds each exchange with the issuer.
const timeout = 5 * time.Second

// Preload fetches the issuer's metadata and, if its tokens are JWTs, its keys.
func (i *Issuer) Preload(ctx context.Context) error {
	e, err := i.discover(ctx, (*botauth.Remote[endpoints]).Preload)
	if err == nil && !i.Introspect {
		_, err = i.keySet(e).Preload(ctx)
	}
	return err
}

func (i *Issuer) endpoints(ctx context.Context) (endpoints, error) {
	return i.discover(ctx, (*botauth.Remote[endpoints]).Fresh)
}

func (i *Issuer) discover(ctx context.Context, fetch func(*botauth.Remote[endpoints], context.Context) (endpoints, error)) (endpoints, error) {
	for _, remote := range i.discovery {
		if e, ok := remote.Cached(); ok {
			return e, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var errs []error
	for _, remote := range i.discovery {
		e, err := fetch(remote, ctx)
		if err == nil {
			return e, nil
		}
		errs = append(errs, err)
	}
	return endpoints{}, errors.Join(errs...)
}

func (i *Issuer) keySet(e endpoints) *botauth.Remote[[]jose.JSONWebKey] {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.keys == nil || i.keysURL != e.Keys {
		i.keys, i.keysURL = botauth.NewRemote(i.client, e.Keys, botauth.ParseJWKS), e.Keys
	}
	return i.keys
}

// keysNamed returns the issuer's keys with this id, or all of them for none.
func (i *Issuer) keysNamed(ctx context.Context, id string) ([]*jose.JSONWebKey, error) {
	e, err := i.endpoints(ctx)
	if err != nil {
		return nil, err
	}
	remote := i.keySet(e)
	named := func(k jose.JSONWebKey) bool { return id == "" || k.KeyID == id }
	keys, _ := remote.Cached()
	if !slices.ContainsFunc(keys, named) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		keys, err = remote.Fresh(ctx)
	}
	var found []*jose.JSONWebKey
	for n := range keys {
		if named(keys[n]) {
			found = append(found, &keys[n])
		}
	}
	return found, err
}

// post sends a form as this program's client, and decodes the answer. A 400
// is the issuer's verdict on what the form carried, unless it blames the client.
func (i *Issuer) post(ctx context.Context, endpoint string, form url.Values, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if i.ClientSecret == "" {
		form.Set("client_id", i.ClientID)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil || endpoint == "" {
		return errors.New("the issuer's metadata lacks an endpoint that is needed")
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	if i.ClientSecret != "" {
		req.SetBasicAuth(url.QueryEscape(i.ClientID), url.QueryEscape(i.ClientSecret))
	}
	status, body, err := botauth.Fetch(i.client, req)
	switch {
	case err != nil:
		return err
	case status == http.StatusBadRequest && !blamesClient(body):
		return Invalid("the issuer refuses the token")
	case status != http.StatusOK && status != http.StatusCreated:
		return fmt.Errorf("%s answered %d: check the client_id and its secret", endpoint, status)
	case !i.decode(body, answer):
		return fmt.Errorf("%s answered with something other than the expected JSON", endpoint)
	}
	return nil
}

func blamesClient(answer []byte) bool {
	var refusal struct{ Error string }
	return json.Unmarshal(answer, &refusal) == nil && (refusal.Error == "invalid_client" || refusal.Error == "unauthorized_client")
}
