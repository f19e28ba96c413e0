package botauth

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const maxLifetime = 24 * time.Hour

// ClockSkew is how far a signer's clock may be from this one, either way.
const ClockSkew = time.Minute

// DirectoryPath is where an agent's origin publishes its keys.
const DirectoryPath = "/.well-known/http-message-signatures-directory"

// ErrUnavailable marks a signature that could not be judged, because a key
// directory did not answer in time.
var ErrUnavailable = errors.New("a key directory is unavailable")

// A Verifier recognises the signatures of listed agents. It fetches keys only
// from their directories, never from a URL that a request names. List every
// agent before the first call to Verify.
type Verifier struct{ agents []*agent }

type agent struct {
	name      string
	keys      Keys
	directory *Remote[Keys]
	place     *url.URL // of the directory
	used      replays
}

// AddKeys lists an agent whose keys are fixed.
func (v *Verifier) AddKeys(name string, keys Keys) {
	v.agents = append(v.agents, &agent{name: name, keys: keys})
}

// AddDirectory lists an agent that publishes its keys, at a full URL or at the
// well-known path of an origin.
func (v *Verifier) AddDirectory(name, directory string, client *http.Client) error {
	if err := CheckURL(directory); err != nil {
		return err
	}
	u, _ := url.Parse(directory)
	if u.Path == "" || u.Path == "/" {
		u.Path = DirectoryPath
	}
	v.agents = append(v.agents, &agent{name: name, directory: NewRemote(client, u.String(), ParseKeys), place: u})
	return nil
}

// Preload fetches every directory.
func (v *Verifier) Preload(ctx context.Context) error {
	errs := make([]error, len(v.agents))
	var loading sync.WaitGroup
	for i, a := range v.agents {
		if a.directory != nil {
			loading.Go(func() { _, errs[i] = a.directory.Preload(ctx) })
		}
	}
	loading.Wait()
	return errors.Join(errs...)
}

// Terms are what a signature is judged by.
type Terms struct {
	Scheme string    // by which the client reached the server
	Now    time.Time // the present
	Route  bool      // whether it must cover the method and path
	// Since, if set, refuses signatures dated more than ClockSkew before it.
	Since time.Time
	// FirstUse, if set, is asked about each signature that this Verifier has not seen,
	// and reports whether no other has. The signature counts for nothing after expires.
	FirstUse func(agent string, id []byte, expires time.Time) bool
	// Body, if set, returns the content, which a covered Content-Digest must match.
	Body func() ([]byte, error)
	// Patience is the longest wait for key directories.
	Patience time.Duration
}

// Verify returns the name of the listed agent that signed r. Each signature
// verifies once. The caller checks that r.Host is its own.
func (v *Verifier) Verify(r *http.Request, terms Terms) (name string, err error) {
	signatures, err := parseSignatures(r.Header)
	if err != nil {
		return "", err
	}
	err = errors.New("no signature is tagged " + requestTag)
	for i, sig := range signatures {
		if name, err = v.verify(r, sig, terms); errors.Is(err, ErrUnavailable) {
			break
		} else if err == nil {
			// The others are spent too, or each would let the request be replayed.
			terms.Patience = 0
			for _, other := range signatures[i+1:] {
				_, _ = v.verify(r, other, terms)
			}
			break
		}
	}
	return name, err
}

func (v *Verifier) verify(r *http.Request, sig signature, terms Terms) (string, error) {
	if err := sig.meets(terms, r.Header); err != nil {
		return "", err
	}
	deadline := time.Now().Add(terms.Patience)
	signer, key, err := findAmong(r.Context(), v.candidates(sig.claimedAgent(r)), sig.keyID, deadline)
	if err != nil {
		return "", err
	}
	if !key.validAt(terms.Now) {
		return "", errors.New("the signing key has expired, or is not yet valid")
	}
	id, err := sig.check(r, terms.Scheme, key.Public)
	if err == nil && terms.Body != nil {
		err = sig.checkBody(r.Header, terms.Body)
	}
	if err != nil {
		return "", err
	}
	if sig.nonce != "" {
		id = []byte(sig.nonce)
	}
	if !signer.used.firstUse(id, sig.created) || terms.FirstUse != nil && !terms.FirstUse(signer.name, id, sig.expires.Add(ClockSkew)) {
		return "", errors.New("the signature was used before")
	}
	return signer.name, nil
}

// meets checks the limits on lifetime and coverage.
func (s signature) meets(terms Terms, h http.Header) error {
	switch {
	case s.created.After(terms.Now.Add(ClockSkew)):
		return errors.New("the signature is not yet valid: it is dated more than a minute ahead of this server's clock")
	case !terms.Now.Before(s.expires.Add(ClockSkew)):
		return errors.New("the signature has expired, or has no expiry")
	case s.created.Unix() < terms.Since.Add(-ClockSkew).Unix():
		return errors.New("the signature is too old for this route")
	case s.expires.Sub(s.created) > maxLifetime:
		return errors.New("the signature lasts more than 24 hours")
	case !s.covers("@authority", "@target-uri"):
		return errors.New("the signature does not cover the authority")
	case len(h["Signature-Agent"]) > 0 && !s.covers("signature-agent"):
		return errors.New("the signature does not cover Signature-Agent")
	case terms.Route && (!s.covers("@method") || !s.covers("@path", "@target-uri", "@request-target")):
		return errors.New("the signature does not cover the method and path")
	}
	return nil
}

// check returns the signature base, if key signed it.
func (s signature) check(r *http.Request, scheme string, key crypto.PublicKey) ([]byte, error) {
	base, err := signatureBase(r, scheme, s.input)
	if err != nil {
		return nil, err
	}
	if s.alg != "" && s.alg != algorithm(key) || !signedBy(key, base, s.value) {
		return nil, errors.New("the signature does not match the request")
	}
	return base, nil
}

// claimedAgent returns the URL in the covered Signature-Agent, or "". It is only
// ever compared with those that are listed.
func (s signature) claimedAgent(r *http.Request) string {
	for _, item := range s.input.Items {
		if item.Value == "signature-agent" {
			value, _ := component(r, "", item)
			_, quoted, _ := strings.Cut(value, `"`)
			claimed, _, _ := strings.Cut(quoted, `"`)
			return claimed
		}
	}
	return ""
}

// candidates returns the agents whose keys may have made a signature that claims
// this Signature-Agent. A key counts only in the directory that the request names,
// because one agent's directory could list another's key.
func (v *Verifier) candidates(claimed string) []*agent {
	if claimed == "" {
		return v.agents
	}
	var named, fixed []*agent
	u, err := url.Parse(claimed)
	for _, a := range v.agents {
		if a.directory == nil {
			fixed = append(fixed, a)
		} else if err == nil && a.isAt(u) {
			named = append(named, a)
		}
	}
	if len(named) > 0 {
		return named
	}
	return fixed
}

// isAt reports whether u is the agent's directory, or its origin.
func (a *agent) isAt(u *url.URL) bool {
	host := func(u *url.URL) string { return Authority(&http.Request{Host: u.Host}, u.Scheme) }
	return u.Scheme == a.place.Scheme && host(u) == host(a.place) && (u.Path == "" || u.Path == "/" || u.Path == a.place.Path)
}

// AcceptSignature returns the Accept-Signature field (RFC 9421) that asks a request
// with these headers for a signature that counts on every route.
func AcceptSignature(h http.Header) string {
	components := `"@authority" "@method" "@path" "@query"`
	if len(h["Signature-Agent"]) > 0 {
		components += ` "signature-agent"`
	}
	return "sig1=(" + components + `);created;expires;tag="` + requestTag + `"`
}

func findAmong(ctx context.Context, agents []*agent, keyID string, deadline time.Time) (*agent, Key, error) {
	for _, a := range agents {
		keys := a.keys
		if a.directory != nil {
			keys, _ = a.directory.Cached()
		}
		if key, ok := keys[keyID]; ok {
			return a, key, nil
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return findFresh(ctx, agents, keyID)
}

// findFresh asks all directories at once, so that a slow one holds up no other.
func findFresh(ctx context.Context, agents []*agent, keyID string) (*agent, Key, error) {
	type answer struct {
		agent *agent
		keys  Keys
		err   error
	}
	answers, asked := make(chan answer, len(agents)), 0
	for _, a := range agents {
		if a.directory != nil {
			asked++
			go func() {
				keys, err := a.directory.Fresh(ctx)
				answers <- answer{a, keys, err}
			}()
		}
	}
	err := errors.New("the signing key belongs to no listed agent, or not to the one that Signature-Agent names")
	for range asked {
		a := <-answers
		if key, ok := a.keys[keyID]; ok {
			return a.agent, key, nil
		}
		if a.err != nil {
			err = fmt.Errorf("%w: %s: %w", ErrUnavailable, a.agent.name, a.err)
		}
	}
	return nil, Key{}, err
}
