package gateway

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"net/http"

	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// LoadSigner derives the key with which calls are signed.
func (g *Gateway) LoadSigner() {
	g.signer.Store(botauth.NewSigner(ed25519.NewKeyFromSeed(g.Store.SigningSeed()), g.Config.URL))
}

func (g *Gateway) sign(req *http.Request) error {
	signer := g.signer.Load()
	if signer == nil {
		return state.ErrLocked
	}
	return signer.Sign(req)
}

// KeyDirectory publishes the key with which the gateway signs its calls.
func (g *Gateway) KeyDirectory(w http.ResponseWriter, r *http.Request) {
	signer := g.signer.Load()
	if signer == nil {
		http.Error(w, state.ErrLocked.Error(), http.StatusServiceUnavailable)
		return
	}
	signer.ServeHTTP(w, r)
}

// SigningKey gives the public key of the gateway's Web Bot Auth signatures.
func (g *Gateway) SigningKey(context.Context, state.Caller, wire.None) (json.RawMessage, error) {
	if signer := g.signer.Load(); signer != nil {
		return signer.JWKS(), nil
	}
	return nil, state.ErrLocked
}
