package vault

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base32"
	"errors"
	"strings"
	"time"
	"unicode"
)

// ErrWrongProof says that a proof does not open a slot.
var ErrWrongProof = errors.New("that does not open the vault")

// SlotKind names what opens a slot.
type SlotKind string

// The kinds of slot.
const (
	Passphrase SlotKind = "passphrase"
	Passkey    SlotKind = "passkey"
	Age        SlotKind = "age"
	Recovery   SlotKind = "recovery"
)

// A Slot is the vault key, wrapped for one way of opening the vault. All of it
// is public. The Wrap functions leave Name, Holder, Biometric and Created to
// their caller.
type Slot struct {
	Name string   `json:"name"`
	Kind SlotKind `json:"kind"`
	// Holder is the approver who can open the slot.
	Holder    string    `json:"holder,omitempty"`
	Biometric bool      `json:"biometric,omitempty"`
	Created   time.Time `json:"created,omitzero"`
	Recipient string    `json:"recipient,omitempty"`
	// Identity is an age plugin's handle for a key that it keeps elsewhere.
	Identity  string `json:"identity,omitempty"`
	PasskeyID []byte `json:"passkey_id,omitempty"`
	Salt      []byte `json:"salt,omitempty"`
	Wrapped   []byte `json:"wrapped"`
}

// Hint makes the whole slot readable while the vault is locked.
func (s Slot) Hint() any { return s }

// A Proof is what someone offers to open a slot.
type Proof struct {
	// Passphrase is also tried as a recovery key.
	Passphrase string `json:"passphrase,omitempty"`
	PasskeyID  []byte `json:"passkey_id,omitempty"`
	PRF        []byte `json:"prf,omitempty"`
	// Identity is the text of an age identity file or an SSH private key.
	Identity string `json:"identity,omitempty"`
	// Plugin asks for the slot's own plugin identity to be used.
	Plugin bool `json:"plugin,omitempty"`
}

// Fits reports whether p is the sort of proof that could open s. It is cheap.
func (s Slot) Fits(p Proof) bool {
	switch s.Kind {
	case Passphrase:
		return p.Passphrase != ""
	case Passkey:
		return len(p.PRF) > 0 && bytes.Equal(p.PasskeyID, s.PasskeyID)
	case Age:
		return p.Identity != "" || p.Plugin && s.Identity != ""
	case Recovery:
		return parseRecovery(p.Passphrase) != nil
	default:
		return false
	}
}

// Unwrap returns the key in s, or ErrWrongProof. Anyone can wrap a key of their
// own to an age recipient, so the key is the vault's only once the store agrees.
func (s Slot) Unwrap(ctx context.Context, p Proof) (*Key, error) {
	if !s.Fits(p) {
		return nil, ErrWrongProof
	}
	switch s.Kind {
	case Passphrase:
		return s.unwrapPassphrase(ctx, p.Passphrase)
	case Age:
		return s.unwrapAge(ctx, p)
	case Passkey:
		return s.unwrapSecret(p.PRF)
	default:
		return s.unwrapSecret(parseRecovery(p.Passphrase))
	}
}

// WrapPasskey wraps k under prf, the passkey's WebAuthn PRF output for salt.
func WrapPasskey(k *Key, passkeyID, salt, prf []byte) (Slot, error) {
	if len(prf) < keySize || len(passkeyID) == 0 {
		return Slot{}, errors.New("this passkey gave no PRF secret, so it cannot open the vault: use another passkey or another kind of slot")
	}
	return Slot{Kind: Passkey, PasskeyID: passkeyID, Salt: salt}.wrapSecret(k, prf), nil
}

// recoverySize is a recovery key's length in bytes: 32 letters when printed.
const recoverySize = 20

// WrapRecovery wraps k under a new recovery key, which it returns for printing.
func WrapRecovery(k *Key) (Slot, string, error) {
	secret := make([]byte, recoverySize)
	rand.Read(secret)
	var groups []string
	for text := base32.StdEncoding.EncodeToString(secret); text != ""; text = text[4:] {
		groups = append(groups, text[:4])
	}
	return Slot{Kind: Recovery}.wrapSecret(k, secret), strings.Join(groups, "-"), nil
}

// lookalikes are the digits that base32 leaves out, and what they were meant as.
var lookalikes = strings.NewReplacer("0", "O", "1", "I", "8", "B")

// parseRecovery reads a recovery key in any letter case and with any
// separators. It returns nil for text that is no recovery key.
func parseRecovery(typed string) []byte {
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return -1
	}, typed)
	secret, err := base32.StdEncoding.DecodeString(lookalikes.Replace(letters))
	if err != nil || len(secret) != recoverySize {
		return nil
	}
	return secret
}

// wrapping returns the key that a high-entropy secret gives for this slot.
func (s Slot) wrapping(secret []byte) *Key {
	return keyFrom(expand(secret, s.Salt, "yett slot "+string(s.Kind)))
}

func (s Slot) wrapSecret(k *Key, secret []byte) Slot {
	root := k.bytes()
	defer clear(root)
	s.Wrapped = s.wrapping(secret).Seal(string(s.PasskeyID), root)
	return s
}

func (s Slot) unwrapSecret(secret []byte) (*Key, error) {
	root, err := s.wrapping(secret).Open(string(s.PasskeyID), s.Wrapped)
	if err != nil {
		return nil, ErrWrongProof
	}
	return keyFrom(root), nil
}
