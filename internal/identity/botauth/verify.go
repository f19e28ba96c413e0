package botauth

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxLifetime = 24 * time.Hour
	clockSkew   = time.Minute
)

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
	knownAs   []string // the values of Signature-Agent that name the directory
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
	knownAs := []string{directory}
	if u, _ := url.Parse(directory); u.Path == "" || u.Path == "/" || u.Path == DirectoryPath {
		origin := u.Scheme + "://" + Authority(&http.Request{Host: u.Host}, u.Scheme)
		u.Path = DirectoryPath
		directory, knownAs = u.String(), []string{origin, origin + "/", origin + DirectoryPath}
	}
	v.agents = append(v.agents, &agent{name: name, directory: NewRemote(client, directory, ParseKeys), knownAs: knownAs})
	return nil
}

// Terms are what a signature is judged by.
type Terms struct {
	Scheme string    // by which the client reached the server
	Now    time.Time // the present
	Route  bool      // whether it must cover the method and path
	// Since, if set, refuses signatures dated before it, which may have been used
	// unseen. It also lets none count before its date, so that a later process
	// can rely on a Since of its own.
	Since time.Time
	// Body, if set, returns the content, which a covered Content-Digest must match.
	Body func() ([]byte, error)
	// Patience is the longest wait for key directories, and for a signature's date.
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
	signer, key, err := v.find(r, sig, deadline)
	if err != nil {
		return "", err
	}
	id, err := sig.check(r, terms.Scheme, key)
	if err == nil && terms.Body != nil {
		err = sig.checkBody(r.Header, terms.Body)
	}
	if err != nil {
		return "", err
	}
	if sig.nonce != "" {
		id = []byte(sig.nonce)
	}
	if !signer.used.firstUse(id, sig.created) {
		return "", errors.New("the signature was used before")
	}
	if early := time.Until(sig.created); early > 0 && !terms.Since.IsZero() {
		if sig.created.After(deadline) {
			return "", errors.New("the signature is dated ahead of this server's clock")
		}
		time.Sleep(early)
	}
	return signer.name, nil
}

// meets checks the limits on lifetime and coverage.
func (s signature) meets(terms Terms, h http.Header) error {
	switch {
	case s.created.After(terms.Now.Add(clockSkew)) || !terms.Now.Before(s.expires):
		return errors.New("the signature has expired, has no expiry, or is not yet valid")
	case s.created.Unix() < terms.Since.Unix():
		return errors.New("the signature is too old for this route, or dates from before the server started")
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

// find asks the directory that the request names before any other, because one
// agent's directory could list another's key.
func (v *Verifier) find(r *http.Request, sig signature, deadline time.Time) (*agent, crypto.PublicKey, error) {
	if len(v.agents) > 1 {
		claimed := sig.claimedAgent(r)
		if i := slices.IndexFunc(v.agents, func(a *agent) bool { return slices.Contains(a.knownAs, claimed) }); i >= 0 {
			if a, key, err := findAmong(r.Context(), v.agents[i:i+1], sig.keyID, deadline); err == nil || errors.Is(err, ErrUnavailable) {
				return a, key, err
			}
		}
	}
	return findAmong(r.Context(), v.agents, sig.keyID, deadline)
}

func findAmong(ctx context.Context, agents []*agent, keyID string, deadline time.Time) (*agent, crypto.PublicKey, error) {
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
func findFresh(ctx context.Context, agents []*agent, keyID string) (*agent, crypto.PublicKey, error) {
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
	err := errors.New("the signing key belongs to no listed agent")
	for range asked {
		a := <-answers
		if key, ok := a.keys[keyID]; ok {
			return a.agent, key, nil
		}
		if a.err != nil {
			err = fmt.Errorf("%w: %s: %w", ErrUnavailable, a.agent.name, a.err)
		}
	}
	return nil, nil, err
}
