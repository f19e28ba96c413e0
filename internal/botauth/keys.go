package botauth

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/go-jose/go-jose/v4"
)

// Keys holds an agent's public keys by their SHA-256 thumbprints (RFC 7638).
type Keys map[string]crypto.PublicKey

// ParseJWKS returns the public signing keys of a JSON Web Key Set. As RFC 7517
// asks, it passes over keys that it does not understand.
func ParseJWKS(data []byte) ([]jose.JSONWebKey, error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(data, &set); err != nil || set.Keys == nil {
		return nil, errors.New(`this is not a JSON Web Key Set: it should look like {"keys": [...]}`)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil || key.Use == "enc" {
			continue
		}
		key = key.Public()
		if r, ok := key.Key.(*rsa.PublicKey); key.Valid() && (!ok || r.N.BitLen() >= 2048 && r.N.BitLen() <= 8192) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// ParseKeys returns the Ed25519 and RSA keys of a JSON Web Key Set.
func ParseKeys(data []byte) (Keys, error) {
	set, err := ParseJWKS(data)
	keys := Keys{}
	for _, key := range set {
		if algorithm(key.Key) != "" {
			keys[thumbprint(key.Key)] = key.Key
		}
	}
	return keys, err
}

// thumbprint takes a key that has an algorithm.
func thumbprint(key crypto.PublicKey) string {
	sum, _ := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256)
	return base64.RawURLEncoding.EncodeToString(sum)
}

// algorithm follows from the key, never from what a request says.
func algorithm(key crypto.PublicKey) string {
	switch key.(type) {
	case ed25519.PublicKey:
		return "ed25519"
	case *rsa.PublicKey:
		return "rsa-pss-sha512"
	}
	return ""
}

func signedBy(key crypto.PublicKey, base, sig []byte) bool {
	switch key := key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, base, sig)
	case *rsa.PublicKey:
		sum := sha512.Sum512(base)
		return rsa.VerifyPSS(key, crypto.SHA512, sum[:], sig, nil) == nil
	}
	return false
}
