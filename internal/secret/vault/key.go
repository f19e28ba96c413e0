// Package vault holds the key that seals Yett's state, and the slots in which
// that key is wrapped for those who may open the vault.
package vault

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"
)

const keySize = 32

var errSealed = errors.New("the data was changed, or sealed under another key or for another purpose")

// A Key is the vault's random key, with every generation that came before it.
// Only the newest seals, opens and derives: the others are there so that old
// records stay readable. It is safe for concurrent use.
type Key struct {
	mu sync.RWMutex
	// roots holds keySize bytes for each generation, oldest first.
	roots   []byte
	sealing [keySize]byte
	// older are the earlier generations, once Generations has made them.
	older []*Key
}

// NewKey returns a fresh random key, of generation 0.
func NewKey() *Key { return keyFrom(random(keySize)) }

func random(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

// keyFrom builds the key with the given roots, and takes the slice over.
func keyFrom(roots []byte) *Key {
	k := &Key{roots: roots}
	copy(k.sealing[:], expand(k.newest(), nil, "yett seal"))
	return k
}

func (k *Key) newest() []byte { return k.roots[len(k.roots)-keySize:] }

// Next returns the generation after k. Nothing in k leads to it.
func (k *Key) Next() *Key {
	k.mu.RLock()
	defer k.mu.RUnlock()
	fresh := random(keySize)
	defer clear(fresh)
	return keyFrom(slices.Concat(k.roots, fresh))
}

// Generation counts the times that the vault's key has changed.
func (k *Key) Generation() int { return len(k.roots)/keySize - 1 }

// Generations returns the key as it stood in each generation, oldest first and k
// itself last. Wiping k wipes them all.
func (k *Key) Generations() []*Key {
	k.mu.Lock()
	defer k.mu.Unlock()
	for n := len(k.older); n < k.Generation(); n++ {
		k.older = append(k.older, keyFrom(slices.Clone(k.roots[:(n+1)*keySize])))
	}
	return append(slices.Clone(k.older), k)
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
	return expand(k.newest(), nil, "yett derive "+purpose)
}

// Subkey returns a key for one purpose, from which k cannot be found.
func (k *Key) Subkey(purpose string) *Key { return keyFrom(k.Derive("subkey " + purpose)) }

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
	return slices.Clone(k.roots)
}

// Wipe overwrites the key. It writes random bytes rather than zeros, so that a
// late user opens nothing and never seals under a key that anyone can guess.
func (k *Key) Wipe() {
	k.mu.Lock()
	defer k.mu.Unlock()
	rand.Read(k.roots)
	rand.Read(k.sealing[:])
	for _, older := range k.older {
		older.Wipe()
	}
}

// Format keeps the key out of logs and messages, whatever the verb.
func (*Key) Format(f fmt.State, _ rune) { fmt.Fprint(f, "vault key") }
