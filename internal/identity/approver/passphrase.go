package approver

import (
	"crypto/subtle"
	"runtime/debug"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	minPassphraseChars = 8
	maxPassphraseBytes = 1024

	saltSize = 16
	hashSize = 32
)

// A Verifier recognises one passphrase. It is an Argon2id hash, kept with its
// parameters so that they can be raised without breaking stored ones.
type Verifier struct {
	MemoryKiB uint32 `json:"memory_kib"`
	Passes    uint32 `json:"passes"`
	Lanes     uint8  `json:"lanes"`
	Salt      []byte `json:"salt"`
	Hash      []byte `json:"hash"`
}

// blankVerifier has OWASP's parameters and a fresh salt, but no hash.
func blankVerifier() Verifier {
	return Verifier{MemoryKiB: 19 * 1024, Passes: 2, Lanes: 1, Salt: randomBytes(saltSize)}
}

// NewVerifier returns a Verifier for passphrase as CleanPassphrase leaves it,
// if CheckNewPassphrase accepts it.
func NewVerifier(passphrase string) (Verifier, error) {
	if err := CheckNewPassphrase(passphrase); err != nil {
		return Verifier{}, err
	}
	v := blankVerifier()
	v.Hash = v.derive(CleanPassphrase(passphrase))
	return v, nil
}

// Matches reports whether passphrase, once cleaned, is the one that v was made
// from. The zero Verifier matches nothing and takes as long to say so, so that
// timing does not tell which names exist.
func (v Verifier) Matches(passphrase string) bool {
	if v.Passes == 0 || v.Lanes == 0 {
		v = blankVerifier()
	}
	return subtle.ConstantTimeCompare(v.derive(CleanPassphrase(passphrase)), v.Hash) == 1
}

func (v Verifier) derive(passphrase string) []byte {
	defer debug.FreeOSMemory() // or its 19 MiB would set the size of the heap
	return argon2.IDKey([]byte(passphrase), v.Salt, v.Passes, v.MemoryKiB, v.Lanes, hashSize)
}

// CleanPassphrase makes a passphrase the same whether it was typed, pasted or
// saved in a file. It drops a byte order mark and one final line end, and
// composes accents (NFC). Spaces are part of the passphrase.
func CleanPassphrase(typed string) string {
	text := string(withoutBOM([]byte(typed)))
	if line, ok := strings.CutSuffix(text, "\n"); ok {
		text = strings.TrimSuffix(line, "\r")
	}
	return norm.NFC.String(text)
}

// withoutBOM decodes text as its byte order mark says, if it has one.
func withoutBOM(text []byte) []byte {
	// These decoders replace what they cannot read; they do not fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return decoded
}
