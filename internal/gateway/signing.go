package gateway

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"net/http"

	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/wire"
)

// newSigner keeps to the first generation of the vault's key, since sites may
// have pinned the public half.
func (g *Gateway) newSigner() *botauth.Signer {
	first := g.store.Key().Generations()[0]
	return botauth.NewSigner(ed25519.NewKeyFromSeed(first.Derive("web bot auth key")), g.cfg.URL)
}

func (g *Gateway) sign(req *http.Request) error {
	signer := g.signer.Load()
	if signer == nil {
		return errLocked
	}
	return signer.Sign(req)
}

// KeyDirectory publishes the key with which the gateway signs its calls.
func (g *Gateway) KeyDirectory(w http.ResponseWriter, r *http.Request) {
	signer := g.signer.Load()
	if signer == nil {
		http.Error(w, errLocked.Error(), http.StatusServiceUnavailable)
		return
	}
	signer.ServeHTTP(w, r)
}

// SigningKey gives the public key of the gateway's Web Bot Auth signatures.
func (g *Gateway) SigningKey(context.Context, Caller, wire.None) (json.RawMessage, error) {
	if signer := g.signer.Load(); signer != nil {
		return signer.JWKS(), nil
	}
	return nil, errLocked
}
