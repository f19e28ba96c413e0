package botauth

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/dunglas/httpsfv"
	"github.com/go-jose/go-jose/v4"
)

const signatureLifetime = 5 * time.Minute

// A Signer signs requests as one agent, and serves that agent's key directory.
type Signer struct {
	key       ed25519.PrivateKey
	keyID     string
	directory string
}

// NewSigner returns a Signer whose requests name directoryURL as the place of
// its key. If that is empty they name none.
func NewSigner(key ed25519.PrivateKey, directoryURL string) *Signer {
	return &Signer{key: key, keyID: thumbprint(key.Public()), directory: directoryURL}
}

// Sign replaces any signature on r with one that covers its authority, method,
// path, query and Signature-Agent. Call it after the last change to the URL,
// and again before any resend: a signature verifies once.
func (s *Signer) Sign(r *http.Request) error {
	covered := []string{"@authority", "@method", "@path", "@query"}
	r.Header.Del("Signature-Agent")
	if s.directory != "" {
		// The draft asks for a dictionary, but deployed verifiers read the bare string.
		agent, err := httpsfv.Marshal(httpsfv.NewItem(s.directory))
		if err != nil {
			return fmt.Errorf("the key directory's URL must be ASCII: %w", err)
		}
		r.Header.Set("Signature-Agent", agent)
		covered = append(covered, "signature-agent")
	}
	input := s.input(requestTag)
	for _, name := range covered {
		input.Items = append(input.Items, httpsfv.NewItem(name))
	}
	sent := *r
	sent.Method = cmp.Or(r.Method, http.MethodGet)
	base, err := signatureBase(&sent, r.URL.Scheme, input)
	if err != nil {
		return err
	}
	s.attach(r.Header, input, base)
	return nil
}

func (s *Signer) input(tag string) httpsfv.InnerList {
	nonce := make([]byte, 64)
	_, _ = rand.Read(nonce) // never fails
	now, p := time.Now(), httpsfv.NewParams()
	p.Add("created", now.Unix())
	p.Add("keyid", s.keyID)
	p.Add("alg", "ed25519")
	p.Add("expires", now.Add(signatureLifetime).Unix())
	p.Add("nonce", base64.StdEncoding.EncodeToString(nonce))
	p.Add("tag", tag)
	return httpsfv.InnerList{Params: p}
}

func (s *Signer) attach(h http.Header, input httpsfv.InnerList, base []byte) {
	h.Set("Signature-Input", "sig1="+marshal(input))
	h.Set("Signature", "sig1="+marshal(httpsfv.NewItem(ed25519.Sign(s.key, base))))
}

// marshal takes values built in this file, which are all valid.
func marshal(v httpsfv.StructuredFieldValue) string {
	text, _ := httpsfv.Marshal(v)
	return text
}

// JWKS returns the public key as a JSON Web Key Set.
func (s *Signer) JWKS() []byte {
	set, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: s.key.Public(), KeyID: s.keyID}}})
	return set
}

// ServeHTTP serves the key directory, whose place is DirectoryPath. The answer
// is signed, to show that whoever publishes the key also holds it.
func (s *Signer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The key directory is read with GET.", http.StatusMethodNotAllowed)
		return
	}
	authority, input := httpsfv.NewItem("@authority"), s.input("http-message-signatures-directory")
	authority.Params.Add("req", true)
	input.Items = []httpsfv.Item{authority, httpsfv.NewItem("content-digest")}
	keys := s.JWKS()
	digest := "sha-256=" + marshal(httpsfv.NewItem(digests["sha-256"](keys)))
	s.attach(w.Header(), input, fmt.Appendf(nil, "%s: %s\n\"content-digest\": %s\n\"@signature-params\": %s",
		marshal(authority), Authority(r, "https"), digest, marshal(input)))
	w.Header().Set("Content-Digest", digest)
	w.Header().Set("Content-Type", "application/http-message-signatures-directory+json")
	w.Header().Set("Cache-Control", fmt.Sprint("max-age=", signatureLifetime.Seconds()))
	_, _ = w.Write(keys)
}
