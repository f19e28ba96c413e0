package credential

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// An AWSSignature is what a request's own AWS signature says of itself. The zero
// value stands for a request that has none.
type AWSSignature struct {
	KeyID string
	// Region and Service are empty where the signature's version has no such part.
	Region, Service string
}

// awsAuthorization captures the credential of a signature of version 4 or 4a, or
// the key id of version 2.
var awsAuthorization = regexp.MustCompile(`^AWS4-\S+ +(?:.*, *)?Credential=([^\s,]+)|^AWS ([^\s:]+):`)

// ReadAWSSignature finds the signature in a request's headers, or in the query of
// a presigned URL.
func ReadAWSSignature(header http.Header, target string) AWSSignature {
	var scope string
	if m := awsAuthorization.FindStringSubmatch(header.Get("Authorization")); m != nil {
		scope = m[1] + m[2]
	} else if _, rawQuery, ok := strings.Cut(target, "?"); ok {
		query, _ := url.ParseQuery(rawQuery) // What parses is enough.
		scope = cmp.Or(query.Get("X-Amz-Credential"), query.Get("AWSAccessKeyId"))
	}
	// A scope is KEY/DATE/REGION/SERVICE/aws4_request. Version 4a leaves out the region.
	parts := strings.Split(scope, "/")
	signature := AWSSignature{KeyID: parts[0]}
	switch len(parts) {
	case 4:
		signature.Service = parts[2]
	case 5:
		signature.Region, signature.Service = parts[2], parts[3]
	}
	return signature
}

var placeholderKeyID = regexp.MustCompile(`(?i)yett_?placeholder`)

// Foreign reports whether s was made with a key that is neither a placeholder nor
// the one whose AWSKeyHash is given. Signing such a request anew would change who
// is asking.
func (s AWSSignature) Foreign(heldKeyHash string) bool {
	return s.KeyID != "" && !placeholderKeyID.MatchString(s.KeyID) && AWSKeyHash(s.KeyID) != heldKeyHash
}

// AWSKeyHash lets a front door recognise an access key id without being told it.
func AWSKeyHash(keyID string) string {
	sum := sha256.Sum256([]byte(keyID))
	return hex.EncodeToString(sum[:8])
}
