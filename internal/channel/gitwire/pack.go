package gitwire

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"example.com/yett/internal/action"
)

const packSignature = "PACK"

// Past any of these limits the rest of a pack is not read.
const (
	maxCommit   = 1 << 20  // bytes in one commit
	maxHistory  = 32 << 20 // bytes of commits held
	maxInflated = 1 << 30  // bytes of all objects
	maxObjects  = 2_000_000
	maxSteps    = 2_000_000 // parents followed, over all refs
)

// The types of object in a pack.
const (
	commitObject = 1
	tagObject    = 4
	offsetDelta  = 6
	refDelta     = 7
)

var errUnreadable = errors.New("the pack is damaged or past a limit")

// A history is the commits of one pack. Their ids are computed here, so a pack
// cannot claim parents for a commit that it does not have.
type history struct {
	parents map[string][]string
	steps   int
}

func (h *history) leads(from, to string) bool {
	seen := map[string]bool{from: true}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, parent := range h.parents[queue[0]] {
			if h.steps++; parent == to || h.steps > maxSteps {
				return parent == to
			}
			if !seen[parent] {
				seen[parent], queue = true, append(queue, parent)
			}
		}
	}
	return false
}

type packReader struct {
	history
	in       countingReader
	newHash  func() hash.Hash
	inflater io.ReadCloser
	// Commits are kept as the bases of deltas.
	byOffset map[int64][]byte
	byID     map[string][]byte
	// waiting holds deltas whose base, named by id, has not come yet.
	waiting        map[string][]delta
	held, inflated int64
}

type delta struct {
	offset int64
	data   []byte
}

// readHistory reads commits until it has those that refs need, or can go no further.
func readHistory(r *bufio.Reader, newHash func() hash.Hash, refs []action.RefUpdate) *history {
	p := &packReader{
		history: history{parents: map[string][]string{}}, in: countingReader{r: r}, newHash: newHash,
		byOffset: map[int64][]byte{}, byID: map[string][]byte{}, waiting: map[string][]delta{},
	}
	var header struct{ Signature, Version, Objects uint32 }
	if binary.Read(&p.in, binary.BigEndian, &header) != nil || header.Version != 2 && header.Version != 3 {
		return &p.history
	}
	// git writes commits first, so a fast-forward is known at the first tree.
	for left, asked := min(header.Objects, maxObjects), false; left > 0; left-- {
		kind, err := p.object()
		if err != nil {
			break
		}
		if kind != commitObject && kind < tagObject && !asked {
			if asked = true; p.provesAll(refs) {
				break
			}
		}
	}
	p.steps = 0
	return &p.history
}

func (h *history) provesAll(refs []action.RefUpdate) bool {
	for _, ref := range refs {
		if ref.PossiblyForced && !h.leads(ref.New, ref.Old) {
			return false
		}
	}
	return true
}

// object reads the next object, and keeps it if it is or may become a commit.
func (p *packReader) object() (kind byte, err error) {
	offset := p.in.n
	kind, size, err := p.objectHeader()
	if err != nil {
		return 0, err
	}
	var base []byte
	var baseID string
	switch kind {
	case offsetDelta:
		distance, err := p.distance()
		if err != nil {
			return 0, err
		}
		base = p.byOffset[offset-distance]
	case refDelta:
		id := make([]byte, p.newHash().Size())
		if _, err := io.ReadFull(&p.in, id); err != nil {
			return 0, err
		}
		baseID = hex.EncodeToString(id)
		base = p.byID[baseID]
	}
	// Most deltas without a base are of files that the server already has, so
	// they may fill only part of the room.
	waits := kind == refDelta && base == nil && p.held+size < maxHistory/4
	if size > maxCommit || kind != commitObject && base == nil && !waits {
		return kind, p.inflate(io.Discard, size)
	}
	var content bytes.Buffer
	if err := p.inflate(&content, size); err != nil {
		return 0, err
	}
	switch {
	case waits:
		p.waiting[baseID] = append(p.waiting[baseID], delta{offset, bytes.Clone(content.Bytes())})
		return kind, p.hold(content.Len())
	case base != nil:
		return kind, p.keep(offset, applyDelta(base, content.Bytes()))
	default:
		return kind, p.keep(offset, bytes.Clone(content.Bytes()))
	}
}

func (p *packReader) objectHeader() (kind byte, size int64, err error) {
	first, err := p.in.ReadByte()
	if err != nil {
		return 0, 0, err
	}
	var high uint64
	if first&0x80 != 0 {
		if high, err = binary.ReadUvarint(&p.in); err != nil || high > maxInflated {
			return 0, 0, errUnreadable
		}
	}
	return first >> 4 & 7, int64(high<<4) | int64(first&0x0f), nil
}

// distance reads how far before a delta its base lies.
func (p *packReader) distance() (int64, error) {
	for n := int64(-1); n < 1<<48; {
		b, err := p.in.ReadByte()
		if n = (n+1)<<7 | int64(b&0x7f); err != nil || b&0x80 == 0 {
			return n, err
		}
	}
	return 0, errUnreadable
}

func (p *packReader) inflate(to io.Writer, size int64) (err error) {
	if p.inflated += size; p.inflated > maxInflated {
		return errUnreadable
	}
	if p.inflater == nil {
		p.inflater, err = zlib.NewReader(&p.in)
	} else {
		err = p.inflater.(zlib.Resetter).Reset(&p.in, nil)
	}
	if err != nil {
		return err
	}
	if n, err := io.Copy(to, io.LimitReader(p.inflater, size+1)); err != nil || n != size {
		return errUnreadable
	}
	return nil
}

func (p *packReader) hold(size int) error {
	const overhead = 256 // map entries and ids
	if p.held += int64(size) + overhead; p.held > maxHistory {
		return errUnreadable
	}
	return nil
}

// keep records a commit, and then those that were waiting for it.
func (p *packReader) keep(offset int64, commit []byte) error {
	if err := p.hold(len(commit)); err != nil || len(commit) == 0 {
		return errUnreadable
	}
	h := p.newHash()
	fmt.Fprintf(h, "commit %d\x00%s", len(commit), commit)
	id := hex.EncodeToString(h.Sum(nil))
	p.byOffset[offset], p.byID[id], p.parents[id] = commit, commit, parentsOf(commit, len(id))
	deltas := p.waiting[id]
	delete(p.waiting, id)
	for _, d := range deltas {
		if err := p.keep(d.offset, applyDelta(commit, d.data)); err != nil {
			return err
		}
	}
	return nil
}

// parentsOf reads as git does: parents are only the lines straight after the tree.
func parentsOf(commit []byte, digits int) (parents []string) {
	field := func(name string) (string, bool) {
		end := len(name) + digits
		if len(commit) <= end+1 || commit[end] != '\n' || !bytes.HasPrefix(commit, []byte(name)) {
			return "", false
		}
		id := strings.ToLower(string(commit[len(name):end]))
		commit = commit[end+1:]
		_, err := hex.DecodeString(id)
		return id, err == nil
	}
	for _, ok := field("tree "); ok; {
		var id string
		if id, ok = field("parent "); ok {
			parents = append(parents, id)
		}
	}
	return parents
}

// applyDelta returns nil if the delta is malformed or its result too large.
func applyDelta(base, delta []byte) []byte {
	r := bytes.NewBuffer(delta)
	baseSize, err := binary.ReadUvarint(r)
	size, sizeErr := binary.ReadUvarint(r)
	if err != nil || sizeErr != nil || baseSize != uint64(len(base)) || size > maxCommit {
		return nil
	}
	out := make([]byte, 0, size)
	for r.Len() > 0 {
		var piece []byte
		if op := r.Next(1)[0]; op&0x80 != 0 {
			piece = copied(base, op, r)
		} else if int(op) <= r.Len() {
			piece = r.Next(int(op))
		}
		if len(piece) == 0 || len(piece) > cap(out)-len(out) {
			return nil
		}
		out = append(out, piece...)
	}
	if len(out) != cap(out) {
		return nil
	}
	return out
}

// copied reads a copy instruction, whose low seven bits say which of four bytes
// of offset and three of length follow it.
func copied(base []byte, op byte, r *bytes.Buffer) []byte {
	var operands uint64
	for bit := range 7 {
		if op&(1<<bit) != 0 {
			b, err := r.ReadByte()
			if err != nil {
				return nil
			}
			operands |= uint64(b) << (8 * bit)
		}
	}
	offset, length := operands&0xffffffff, operands>>32
	if length == 0 {
		length = 0x10000
	}
	if offset+length > uint64(len(base)) {
		return nil
	}
	return base[offset : offset+length]
}

// A countingReader is an io.ByteReader, so zlib reads no further than it must.
type countingReader struct {
	r *bufio.Reader
	n int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

func (c *countingReader) ReadByte() (byte, error) {
	c.n++
	return c.r.ReadByte()
}
