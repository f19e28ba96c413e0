// Package audit defines the audit log: its entries, how they are sealed and
// chained, the signed head, exports and checkpoints, and how all of it is
// verified. docs/reference/audit.md describes the format.
package audit

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"example.com/yett/internal/secret/vault"
)

const (
	keyName           = "yett"
	attestationOrigin = "yett attestation 1\n"
)

var kem = hpke.DHKEM(ecdh.X25519())

// Keys are the log's secrets, all derived from the vault key.
type Keys struct {
	signer  note.Signer
	lineage Lineage
	// successors are the lines that end each signed note.
	successors string

	private hpke.PrivateKey
	public  []byte
	// secret goes into the key of every record written with the vault open.
	secret []byte

	vault      *vault.Key
	generation uint64
}

// NewKeys derives the log's keys.
func NewKeys(k *vault.Key) *Keys {
	keys := recordKeys(k)
	for _, generation := range k.Generations() {
		signing, verifier, err := note.GenerateKey(bytes.NewReader(generation.Derive("audit signing")), keyName)
		check(err)
		if keys.signer != nil {
			keys.successors += nameSuccessor(keys.signer, verifier)
		}
		keys.lineage = append(keys.lineage, verifier)
		keys.signer, err = note.NewSigner(signing)
		check(err)
	}
	return keys
}

// recordKeys derives Keys that open and seal records, and cannot sign.
func recordKeys(k *vault.Key) *Keys {
	private, err := kem.DeriveKeyPair(k.Derive("audit encryption"))
	check(err)
	return &Keys{private: private, public: private.PublicKey().Bytes(), secret: k.Derive("audit record"), vault: k, generation: uint64(k.Generation())}
}

// of returns the record keys of k's or an earlier generation, or nil. The earlier ones
// open nothing once the vault key has been wiped.
func (k *Keys) of(generation uint64) *Keys {
	switch {
	case generation == k.generation:
		return k
	case generation < k.generation:
		return recordKeys(k.vault.Generations()[generation])
	default:
		return nil
	}
}

// check is for calls that fail only on arguments of the wrong size or shape.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Verifier returns the public key that checks heads and attestations. It is the
// same in every generation.
func (k *Keys) Verifier() string { return k.lineage[0] }

func (k *Keys) sign(origin, line string) string {
	signed, err := note.Sign(&note.Note{Text: origin + line + "\n" + k.successors}, k.signer)
	check(err)
	return string(signed)
}

// Attest signs any text with the log's key. The note can never pass for a head.
func Attest(k *vault.Key, text string) (signedNote, verifierKey string) {
	keys := NewKeys(k)
	return keys.sign(attestationOrigin, base64.StdEncoding.EncodeToString([]byte(text))), keys.Verifier()
}

// CheckAttestation returns the text that Attest signed, and the keys up to the one that signed it.
func CheckAttestation(signedNote, verifierKey string) (string, Lineage, error) {
	body, keys, err := openNote(signedNote, verifierKey)
	if err != nil {
		return "", nil, err
	}
	encoded, ok := strings.CutPrefix(body, attestationOrigin)
	text, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return "", nil, errors.New("the signed note is not an attestation")
	}
	return string(text), keys, nil
}
