package oidc

import (
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	fastjson "github.com/segmentio/encoding/json"
)

// algorithms leaves out "none" and the HMACs. Each refuses a key of another type.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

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
	switch {
	case typ == "at+jwt":
	case typ != "" && typ != "jwt" || c.looksLikeIDToken():
		return nil, Invalid("the token is not an access token")
	case !i.Untyped:
		return nil, Invalid("the token's typ is not at+jwt, and this app has not set oauth.untyped")
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.checked[id] = c
	return c, nil
}

// readJWT checks the signature and the issuer, and that there is an expiry. It
// reads no claim before the signature has passed.
func (i *Issuer) readJWT(ctx context.Context, raw string) (c *claims, typ string, err error) {
	token, err := jose.ParseSignedCompact(raw, algorithms)
	if err != nil {
		return nil, "", Invalid("the token is not a JWT signed with a public-key algorithm")
	}
	header := token.Signatures[0].Header
	keys, err := i.keysNamed(ctx, header.KeyID)
	if err != nil {
		return nil, "", err
	}
	payload := verifiedPayload(token, keys)
	switch c = (&claims{payload: payload}); {
	case payload == nil:
		return nil, "", Invalid("the token is not signed by a key of this app's issuer")
	case !i.decode(payload, c) || c.Expires == nil:
		return nil, "", errMalformed
	case c.Issuer != i.Issuer:
		return nil, "", errOtherIssuer
	}
	typ, _ = header.ExtraHeaders[jose.HeaderType].(string)
	return c, strings.TrimPrefix(strings.ToLower(typ), "application/"), nil
}

// verifiedPayload returns nil unless one of keys signed the token.
func verifiedPayload(token *jose.JSONWebSignature, keys []*jose.JSONWebKey) []byte {
	for _, key := range keys {
		if payload, err := token.Verify(key.Key); err == nil {
			return payload
		}
	}
	return nil
}

// decode reads what the issuer says.
func (i *Issuer) decode(data []byte, into any) bool {
	if c, ok := into.(*claims); ok && i.SubjectClaim != "" {
		var all map[string]any
		decodeExactly(data, &all) // if this fails, so does the next
		c.chosenSubject, _ = all[i.SubjectClaim].(string)
	}
	return decodeExactly(data, into)
}

// decodeExactly, unlike encoding/json, minds letter case: a custom claim "Scope" is not "scope".
func decodeExactly(data []byte, into any) bool {
	rest, err := fastjson.Parse(data, into, fastjson.DontMatchCaseInsensitiveStructFields|fastjson.DontCopyString)
	return err == nil && len(rest) == 0
}
