package oauth

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	fastjson "github.com/segmentio/encoding/json"
)

// algorithms leaves out "none" and the HMACs. Each refuses a key of another type.
var algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// Agents send one token many times, so a checked one is remembered briefly.
const (
	maxChecked = 4096
	checkedFor = time.Minute
)

// readAccessJWT leaves the audience and the times for its caller to check.
func (i *Issuer) readAccessJWT(ctx context.Context, raw string) (*claims, error) {
	id := sha256.Sum256([]byte(raw))
	i.mu.Lock()
	if len(i.checked) >= maxChecked || time.Since(i.checkedSince) > checkedFor {
		i.checked, i.checkedSince = map[[32]byte]*claims{}, time.Now()
	}
	c := i.checked[id]
	i.mu.Unlock()
	if c != nil {
		return c, nil
	}
	c, typ, err := i.readJWT(ctx, raw)
	if err != nil {
		return nil, err
	}
	if typ != "at+jwt" && (!i.Untyped || typ != "" && typ != "jwt" || c.looksLikeIDToken()) {
		return nil, Invalid("the token is not an access token of the type at+jwt")
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.checked[id] = c
	return c, nil
}

// readJWT checks the signature and the issuer, and that there is an expiry. It
// splits the token itself because go-jose's parser costs almost as much as an
// RSA check, and it reads no claim before the signature has passed.
func (i *Issuer) readJWT(ctx context.Context, raw string) (c *claims, typ string, err error) {
	parts := strings.SplitN(raw, ".", 3)
	header := i.readHeader(parts[0])
	if len(parts) != 3 || header == nil {
		return nil, "", Invalid("the token is not a JWT signed with a public-key algorithm")
	}
	signature, err := base64.RawURLEncoding.DecodeString(parts[2])
	if err != nil {
		return nil, "", errMalformed
	}
	keys, err := i.keysNamed(ctx, header.Kid)
	if err != nil {
		return nil, "", err
	}
	signed := slices.ContainsFunc(keys, func(key *jose.JSONWebKey) bool {
		return jwt.GetSigningMethod(header.Alg).Verify(raw[:len(parts[0])+1+len(parts[1])], signature, key.Key) == nil
	})
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	switch c = new(claims); {
	case !signed:
		return nil, "", Invalid("the token is not signed by a key of this app's issuer")
	case err != nil || !decode(payload, c) || c.Expires == nil:
		return nil, "", errMalformed
	case c.Issuer != i.Issuer:
		return nil, "", errOtherIssuer
	}
	return c, strings.TrimPrefix(strings.ToLower(header.Typ), "application/"), nil
}

type jwtHeader struct {
	Alg  string   `json:"alg"`
	Kid  string   `json:"kid"`
	Typ  string   `json:"typ"`
	Crit []string `json:"crit"`
	text string
}

// readHeader returns nil for one that is not acceptable. It keeps the last,
// since an issuer's tokens nearly all have the same.
func (i *Issuer) readHeader(text string) *jwtHeader {
	if last := i.lastHeader.Load(); last != nil && last.text == text {
		return last
	}
	h := &jwtHeader{text: strings.Clone(text)}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, h) != nil || !slices.Contains(algorithms, h.Alg) || h.Crit != nil {
		return nil
	}
	i.lastHeader.Store(h)
	return h
}

// decode reads what the issuer says. Unlike encoding/json, it minds letter case: a
// custom claim "Scope" is not "scope".
func decode(data []byte, into any) bool {
	rest, err := fastjson.Parse(data, into, fastjson.DontMatchCaseInsensitiveStructFields|fastjson.DontCopyString)
	return err == nil && len(rest) == 0
}
