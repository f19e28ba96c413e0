// Package approver holds the people who decide, and the proofs that they give:
// passphrases, passkeys, and the receipts that a passkey leaves. It stores
// nothing, so expiry and single use are its caller's to enforce.
package approver

import (
	"crypto/rand"
	"errors"
	"net/mail"
	"regexp"
	"strings"
)

// An Approver is a person who may sign in and decide on cards.
type Approver struct {
	// ID is random, and is the WebAuthn user handle. A name that is removed and
	// added again gets a new one, and so inherits nothing.
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Email    string    `json:"email,omitempty"`
	Admin    bool      `json:"admin,omitempty"`
	Verifier Verifier  `json:"verifier,omitzero"`
	Passkeys []Passkey `json:"passkeys,omitempty"`
}

const maxEmail = 254

// Names are ASCII, so that no two of them look alike on a card.
var validName = regexp.MustCompile(`^[a-z0-9_][a-z0-9._-]{0,63}$`)

// New returns an approver who has no proof yet. The name and the address, which
// may be empty, are trimmed and lower-cased.
func New(name, email string, admin bool) (Approver, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	email = strings.ToLower(strings.TrimSpace(email))
	if !validName.MatchString(name) {
		return Approver{}, errors.New("that is not a valid name for an approver; use up to 64 of a-z, 0-9, '.', '_' and '-', starting with a letter or digit, as in sre-one")
	}
	if email != "" && !bareAddress(email) {
		return Approver{}, errors.New("that is not a valid email address; give the address alone, as in sre-one@example.com")
	}
	return Approver{ID: rand.Text(), Name: name, Email: email, Admin: admin}, nil
}

func bareAddress(email string) bool {
	if len(email) > maxEmail {
		return false
	}
	parsed, err := mail.ParseAddress(email)
	return err == nil && parsed.Address == email
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
