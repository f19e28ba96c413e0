// Package vault holds the key that seals Yett's state, and the slots in which
// that key is wrapped for those who may open the vault.
package vault

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"
)

const keySize = 32

var errSealed = errors.New("the data was changed, or sealed under another key or for another purpose")

// A Key is the vault's random key. It is safe for concurrent use.
type Key struct {
	mu      sync.RWMutex
	root    [keySize]byte
	sealing [keySize]byte
}

// NewKey returns a fresh random key.
func NewKey() *Key {
	var root [keySize]byte
	rand.Read(root[:])
	return keyFrom(root[:])
}

// keyFrom builds the key that secret determines, and clears secret.
func keyFrom(secret []byte) *Key {
	k := new(Key)
	copy(k.root[:], secret)
	clear(secret)
	copy(k.sealing[:], expand(k.root[:], nil, "yett seal"))
	return k
}

func expand(secret, salt []byte, info string) []byte {
	out, err := hkdf.Key(sha256.New, secret, salt, info, keySize)
	if err != nil {
		panic(err) // only for a length that HKDF cannot give
	}
	return out
}

// Derive returns 32 bytes that depend on the key and on purpose alone.
func (k *Key) Derive(purpose string) []byte {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return expand(k.root[:], nil, "yett derive "+purpose)
}

// Seal encrypts plain so that it opens only for the same purpose. The result is
// a random 24-byte nonce followed by XChaCha20-Poly1305 ciphertext.
func (k *Key) Seal(purpose string, plain []byte) []byte {
	const n = chacha20poly1305.NonceSizeX
	nonce := make([]byte, n, n+len(plain)+chacha20poly1305.Overhead)
	rand.Read(nonce)
	return k.aead().Seal(nonce, nonce, plain, []byte(purpose))
}

// Open reverses Seal.
func (k *Key) Open(purpose string, sealed []byte) ([]byte, error) {
	const n = chacha20poly1305.NonceSizeX
	if len(sealed) < n {
		return nil, errSealed
	}
	plain, err := k.aead().Open(nil, sealed[:n], sealed[n:], []byte(purpose))
	if err != nil {
		return nil, errSealed
	}
	return plain, nil
}

func (k *Key) aead() cipher.AEAD {
	k.mu.RLock()
	defer k.mu.RUnlock()
	aead, err := chacha20poly1305.NewX(k.sealing[:])
	if err != nil {
		panic(err) // only for a key of the wrong size
	}
	return aead
}

// Clone returns a copy that outlives a Wipe of k.
func (k *Key) Clone() *Key { return keyFrom(k.bytes()) }

func (k *Key) bytes() []byte {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return append([]byte(nil), k.root[:]...)
}

// Wipe overwrites the key. It writes random bytes rather than zeros, so that a
// late user opens nothing and never seals under a key that anyone can guess.
func (k *Key) Wipe() {
	k.mu.Lock()
	defer k.mu.Unlock()
	rand.Read(k.root[:])
	rand.Read(k.sealing[:])
}

// String keeps the key out of logs and messages.
func (*Key) String() string { return "vault key" }
