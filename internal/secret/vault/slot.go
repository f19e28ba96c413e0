package vault

import (
	"bytes"
	"context"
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

// A Slot is the vault key, wrapped for one way of opening the vault. The proof
// opens the seed of a key pair, and that opens the vault key, so the key can be
// changed with no proof at hand. The Wrap functions leave Name, Holder, SignIn,
// Biometric and Created to their caller.
type Slot struct {
	Name string   `json:"name"`
	Kind SlotKind `json:"kind"`
	// Holder is the approver who can open the slot.
	Holder string `json:"holder,omitempty"`
	// SignIn marks a passphrase slot whose passphrase also signs its holder in.
	SignIn    bool      `json:"sign_in,omitempty"`
	Biometric bool      `json:"biometric,omitempty"`
	Created   time.Time `json:"created,omitzero"`
	Recipient string    `json:"recipient,omitempty"`
	// Identity is an age plugin's handle for a key that it keeps elsewhere.
	Identity  string `json:"identity,omitempty"`
	PasskeyID []byte `json:"passkey_id,omitempty"`
	Salt      []byte `json:"salt,omitempty"`
	// Wrapped is the seed, under the proof. In a version 1 slot, which has no
	// key pair, it is the vault key itself.
	Wrapped []byte `json:"wrapped"`
	// VaultKey is sealed by HPKE to Public, the key pair's public half.
	VaultKey []byte `json:"vault_key,omitempty"`
	Public   []byte `json:"public,omitempty"`
}

// Hint is what stays readable while the vault is locked: all but Public, with
// which anyone could make the slot open a vault of their own.
func (s Slot) Hint() any {
	s.Public = nil
	return s
}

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
	wrapped, err := s.unwrap(ctx, p)
	if err != nil || s.VaultKey == nil {
		return wrapped, err
	}
	defer wrapped.Wipe()
	return s.openVaultKey(wrapped)
}

func (s Slot) unwrap(ctx context.Context, p Proof) (*Key, error) {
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
	return Slot{Kind: Passkey, PasskeyID: passkeyID, Salt: salt}.wrapSecret(k, prf)
}

// recoverySize is a recovery key's length in bytes: 32 letters when printed.
const recoverySize = 20

// NewRecoveryKey returns a random recovery key, as it is printed.
func NewRecoveryKey() string {
	var groups []string
	for text := base32.StdEncoding.EncodeToString(random(recoverySize)); text != ""; text = text[4:] {
		groups = append(groups, text[:4])
	}
	return strings.Join(groups, "-")
}

// IsRecoveryKey reports whether typed has the form of a recovery key.
func IsRecoveryKey(typed string) bool { return parseRecovery(typed) != nil }

// WrapRecovery wraps k under a recovery key.
func WrapRecovery(k *Key, recoveryKey string) (Slot, error) {
	secret := parseRecovery(recoveryKey)
	if secret == nil {
		return Slot{}, errors.New("that is not a recovery key")
	}
	return Slot{Kind: Recovery}.wrapSecret(k, secret)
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

func (s Slot) wrapSecret(k *Key, secret []byte) (Slot, error) {
	return newSlot(k, func(seed *Key) (Slot, error) {
		s.Wrapped = s.wrapping(secret).Seal(string(s.PasskeyID), seed.newest())
		return s, nil
	})
}

func (s Slot) unwrapSecret(secret []byte) (*Key, error) {
	root, err := s.wrapping(secret).Open(string(s.PasskeyID), s.Wrapped)
	if err != nil {
		return nil, ErrWrongProof
	}
	return keyFrom(root), nil
}
