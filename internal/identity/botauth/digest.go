package botauth

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/dunglas/httpsfv"
)

var digests = map[string]func([]byte) []byte{
	"sha-256": func(body []byte) []byte { sum := sha256.Sum256(body); return sum[:] },
	"sha-512": func(body []byte) []byte { sum := sha512.Sum512(body); return sum[:] },
}

// checkBody compares a covered Content-Digest (RFC 9530) with the body. The
// signature alone proves only that the header is the agent's.
func (s signature) checkBody(h http.Header, read func() ([]byte, error)) error {
	if !s.covers("content-digest") {
		return nil
	}
	stated, err := dictionary(h["Content-Digest"])
	if err != nil || !slices.ContainsFunc(stated.Names(), func(name string) bool { return digests[name] != nil && s.coversDigest(name) }) {
		return errors.New("the signed Content-Digest has neither sha-256 nor sha-512")
	}
	body, err := read()
	if err != nil {
		return fmt.Errorf("the signed Content-Digest cannot be checked: %w", err)
	}
	for name, digest := range digests {
		if member, ok := stated.Get(name); ok {
			item, _ := member.(httpsfv.Item)
			if sum, _ := item.Value.([]byte); !bytes.Equal(sum, digest(body)) {
				return errors.New("the body does not match the signed Content-Digest")
			}
		}
	}
	return nil
}

// coversDigest reports whether the signature covers the whole field, or this member.
func (s signature) coversDigest(name string) bool {
	return slices.ContainsFunc(s.input.Items, func(item httpsfv.Item) bool {
		key := param[string](item.Params, "key")
		return item.Value == "content-digest" && (key == "" || key == name)
	})
}
