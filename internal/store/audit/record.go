package audit

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// The events that the log itself gives rise to.
const (
	// VaultUnsigned names a stretch that a locked node wrote.
	VaultUnsigned Event = "vault.unsigned"
	// Damaged and Adopted record that damage was found, and accepted.
	Damaged Event = "audit.damaged"
	Adopted Event = "audit.adopted"
	// Untrusted stands for a record that anyone could have written and that is no
	// refusal; Unreadable stands for one that does not open.
	Untrusted  Event = "audit.untrusted"
	Unreadable Event = "audit.unreadable"
)

// MaxEntry is the most bytes of JSON that one entry may take.
const MaxEntry = 32 << 20

// A sealed record is
//
//	kind (1) | HPKE encapsulated key (32) | counter (uvarint) | AES-256-GCM ciphertext
//
// with the counter as nonce and the record's index as additional data.
const (
	kindLocked byte = 1
	kindOpen   byte = 2
	prefixSize      = 1 + 32

	recordInfo = "yett audit record 1"
	// maxPerKey keeps a key well within what AES-GCM may safely encrypt.
	maxPerKey = 1 << 24
	// maxOpeners bounds how many set-ups an Opener remembers.
	maxOpeners = 64
)

// A Record is an entry as it is stored.
type Record struct {
	Index  uint64 `json:"index"`
	Chain  Hash   `json:"chain"`
	Sealed []byte `json:"sealed"`
}

// A Sealer encrypts records under one HPKE set-up. It never repeats a nonce,
// whether or not its records are stored. It is not safe for concurrent use.
type Sealer struct {
	prefix  []byte
	aead    cipher.AEAD
	counter uint64
}

// NewLockedSealer returns a Sealer that needs only the public key in a Head.
func NewLockedSealer(recipient []byte) (*Sealer, error) {
	public, err := kem.NewPublicKey(recipient)
	if err != nil {
		return nil, err
	}
	return newSealer(public, kindLocked, nil)
}

// NewSealer returns a Sealer whose records prove that the vault was open.
func (k *Keys) NewSealer() *Sealer {
	s, err := newSealer(k.private.PublicKey(), kindOpen, k.secret)
	check(err)
	return s
}

func newSealer(public hpke.PublicKey, kind byte, secret []byte) (*Sealer, error) {
	enc, sender, err := hpke.NewSender(public, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(recordInfo))
	if err != nil {
		return nil, err
	}
	return &Sealer{prefix: append([]byte{kind}, enc...), aead: recordCipher(sender.Export, secret)}, nil
}

func recordCipher(export func(string, int) ([]byte, error), secret []byte) cipher.AEAD {
	shared, err := export(recordInfo, 32)
	check(err)
	key, err := hkdf.Key(sha256.New, shared, secret, recordInfo, 32)
	check(err)
	block, err := aes.NewCipher(key)
	check(err)
	aead, err := cipher.NewGCM(block)
	check(err)
	return aead
}

func nonceAndData(counter, index uint64) (nonce, data []byte) {
	b := make([]byte, 20)
	binary.BigEndian.PutUint64(b[4:], counter)
	binary.BigEndian.PutUint64(b[12:], index)
	return b[:12], b[12:]
}

// Worn reports whether it is time for a new Sealer.
func (s *Sealer) Worn() bool { return s.counter >= maxPerKey }

// Seal makes the record that follows p, from an entry's JSON.
func (s *Sealer) Seal(p Position, plain []byte) Record {
	s.counter++
	out := make([]byte, 0, prefixSize+binary.MaxVarintLen64+len(plain)+s.aead.Overhead())
	out = binary.AppendUvarint(append(out, s.prefix...), s.counter)
	nonce, data := nonceAndData(s.counter, p.Size+1)
	out = s.aead.Seal(out, nonce, plain, data)
	return Record{Index: p.Size + 1, Sealed: out, Chain: link(p.Chain, p.Size+1, out)}
}

// An Opener decrypts records in any order. It is not safe for concurrent use.
type Opener struct {
	keys    *Keys
	ciphers map[[prefixSize]byte]cipher.AEAD
	plain   []byte
	wanted  [][]byte
}

// NewOpener returns an Opener that passes over every entry whose JSON lacks one
// of the given texts, in any letter case.
func (k *Keys) NewOpener(contains ...string) *Opener {
	o := &Opener{keys: k, ciphers: map[[prefixSize]byte]cipher.AEAD{}}
	for _, text := range contains {
		quoted, err := json.Marshal(text)
		check(err)
		// JSON spells some characters as escapes; the text may be meant either way.
		o.wanted = append(o.wanted, bytes.ToLower([]byte(text)), bytes.ToLower(quoted[1:len(quoted)-1]))
	}
	return o
}

// Open returns r's entry, and whether it has the wanted texts. A record that
// does not open, or may not be believed, is returned as a stand-in.
func (o *Opener) Open(r Record) (Entry, bool) {
	var e Entry
	err := o.decrypt(r)
	if err == nil && !o.matches() {
		return e, false
	}
	if err != nil || json.Unmarshal(o.plain, &e) != nil {
		return Entry{Index: r.Index, Event: Unreadable, Detail: fmt.Sprintf("Record %d is damaged and cannot be read.", r.Index)}, len(o.wanted) == 0
	}
	e.Index, e.Unsigned = r.Index, r.Sealed[0] == kindLocked
	if e.Unsigned && !e.Event.CountsUnsigned() {
		e = Entry{
			Index: r.Index, Unsigned: true, Time: e.Time, Event: Untrusted,
			Detail: "This record was written without the vault key and is not a refusal, so it does not count.",
		}
	}
	return e, true
}

// CountsUnsigned reports whether e is a refusal, which a locked gateway may write.
func (e Event) CountsUnsigned() bool {
	return e == RequestCreated || e == RequestDenied ||
		strings.HasPrefix(string(e), "refusals.") || strings.HasPrefix(string(e), "unlock.")
}

func (o *Opener) matches() bool {
	if len(o.wanted) == 0 {
		return true
	}
	folded := bytes.ToLower(o.plain)
	for i := 0; i < len(o.wanted); i += 2 {
		if !bytes.Contains(folded, o.wanted[i]) && !bytes.Contains(folded, o.wanted[i+1]) {
			return false
		}
	}
	return true
}

var errMalformed = errors.New("malformed record")

func (o *Opener) decrypt(r Record) error {
	if len(r.Sealed) < prefixSize {
		return errMalformed
	}
	counter, n := binary.Uvarint(r.Sealed[prefixSize:])
	if n <= 0 {
		return errMalformed
	}
	aead, err := o.cipher([prefixSize]byte(r.Sealed))
	if err != nil {
		return err
	}
	nonce, data := nonceAndData(counter, r.Index)
	o.plain, err = aead.Open(o.plain[:0], nonce, r.Sealed[prefixSize+n:], data)
	return err
}

func (o *Opener) cipher(prefix [prefixSize]byte) (cipher.AEAD, error) {
	if aead, ok := o.ciphers[prefix]; ok {
		return aead, nil
	}
	var secret []byte
	if prefix[0] == kindOpen {
		secret = o.keys.secret
	} else if prefix[0] != kindLocked {
		return nil, errMalformed
	}
	recipient, err := hpke.NewRecipient(bytes.Clone(prefix[1:]), o.keys.private, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(recordInfo))
	if err != nil {
		return nil, err
	}
	if len(o.ciphers) == maxOpeners {
		clear(o.ciphers)
	}
	o.ciphers[prefix] = recordCipher(recipient.Export, secret)
	return o.ciphers[prefix], nil
}
