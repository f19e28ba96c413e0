// Package approvertest is a browser and an authenticator, in software, for tests.
package approvertest

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"sync"

	"github.com/descope/virtualwebauthn"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

// An Authenticator holds discoverable passkeys, and answers WebAuthn options as
// a page at Origin would. It panics where a browser would give no answer.
// Change its fields between calls to make it misbehave.
type Authenticator struct {
	Origin string
	// SkipVerification leaves the user unverified.
	SkipVerification bool
	// PRF, if set, is reported as supported by Create and as the output by Get.
	PRF []byte

	mu   sync.Mutex
	keys []passkey
}

type passkey struct {
	virtualwebauthn.Credential
	user []byte
}

// New returns an authenticator that has no passkey yet.
func New(origin string) *Authenticator {
	return &Authenticator{Origin: origin}
}

// Create makes a passkey, as navigator.credentials.create does.
func (a *Authenticator) Create(options json.RawMessage) json.RawMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	asked := must(virtualwebauthn.ParseAttestationOptions(string(options)))
	key := passkey{newCredential(), []byte(asked.UserID)}
	a.keys = append(a.keys, key)
	response := virtualwebauthn.CreateAttestationResponse(a.page(), a.device(key), key.Credential, *asked)
	return a.withPRF(response, map[string]any{"enabled": true})
}

// Get signs with the newest passkey that options allow, as
// navigator.credentials.get does.
func (a *Authenticator) Get(options json.RawMessage) json.RawMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	asked := must(virtualwebauthn.ParseAssertionOptions(string(options)))
	for _, key := range slices.Backward(a.keys) {
		if len(asked.AllowCredentials) == 0 || key.IsAllowedForAssertion(*asked) {
			response := virtualwebauthn.CreateAssertionResponse(a.page(), a.device(key), key.Credential, *asked)
			first := base64.RawURLEncoding.EncodeToString(a.PRF)
			return a.withPRF(response, map[string]any{"results": map[string]string{"first": first}})
		}
	}
	panic("approvertest: the options allow none of this authenticator's passkeys")
}

func (a *Authenticator) page() virtualwebauthn.RelyingParty {
	return virtualwebauthn.RelyingParty{ID: must(url.Parse(a.Origin)).Hostname(), Origin: a.Origin}
}

func (a *Authenticator) device(key passkey) virtualwebauthn.Authenticator {
	return virtualwebauthn.NewAuthenticatorWithOptions(virtualwebauthn.AuthenticatorOptions{
		UserHandle: key.user, UserNotVerified: a.SkipVerification,
	})
}

func (a *Authenticator) withPRF(response string, result any) json.RawMessage {
	if a.PRF == nil {
		return json.RawMessage(response)
	}
	fields := map[string]any{"clientExtensionResults": map[string]any{"prf": result}}
	if err := json.Unmarshal([]byte(response), &fields); err != nil {
		panic(err)
	}
	return must(json.Marshal(fields))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newCredential draws until it has a well-formed key: virtualwebauthn drops a
// coordinate's leading zeros, which spoils about one key in 128.
func newCredential() virtualwebauthn.Credential {
	for {
		c := virtualwebauthn.NewCredential(virtualwebauthn.KeyTypeEC2)
		if _, err := webauthncose.ParsePublicKey(c.Key.AttestationData()); err == nil {
			return c
		}
	}
}
