package botauth

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Keys holds an agent's keys by their SHA-256 thumbprints (RFC 7638), and by the
// ids that their set gives them.
type Keys map[string]Key

// A Key is a public key, and the time in which it counts. A zero time is no limit.
type Key struct {
	Public             crypto.PublicKey
	NotBefore, Expires time.Time
}

func (k Key) validAt(now time.Time) bool {
	return !now.Add(ClockSkew).Before(k.NotBefore) && (k.Expires.IsZero() || now.Before(k.Expires))
}

// ParseJWKS returns the public signing keys of a JSON Web Key Set. As RFC 7517
// asks, it passes over keys that it does not understand.
func ParseJWKS(data []byte) (keys []jose.JSONWebKey, err error) {
	members, err := splitJWKS(data)
	for _, raw := range members {
		if key, ok := signingKey(raw); ok {
			keys = append(keys, key)
		}
	}
	return keys, err
}

func splitJWKS(data []byte) ([]json.RawMessage, error) {
	var set struct{ Keys []json.RawMessage }
	err := json.Unmarshal(data, &set)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d of the key set is not valid JSON: look for a stray comma, a comment or a cut", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	if err != nil || set.Keys == nil {
		return nil, errors.New(`this is not a JSON Web Key Set: it should look like {"keys": [...]}`)
	}
	return set.Keys, nil
}

func signingKey(raw []byte) (key jose.JSONWebKey, ok bool) {
	if key.UnmarshalJSON(raw) != nil || key.Use == "enc" {
		return key, false
	}
	key = key.Public()
	r, isRSA := key.Key.(*rsa.PublicKey)
	return key, key.Valid() && (!isRSA || r.N.BitLen() >= 2048 && r.N.BitLen() <= 8192)
}

// ParseKeyFile is ParseKeys for a set that a person saved, in which a damaged key
// is a mistake to point out.
func ParseKeyFile(data []byte) (Keys, error) {
	members, _ := splitJWKS(data)
	for i, raw := range members {
		var kind struct{ Kty, Crv, Use string }
		_ = json.Unmarshal(raw, &kind) // what is no key at all has no kind
		if _, ok := signingKey(raw); !ok && kind.Use != "enc" && (kind.Kty == "RSA" || kind.Crv == "Ed25519") {
			return nil, fmt.Errorf("key %d of the set is damaged, or is RSA outside 2048 to 8192 bits: copy it again, or remove it", i+1)
		}
	}
	keys, err := ParseKeys(data)
	if err == nil && len(keys) == 0 {
		err = errors.New("the set has no Ed25519 or RSA signing key")
	}
	return keys, err
}

// ParseKeys returns the Ed25519 and RSA keys of a JSON Web Key Set.
func ParseKeys(data []byte) (Keys, error) {
	members, err := splitJWKS(data)
	keys := Keys{}
	for _, raw := range members {
		var validity struct{ Nbf, Exp float64 }
		jwk, ok := signingKey(raw)
		if !ok || algorithm(jwk.Key) == "" || json.Unmarshal(raw, &validity) != nil {
			continue
		}
		key := Key{jwk.Key, keyTime(validity.Nbf), keyTime(validity.Exp)}
		keys[thumbprint(jwk.Key)] = key
		if _, taken := keys[jwk.KeyID]; !taken && jwk.KeyID != "" {
			keys[jwk.KeyID] = key
		}
	}
	return keys, err
}

// keyTime reads seconds since 1970, or the milliseconds that some directories give.
func keyTime(n float64) time.Time {
	switch {
	case n == 0:
		return time.Time{}
	case n > 1e12:
		return time.UnixMilli(int64(n))
	}
	return time.Unix(int64(n), 0)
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
