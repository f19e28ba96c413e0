// Package httpcall performs an HTTP action: it adds the credential, sends the
// request at most once, and masks everything that comes back.
package httpcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/secret/mask"
)

// A Call is an approved action, with what is needed to perform it.
type Call struct {
	Credential credential.Credential
	Secret     credential.Secret
	// Mask must cover Secret. If it is nil, only Secret is masked.
	Mask   *mask.Masker
	Action action.Action
	// Body is nil if there is none. A Read of it may still be under way when the
	// call has ended. On a WebSocket it carries the client's frames, and is not
	// read before the target has agreed.
	Body io.Reader
	// Length is the length of Body, or -1 if that is unknown.
	Length int64
	// AsStored asks for a compressed body's own bytes, where they hold no secret.
	AsStored bool

	// The rest belongs to the session and the credential, and may be nil.
	Cookies *Jar
	Facts   profile.Facts
	Learn   profile.Learn
	// Lesson is what a profile can learn from the answer.
	Lesson *profile.Lesson
}

// A Response is a target's answer, masked. It is decompressed, unless it still
// has a Content-Encoding.
type Response struct {
	StatusCode int
	// Header has a Content-Length only if that is still true.
	Header http.Header
	// Length is the length of Body, or -1 if that is unknown.
	Length int64
	// Body must be closed. After a 101 it carries the server's frames.
	Body io.ReadCloser
	// Trailer, if set, gives the fields that followed Body, once that has ended.
	Trailer func() http.Header
}

// Config is what a Client needs from the gateway.
type Config struct {
	Keeper channel.Keeper
	// Sign is the last to touch a request whose credential has Sign set.
	Sign func(*http.Request) error
}

// A Client performs calls. It is safe for concurrent use.
type Client struct {
	config Config
	pools  pools
	tokens tokens

	mu       sync.Mutex
	prepared map[string]*prepared
}

// prepared is what is worked out once for a credential and kept for its calls.
type prepared struct {
	urls     []string
	prefixes []credential.Prefix
}

// New returns a Client with no connections.
func New(config Config) *Client {
	return &Client{config: config, prepared: map[string]*prepared{}}
}

// Reset closes idle connections and forgets secrets and derived tokens. It keeps
// only a rotated refresh token that the Keeper has not yet been able to store.
func (c *Client) Reset() {
	c.pools.reset()
	c.tokens.reset()
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.prepared)
}

func (c *Client) prepare(cred credential.Credential) *prepared {
	c.mu.Lock()
	p := c.prepared[cred.Name]
	c.mu.Unlock()
	if p != nil && slices.Equal(p.urls, cred.URLs) {
		return p
	}
	p = &prepared{urls: slices.Clone(cred.URLs)}
	for _, raw := range cred.URLs {
		if prefix, err := credential.ParsePrefix(raw); err == nil {
			p.prefixes = append(p.prefixes, prefix)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepared[cred.Name] = p
	return p
}

// An exchange is one call under way.
type exchange struct {
	Call
	request *http.Request
	body    *requestBody
	// masker grows as tokens and signatures are derived from the secret.
	masker  *mask.Masker
	upgrade bool
	// certificate is the client certificate, and access the short-lived token, if any.
	certificate credential.Secret
	access      string
	window      *window
}

// Do performs call and returns once the answer's headers have come. Redirects
// are returned, not followed. Cancelling ctx aborts the call and its Body. Use
// channel.NotSent to learn whether a call that failed may have run.
func (c *Client) Do(ctx context.Context, call Call) (_ *Response, err error) {
	x := &exchange{Call: call, masker: call.Mask, upgrade: IsUpgrade(call.Action)}
	if x.masker == nil {
		x.masker = mask.NewIndex(mask.Of(call.Credential.Kind, call.Secret)).Masker()
	}
	x.Secret, x.certificate = call.Secret.CutCertificate(call.Credential.Kind)
	defer func() { err = channel.Masked(x.masker, err) }()

	if err := c.build(ctx, x, c.prepare(call.Credential).prefixes); err != nil {
		return nil, channel.Unsent(err)
	}
	answer, err := c.pools.send(trust{holder: call.Credential.Name, ca: call.Credential.CA, certificate: x.certificate}, x.request, x.body)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode == http.StatusUnauthorized && x.access != "" {
		c.tokens.rejected(call.Credential.Name, x.access)
	}
	x.hide(call.Cookies.keep(x.request, answer))
	response, err := x.receive(ctx, answer)
	if err != nil {
		_ = answer.Body.Close()
		return nil, fmt.Errorf("the target answered %d, but %w", answer.StatusCode, err)
	}
	x.teach(response)
	return response, nil
}

func (x *exchange) hide(secrets *mask.Index) {
	if secrets != nil {
		x.masker = x.masker.With(secrets)
	}
}

// build makes x's request, ready to send.
func (c *Client) build(ctx context.Context, x *exchange, prefixes []credential.Prefix) error {
	u, err := check(x.Credential, x.Action)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(prefixes, func(p credential.Prefix) bool { return p.Contains(u) }) {
		return fmt.Errorf("the credential %s is not bound to that URL", x.Credential.Name)
	}
	if x.Body == nil && x.Length > 0 {
		return fmt.Errorf("the body is missing, though its length is stated as %d", x.Length)
	}
	x.request = newRequest(ctx, x.Action.Operation, u, x.Action.Header)
	x.body = &requestBody{source: x.Body, length: x.Length}
	if x.upgrade {
		x.body.source = nil
		askUpgrade(x.request.Header)
		x.request.Header.Del("Sec-WebSocket-Extensions") // compression would hide an echo
	}
	if err := c.authorize(ctx, x); err != nil {
		return err
	}
	if x.body.length >= 0 && x.body.length <= smallBody {
		if err := x.body.buffer(ctx, x.body.length); err != nil {
			return err
		}
	}
	if !x.Credential.Sign {
		return nil
	}
	if c.config.Sign == nil {
		return errors.New("the credential asks for signed calls, and this gateway has no signing key")
	}
	return c.config.Sign(x.request)
}

func newRequest(ctx context.Context, method string, u *url.URL, from http.Header) *http.Request {
	header := make(http.Header, len(from)+3)
	for _, name := range slices.Sorted(maps.Keys(from)) {
		for _, value := range from[name] {
			header.Add(name, value)
		}
	}
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "yett")
	}
	if header.Set("Accept-Encoding", "identity"); grpcwire.Is(header) {
		askGRPC(header)
	}
	return (&http.Request{Method: method, URL: u, Host: u.Host, Header: header}).WithContext(ctx)
}

// authorize adds the credential to x's request. A range is widened once all that
// must be masked is known, and before anything signs it.
func (c *Client) authorize(ctx context.Context, x *exchange) error {
	if used, err := x.useIssued(); err != nil {
		return err
	} else if !used {
		if err := c.addSecret(ctx, x); err != nil {
			return err
		}
	}
	x.hide(x.Cookies.addTo(x.request))
	x.window = widen(x.request, x.masker.Reach())
	if x.Credential.Kind == credential.SigV4 {
		return x.signV4(ctx)
	}
	return x.dropRepeats(ctx)
}

func (c *Client) addSecret(ctx context.Context, x *exchange) (err error) {
	r, secret := x.request, string(x.Secret)
	switch x.Credential.Kind {
	case credential.Bearer:
		r.Header.Set("Authorization", "Bearer "+secret)
	case credential.Header:
		names := append([]string{x.Credential.Field}, x.Credential.MoreFields...)
		for i, value := range x.Secret.Lines() {
			if i < len(names) {
				r.Header.Set(names[i], string(value))
			}
		}
	case credential.Path:
		return x.placeInPath()
	case credential.Body:
		return x.placeInBody(ctx)
	case credential.Basic:
		user, password, _ := strings.Cut(secret, ":")
		r.SetBasicAuth(user, password)
	case credential.Query:
		if r.URL.RawQuery != "" {
			r.URL.RawQuery += "&"
		}
		r.URL.RawQuery += url.Values{x.Credential.Field: {secret}}.Encode()
	case credential.GitHub:
		if speaksGit(r.URL) {
			r.SetBasicAuth("x-access-token", secret)
		} else {
			r.Header.Set("Authorization", "Bearer "+secret)
		}
	case credential.OAuth2, credential.Exec:
		if x.access, err = c.accessToken(ctx, x); err != nil {
			return err
		}
		token, certificate := credential.Secret(x.access).CutCertificate(x.Credential.Kind)
		if x.certificate = cmp.Or(certificate, x.certificate); token != "" {
			r.Header.Set("Authorization", "Bearer "+string(token))
		}
	case credential.SigV4, credential.Certificate:
	default:
		return fmt.Errorf("a credential of kind %s cannot make HTTP calls", x.Credential.Kind)
	}
	return nil
}

// speaksGit reports whether u is on the git side of GitHub or of an Enterprise
// Server, which takes a token only as a password.
func speaksGit(u *url.URL) bool {
	if strings.HasPrefix(u.Host, "api.") || strings.HasPrefix(u.Path, "/api/v3/") {
		return false
	}
	return u.Host == "github.com" || strings.Contains(u.Path, "/info/lfs/") ||
		slices.ContainsFunc([]string{"/info/refs", "/git-upload-pack", "/git-receive-pack"}, func(end string) bool {
			return strings.HasSuffix(u.Path, end)
		})
}
