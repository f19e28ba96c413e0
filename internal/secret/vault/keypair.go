package vault

import (
	"crypto/ecdh"
	"crypto/hpke"
	"fmt"
)

const keyPairInfo = "yett slot 2"

var kem = hpke.DHKEM(ecdh.X25519())

func keyPair(seed *Key) hpke.PrivateKey {
	private, err := kem.DeriveKeyPair(seed.Derive("slot key pair"))
	if err != nil {
		panic(err) // X25519 takes any seed
	}
	return private
}

// newSlot gives k to a fresh key pair, whose seed protect puts behind a proof.
func newSlot(k *Key, protect func(seed *Key) (Slot, error)) (Slot, error) {
	seed := NewKey()
	defer seed.Wipe()
	s, err := protect(seed)
	if err != nil {
		return Slot{}, err
	}
	s.Public = keyPair(seed).PublicKey().Bytes()
	return s.Rewrap(k)
}

// CanRewrap reports whether s can take a new key with its holder absent. A
// version 1 slot cannot until it is converted, and nor can a slot's hint.
func (s Slot) CanRewrap() bool { return len(s.Public) > 0 }

// Rewrap returns s holding k in place of the key that it had.
func (s Slot) Rewrap(k *Key) (Slot, error) {
	public, err := kem.NewPublicKey(s.Public)
	if err != nil {
		return Slot{}, fmt.Errorf("the slot %q has no key pair: %w", s.Name, err)
	}
	roots := k.bytes()
	defer clear(roots)
	s.VaultKey, err = hpke.Seal(public, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), []byte(keyPairInfo), roots)
	return s, err
}

func (s Slot) openVaultKey(seed *Key) (*Key, error) {
	roots, err := hpke.Open(keyPair(seed), hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), []byte(keyPairInfo), s.VaultKey)
	if err != nil || len(roots) == 0 || len(roots)%keySize != 0 {
		return nil, fmt.Errorf("the slot %q is damaged", s.Name)
	}
	return keyFrom(roots), nil
}

// Convert returns s with a key pair, holding k. It takes the proof that has just
// opened s, except for an age slot, which needs none.
func (s Slot) Convert(k *Key, p Proof, workFactor int) (Slot, error) {
	var fresh Slot
	var err error
	switch s.Kind {
	case Passphrase:
		fresh, err = WrapPassphrase(k, p.Passphrase, workFactor)
	case Recovery:
		fresh, err = WrapRecovery(k, p.Passphrase)
	case Passkey:
		fresh, err = WrapPasskey(k, s.PasskeyID, s.Salt, p.PRF)
	default:
		fresh, err = WrapAge(k, s.Recipient, "")
	}
	s.Wrapped, s.Public, s.VaultKey = fresh.Wrapped, fresh.Public, fresh.VaultKey
	return s, err
}
