package httpcall

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/action"
)

// presigned lists the sets of query parameters that mark a URL as expiring.
var presigned = [][]string{
	{"x-amz-signature"},
	{"x-goog-signature"},
	{"sig", "se"},                // Azure
	{"signature", "expires"},     // CloudFront, and the older forms of S3 and Google
	{"signature", "key-pair-id"}, // CloudFront, with the expiry in a policy
}

// ShortLived reports whether a's URL carries a value that will expire.
func ShortLived(a action.Action) bool {
	_, query, ok := strings.Cut(a.Target, "?")
	if !ok || a.Channel != action.HTTP {
		return false
	}
	params, _ := url.ParseQuery(query) // what parses is enough
	has := map[string]bool{}
	for name, list := range params {
		has[strings.ToLower(name)] = true
		if slices.ContainsFunc(list, expiringJWT) {
			return true
		}
	}
	return slices.ContainsFunc(presigned, func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !has[name] })
	})
}

func expiringJWT(value string) bool {
	parts := strings.Split(value, ".")
	if len(parts) != 3 {
		return false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	var claims struct{ Exp json.RawMessage }
	return err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp != nil
}
