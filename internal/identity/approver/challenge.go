package approver

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// PurposeApprove is the purpose of a challenge that approves a request. No
// other makes a valid receipt.
const PurposeApprove = "approve"

const nonceSize = 32

// A Challenge is what a passkey is asked to sign. It is stateless, so that any
// node can check the answer. Whoever issues one must keep it from being
// altered, refuse it after Expires, and accept each Nonce only once.
type Challenge struct {
	// Purpose keeps a signature given for one thing from serving another.
	Purpose   string    `json:"purpose"`
	Approver  string    `json:"approver,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
	Digest    string    `json:"digest,omitempty"`
	Nonce     []byte    `json:"nonce"`
	Expires   time.Time `json:"expires"`
}

// NewChallenge returns a challenge with a fresh nonce.
func NewChallenge(purpose, approver, requestID, digest string, expires time.Time) Challenge {
	return Challenge{
		Purpose: purpose, Approver: approver, RequestID: requestID, Digest: digest,
		Nonce: randomBytes(nonceSize), Expires: expires.UTC(),
	}
}

// Bytes is the WebAuthn challenge. Receipts depend on it, so its encoding is a
// stored format: SHA-256 over "yett challenge 1" and then c's fields in order,
// each following its length as 8 big-endian bytes. Expires is written in RFC
// 3339, in UTC, with no trailing zeros in its fraction of a second.
func (c Challenge) Bytes() []byte {
	var buf []byte
	for _, field := range []string{
		"yett challenge 1", c.Purpose, c.Approver, c.RequestID, c.Digest,
		string(c.Nonce), c.Expires.UTC().Format(time.RFC3339Nano),
	} {
		buf = append(binary.BigEndian.AppendUint64(buf, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(buf)
	return sum[:]
}
