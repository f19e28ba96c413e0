// Package audit defines the audit log: its entries, how they are sealed and
// chained, the signed head, exports and checkpoints, and how all of it is
// verified. docs/audit.md describes the format.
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
	signer   note.Signer
	verifier string
	private  hpke.PrivateKey
	public   []byte
	// secret goes into the key of every record written with the vault open.
	secret []byte

	vault      *vault.Key
	generation uint64
}

// NewKeys derives the log's keys.
func NewKeys(k *vault.Key) *Keys {
	signing, verifier, err := note.GenerateKey(bytes.NewReader(k.Derive("audit signing")), keyName)
	check(err)
	signer, err := note.NewSigner(signing)
	check(err)
	private, err := kem.DeriveKeyPair(k.Derive("audit encryption"))
	check(err)
	return &Keys{signer, verifier, private, private.PublicKey().Bytes(), k.Derive("audit record"), k, uint64(k.Generation())}
}

// of returns the keys of k's or an earlier generation, or nil. The earlier ones
// open nothing once the vault key has been wiped.
func (k *Keys) of(generation uint64) *Keys {
	switch {
	case generation == k.generation:
		return k
	case generation < k.generation:
		return NewKeys(k.vault.Generations()[generation])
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

// Verifier returns the public key that checks heads and attestations.
func (k *Keys) Verifier() string { return k.verifier }

func (k *Keys) sign(origin, line string) string {
	signed, err := note.Sign(&note.Note{Text: origin + line + "\n"}, k.signer)
	check(err)
	return string(signed)
}

// openNote returns a note's text once its signature holds.
func openNote(signed, verifierKey string) (string, error) {
	verifier, err := note.NewVerifier(verifierKey)
	if err != nil {
		return "", errors.New("the verifying key is malformed")
	}
	n, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return "", errors.New("the signature is not by the log's key")
	}
	return strings.TrimSuffix(n.Text, "\n"), nil
}

// Attest signs any text with the log's key. The note can never pass for a head.
func Attest(k *vault.Key, text string) (signedNote, verifierKey string) {
	keys := NewKeys(k)
	return keys.sign(attestationOrigin, base64.StdEncoding.EncodeToString([]byte(text))), keys.verifier
}

// CheckAttestation returns the text that Attest signed.
func CheckAttestation(signedNote, verifierKey string) (string, error) {
	body, err := openNote(signedNote, verifierKey)
	if err != nil {
		return "", err
	}
	encoded, ok := strings.CutPrefix(body, attestationOrigin)
	text, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return "", errors.New("the signed note is not an attestation")
	}
	return string(text), nil
}
