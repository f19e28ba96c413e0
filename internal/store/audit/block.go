package audit

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/binary"
)

// MaxEntry is the most bytes that one record may take.
const MaxEntry = 32 << 20

// SegmentSize is how many records make a segment of the log. No block spans two
// segments, and no record refers to one in another.
const SegmentSize = 4096

// SegmentOf returns the number of the segment that holds a record.
func SegmentOf(index uint64) uint64 { return index / SegmentSize }

// Segment returns the records of a segment.
func Segment(number uint64) Range {
	return Range{First: max(1, number*SegmentSize), Last: number*SegmentSize + SegmentSize - 1}
}

// A Block is the records of one commit, as they are stored. Sealed is
//
//	kind (1) | count | generation | number of tags | tags (4 each) |
//	HPKE encapsulated key (32) | counter | AES-256-GCM ciphertext
//
// with numbers as uvarints. The counter is the nonce. The additional data is
// Index and all that precedes the counter. The plain text is each record's
// length and then the record, as an Encoder gives it.
//
// A block of format 1 is one record, in JSON. It has no count, generation or
// tags, and its additional data is Index alone.
type Block struct {
	// Index is that of the block's last record.
	Index  uint64 `json:"index"`
	Chain  Hash   `json:"chain"`
	Sealed []byte `json:"sealed"`
}

const (
	kindLockedV1 byte = 1
	kindOpenV1   byte = 2
	kindLocked   byte = 3
	kindOpen     byte = 4

	tagSize = 4
	encSize = 32

	recordInfo = "yett audit record 1"
	// maxPerKey keeps a key well within what AES-GCM may safely encrypt.
	maxPerKey = 1 << 24
)

// A Tag stands for a request's id in the clear, so that a locked gateway can tell
// a request that is sent again. An id has too many random bits to be found from it.
type Tag [tagSize]byte

// TagOf returns the tag of a request's id.
func TagOf(id string) Tag {
	sum := sha256.Sum256([]byte(id))
	return Tag(sum[:])
}

// A header is the part of a block that needs no key.
type header struct {
	setup
	count, counter uint64
	tags           []byte
	// covered goes into the additional data.
	covered, ciphertext []byte
}

// A setup is all that a block's key depends on.
type setup struct {
	kind       byte
	generation uint64
	enc        [encSize]byte
}

func (s setup) locked() bool { return s.kind == kindLocked || s.kind == kindLockedV1 }

func (s setup) v1() bool { return s.kind == kindLockedV1 || s.kind == kindOpenV1 }

func (b Block) header() (h header, ok bool) {
	in := cursor{rest: b.Sealed}
	h.kind, h.count = in.byte(), 1
	if h.kind == kindLocked || h.kind == kindOpen {
		h.count = in.uvarint()
		h.generation = in.uvarint()
		h.tags = in.bytes(min(in.uvarint(), SegmentSize) * tagSize)
	} else if !h.v1() {
		return h, false
	}
	copy(h.enc[:], in.bytes(encSize))
	if !h.v1() {
		h.covered = b.Sealed[:len(b.Sealed)-len(in.rest)]
	}
	h.counter = in.uvarint()
	h.ciphertext = in.rest
	return h, !in.short && h.count > 0 && h.count <= b.Index-Segment(SegmentOf(b.Index)).First+1
}

// First returns the index of b's first record, or Index if b is too damaged to say.
func (b Block) First() uint64 {
	if h, ok := b.header(); ok {
		return b.Index - h.count + 1
	}
	return b.Index
}

// Tags returns the tags of the requests that b's records create.
func (b Block) Tags() (tags []Tag) {
	h, ok := b.header()
	for ; ok && len(h.tags) > 0; h.tags = h.tags[tagSize:] {
		tags = append(tags, Tag(h.tags))
	}
	return tags
}

// writtenLocked reports whether b says that it was written without the vault key.
func (b Block) writtenLocked() bool { return len(b.Sealed) > 0 && setup{kind: b.Sealed[0]}.locked() }

// A cursor reads fields. Past the end it gives zeros, and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n uint64) (b []byte) {
	if n > uint64(len(c.rest)) {
		c.short = true
		return nil
	}
	b, c.rest = c.rest[:n], c.rest[n:]
	return b
}

func (c *cursor) byte() byte {
	if b := c.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (c *cursor) uvarint() uint64 {
	value, n := binary.Uvarint(c.rest)
	c.short, c.rest = c.short || n <= 0, c.rest[max(n, 0):]
	return value
}

// A Sealer encrypts blocks under one HPKE set-up. It never repeats a nonce,
// whether or not its blocks are stored. It is not safe for concurrent use.
type Sealer struct {
	setup
	aead    cipher.AEAD
	counter uint64
}

// NewLockedSealer returns a Sealer that needs only the public key in h.
func NewLockedSealer(h Head) (*Sealer, error) {
	public, err := kem.NewPublicKey(h.Recipient)
	if err != nil {
		return nil, err
	}
	return newSealer(public, setup{kind: kindLocked, generation: uint64(len(h.Keys) - 1)}, nil)
}

// NewSealer returns a Sealer whose blocks prove that the vault was open.
func (k *Keys) NewSealer() *Sealer {
	s, err := newSealer(k.private.PublicKey(), setup{kind: kindOpen, generation: k.generation}, k.secret)
	check(err)
	return s
}

func newSealer(public hpke.PublicKey, s setup, secret []byte) (*Sealer, error) {
	enc, sender, err := hpke.NewSender(public, hpke.HKDFSHA256(), hpke.ExportOnly(), []byte(recordInfo))
	if err != nil {
		return nil, err
	}
	s.enc = [encSize]byte(enc)
	return &Sealer{setup: s, aead: blockCipher(sender.Export, secret)}, nil
}

func blockCipher(export func(string, int) ([]byte, error), secret []byte) cipher.AEAD {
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

func nonceAndData(counter, index uint64, covered []byte) (nonce, data []byte) {
	b := make([]byte, 20, 20+len(covered))
	binary.BigEndian.PutUint64(b[4:], counter)
	binary.BigEndian.PutUint64(b[12:], index)
	return b[:12], append(b[12:], covered...)
}

// Worn reports whether it is time for a new Sealer.
func (s *Sealer) Worn() bool { return s.counter >= maxPerKey }

// blockBytes is the size at which a block is full, so that an export's lines
// stay within MaxLine.
const blockBytes = 4 << 20

// Seal makes the blocks that follow p. That is one block, unless the records
// reach into another segment or are very large.
func (s *Sealer) Seal(p Position, records []Encoded) (blocks []Block) {
	for len(records) > 0 {
		var plain, tags []byte
		room, count := Segment(SegmentOf(p.Size+1)).Last-p.Size, uint64(0)
		for ; len(records) > 0 && count < room && len(plain) < blockBytes; records = records[1:] {
			r := records[0]
			plain = append(binary.AppendUvarint(plain, uint64(len(r.bytes))), r.bytes...)
			if r.creates != "" {
				tag := TagOf(r.creates)
				tags = append(tags, tag[:]...)
			}
			count++
		}
		b := s.seal(p, count, tags, plain)
		blocks, p = append(blocks, b), b.Position()
	}
	return blocks
}

func (s *Sealer) seal(p Position, count uint64, tags, plain []byte) Block {
	s.counter++
	out := append(make([]byte, 0, 80+len(tags)+len(plain)), s.kind)
	for _, n := range []uint64{count, s.generation, uint64(len(tags) / tagSize)} {
		out = binary.AppendUvarint(out, n)
	}
	out = append(append(out, tags...), s.enc[:]...)
	index := p.Size + count
	nonce, data := nonceAndData(s.counter, index, out)
	out = s.aead.Seal(binary.AppendUvarint(out, s.counter), nonce, plain, data)
	return Block{Index: index, Sealed: out, Chain: link(p.Chain, index, out)}
}
