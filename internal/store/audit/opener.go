package audit

import (
	"crypto/cipher"
	"crypto/hpke"
	"encoding/json"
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

// CountsUnsigned reports whether e is a refusal, which a locked gateway may write.
func (e Event) CountsUnsigned() bool {
	return e == RequestCreated || e == RequestDenied ||
		strings.HasPrefix(string(e), "refusals.") || strings.HasPrefix(string(e), "unlock.")
}

// maxSetups bounds how many set-ups an Opener remembers.
const maxSetups = 64

// An Opener reads records. One that does not open, or may not be believed, comes
// back as a stand-in. It is not safe for concurrent use.
type Opener struct {
	keys    *Keys
	fetch   func(index uint64) Block
	ciphers map[setup]cipher.AEAD
	// recent are the blocks last opened, and referents those of one segment.
	recent    [4]openBlock
	next      int
	segment   uint64
	referents map[uint64]*referent
}

// An openBlock has no records if it did not open.
type openBlock struct {
	Range
	setup
	records [][]byte
}

// NewOpener returns an Opener. fetch gives the first block at or after a record's
// index, or a zero Block. It may be nil if every block is opened, in order.
func (k *Keys) NewOpener(fetch func(index uint64) Block) *Opener {
	return &Opener{keys: k, fetch: fetch, ciphers: map[setup]cipher.AEAD{}, referents: map[uint64]*referent{}}
}

// Open passes each of b's records to each, in order.
func (o *Opener) Open(b Block, each func(Entry)) {
	opened := o.decrypt(b)
	for i := range opened.Last - opened.First + 1 {
		each(o.entry(opened, opened.First+i))
	}
}

// At returns one record.
func (o *Opener) At(index uint64) Entry { return o.entry(o.blockAt(index), index) }

// Reach returns the oldest record that b holds or refers to.
func (o *Opener) Reach(b Block) uint64 {
	opened := o.decrypt(b)
	oldest := opened.First
	for i, record := range opened.records {
		if s, err := parseStored(record); err == nil && !opened.v1() && !opened.locked() {
			oldest = min(oldest, opened.First+uint64(i)-max(s.like, s.of, s.headers))
		}
	}
	return oldest
}

func (o *Opener) blockAt(index uint64) openBlock {
	for _, b := range o.recent {
		if b.Has(index) {
			return b
		}
	}
	if o.fetch == nil {
		return openBlock{}
	}
	return o.decrypt(o.fetch(index))
}

func (o *Opener) entry(b openBlock, index uint64) Entry {
	e, err := o.decode(b, index)
	switch {
	case err != nil && b.generation > o.keys.generation:
		return Entry{Index: index, Event: Unreadable, Detail: fmt.Sprintf("Record %d says that it is sealed under a later key of the vault than this one.", index)}
	case err != nil:
		return Entry{Index: index, Event: Unreadable, Detail: fmt.Sprintf("Record %d, or one that it refers to, is damaged and cannot be read.", index)}
	case e.Unsigned && !e.Event.CountsUnsigned():
		return Entry{
			Index: index, Unsigned: true, Time: e.Time, Event: Untrusted,
			Detail: "This record was written without the vault key and is not a refusal, so it does not count.",
		}
	}
	return e
}

func (o *Opener) decode(b openBlock, index uint64) (e Entry, err error) {
	if !b.Has(index) || b.records == nil {
		return e, errMalformed
	}
	record := b.records[index-b.First]
	s := stored{}
	if b.v1() {
		err = json.Unmarshal(record, &e)
	} else if s, err = parseStored(record); err == nil {
		if segment := SegmentOf(index); segment != o.segment {
			clear(o.referents)
			o.segment = segment
		}
		e, err = s.decode(func(distance uint64) (*referent, error) {
			// Or anyone could have a signed record's fields shown as their own.
			if b.locked() || distance > index-Segment(o.segment).First {
				return nil, errMalformed
			}
			return o.referent(index - distance)
		})
	}
	e.Index, e.Unsigned = index, b.locked()
	if err == nil && !b.v1() && !b.locked() && e.RequestID != "" && (s.like == 0 || e.Event == RequestCreated) {
		o.referents[index] = referentOf(e)
	}
	return e, err
}

func (o *Opener) referent(index uint64) (*referent, error) {
	if o.referents[index] == nil {
		if _, err := o.decode(o.blockAt(index), index); err != nil {
			return nil, err
		}
	}
	if r := o.referents[index]; r != nil {
		return r, nil
	}
	return nil, errMalformed
}

func (o *Opener) decrypt(b Block) openBlock {
	opened := openBlock{Range: Range{b.First(), b.Index}}
	h, ok := b.header()
	if !ok {
		return opened
	}
	opened.generation = h.generation
	aead, err := o.cipher(h.setup)
	if err != nil {
		return opened
	}
	nonce, data := nonceAndData(h.counter, b.Index, h.covered)
	plain, err := aead.Open(nil, nonce, h.ciphertext, data)
	if err != nil {
		return opened
	}
	if opened.setup = h.setup; h.v1() {
		opened.records = [][]byte{plain}
		return opened
	}
	in := cursor{rest: plain}
	opened.records = make([][]byte, h.count)
	for i := range opened.records {
		opened.records[i] = in.bytes(in.uvarint())
	}
	o.recent[o.next], o.next = opened, (o.next+1)%len(o.recent)
	return opened
}

func (o *Opener) cipher(s setup) (cipher.AEAD, error) {
	if aead, ok := o.ciphers[s]; ok {
		return aead, nil
	}
	keys := o.keys.of(s.generation)
	if keys == nil {
		return nil, errMalformed
	}
	var secret []byte
	if !s.locked() {
		secret = keys.secret
	}
	recipient, err := hpke.NewRecipient(s.enc[:], keys.private, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(recordInfo))
	if err != nil {
		return nil, err
	}
	if len(o.ciphers) == maxSetups {
		clear(o.ciphers)
	}
	o.ciphers[s] = blockCipher(recipient.Export, secret)
	return o.ciphers[s], nil
}

// Forget drops the records that o remembers, so that it can read a log in which
// they may have changed. It keeps the set-ups, which are slow to make.
func (o *Opener) Forget() {
	clear(o.recent[:])
	clear(o.referents)
}
