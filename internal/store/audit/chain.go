package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
)

// maxRanges bounds the damaged ranges that are told apart, and so a head's size.
const maxRanges = 32

// A Chain follows records in order and notes where they are not what a signed
// head vouches for. It goes on past damage, in constant memory.
type Chain struct {
	// FirstBad and Problem describe the first damage found.
	FirstBad uint64
	Problem  string
	// Stale says that the signed head is not the newest there was: a record after
	// it was written with the vault open.
	Stale bool

	at      Position
	sound   uint64 // the last index known to be right, or at which the chain restarted
	signed  uint64
	anchors []anchor
	damaged []Range

	adopted  []Adoption // those not yet passed
	digest   hash.Hash  // of adopted[0], once entered
	adopting bool       // fill in the adoptions, rather than check them
}

// An anchor is a position through which the chain must pass.
type anchor struct {
	Position
	source string
}

// NewChain starts after from, which must not lie inside an adopted range.
func NewChain(h Head, from Position) *Chain {
	c := &Chain{at: from, sound: from.Size, signed: h.Size, adopted: h.Adopted}
	for len(c.adopted) > 0 && c.adopted[0].Last <= from.Size {
		c.adopted = c.adopted[1:]
	}
	c.Expect(h.Position, "the signed head")
	return c
}

// Expect makes it damage if the chain does not pass through p, which source
// vouches for. Call it before Add. A p before the start, or in an adopted
// range, cannot be checked: Expect then reports false.
func (c *Chain) Expect(p Position, source string) bool {
	covers := func(a Adoption) bool { return a.First <= p.Size && p.Size <= a.Last }
	if p.Size < c.at.Size || slices.ContainsFunc(c.adopted, covers) {
		return false
	}
	at, _ := slices.BinarySearchFunc(c.anchors, p.Size+1, func(a anchor, size uint64) int { return cmp.Compare(a.Size, size) })
	c.anchors = slices.Insert(c.anchors, at, anchor{p, source})
	c.checkAnchors()
	return true
}

// ExpectEnd is Expect for where the log says that it ends. Nobody signed that, so
// it casts no doubt on a signed record: the caller compares it with the head.
func (c *Chain) ExpectEnd(end Position) {
	if end.Size > c.signed {
		c.Expect(end, "the log's own count")
	}
}

// Add takes the next block that is present.
func (c *Chain) Add(b Block) {
	if b.Index <= c.at.Size {
		c.fail(Range{c.at.Size + 1, c.at.Size + 1}, "record %d is repeated or out of order: it stands where record %d should", b.Index, c.at.Size+1)
		return
	}
	first := b.First()
	records := Range{max(first, c.at.Size+1), b.Index}
	c.Reach(records.First - 1)
	switch {
	case len(c.adopted) > 0 && b.Index >= c.adopted[0].First:
		c.enterAdoption()
		c.digest.Write(binary.BigEndian.AppendUint64(nil, b.Index))
		sum := sha256.Sum256(b.Sealed)
		c.digest.Write(sum[:])
		c.digest.Write(b.Chain[:])
	case first != records.First || link(c.at.Chain, b.Index, b.Sealed) != b.Chain:
		if records.First == records.Last {
			c.fail(records, "record %d was changed", b.Index)
		} else {
			c.fail(records, "the commit of records %d to %d was changed", records.First, records.Last)
		}
	case b.Index > c.signed && !b.writtenLocked():
		c.Stale = true
		c.fail(records, "record %d was written with the vault open, yet the signed head is older", records.First)
	}
	c.at = b.Position()
	c.checkAnchors()
}

// Reach says that no more records up to index will come, and returns the
// position there.
func (c *Chain) Reach(index uint64) Position {
	for len(c.adopted) > 0 && c.adopted[0].First <= index {
		c.skip(c.adopted[0].First - 1)
		c.enterAdoption()
		if c.adopted[0].Last > index {
			return c.at
		}
		c.leaveAdoption()
	}
	c.skip(index)
	return c.at
}

// Finish says that all records were added.
func (c *Chain) Finish() {
	c.Reach(max(c.at.Size, c.signed))
	for _, a := range c.anchors {
		c.fail(Range{c.at.Size + 1, a.Size}, "the log ends at record %d, but %s has %d: it was cut short or rolled back", c.at.Size, a.source, a.Size)
	}
}

// Damaged returns the ranges in which damage was found, in order.
func (c *Chain) Damaged() []Range { return c.damaged }

// skip passes over records that are missing.
func (c *Chain) skip(index uint64) {
	if index <= c.at.Size {
		return
	}
	if first := c.at.Size + 1; first == index {
		c.fail(Range{first, index}, "record %d is missing", index)
	} else {
		c.fail(Range{first, index}, "records %d to %d are missing", first, index)
	}
	c.at.Size = index
	c.checkAnchors()
}

func (c *Chain) checkAnchors() {
	for ; len(c.anchors) > 0 && c.anchors[0].Size <= c.at.Size; c.anchors = c.anchors[1:] {
		a := c.anchors[0]
		reported := len(c.damaged) > 0 && c.damaged[len(c.damaged)-1].Last >= a.Size
		if a.Position != c.at && !reported {
			first := max(1, min(c.sound+1, a.Size))
			c.fail(Range{first, max(first, c.at.Size)}, "the log up to record %d is not the one in %s: it was rewritten at or after record %d", a.Size, a.source, first)
		}
		c.sound = max(c.sound, c.at.Size)
	}
}

func (c *Chain) enterAdoption() {
	if c.digest == nil {
		c.digest = sha256.New()
		c.digest.Write(c.at.Chain[:])
	}
}

func (c *Chain) leaveAdoption() {
	a, sum := &c.adopted[0], Hash(c.digest.Sum(nil))
	if c.adopting {
		a.Digest, a.Chain = sum, cmp.Or(a.Chain, c.at.Chain)
	} else if sum != a.Digest {
		first := min(c.sound+1, a.First)
		c.fail(Range{first, a.Last}, "records %d to %d are not as they were when damage to them was adopted", first, a.Last)
	}
	c.at, c.sound = Position{a.Last, a.Chain}, a.Last
	c.adopted, c.digest = c.adopted[1:], nil
}

func (c *Chain) fail(r Range, format string, args ...any) {
	if c.Problem == "" {
		c.FirstBad, c.Problem = r.First, fmt.Sprintf(format, args...)
	}
	c.sound = max(c.sound, r.Last)
	c.damaged = merge(append(c.damaged, r))
}

// merge sorts ranges and joins those that touch, or that exceed maxRanges.
func merge(ranges []Range) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	out := ranges[:0]
	for _, r := range ranges {
		if n := len(out); n == maxRanges || n > 0 && r.First <= out[n-1].Last+1 {
			out[n-1].Last = max(out[n-1].Last, r.Last)
		} else {
			out = append(out, r)
		}
	}
	return out
}

// Adopt returns h as it must be for the log to verify in spite of the damaged
// ranges, and to go on after them. scan feeds it every record after h.Archived.
func Adopt(h Head, damaged []Range, scan func(add func(Block)) error) (Head, error) {
	var archived, open []Adoption
	ranges := slices.Clone(damaged)
	resume := map[uint64]Hash{} // the records after an earlier adoption follow its Chain
	for _, a := range h.Adopted {
		if a.Last <= h.Archived.Size {
			archived = append(archived, a)
		} else {
			ranges, resume[a.Last] = append(ranges, a.Range), a.Chain
		}
	}
	end := h.Size
	for _, r := range merge(ranges) {
		open, end = append(open, Adoption{Range: r, Chain: resume[r.Last]}), max(end, r.Last)
	}
	c := &Chain{at: h.Archived, signed: h.Size, adopted: open, adopting: true}
	if err := scan(c.Add); err != nil {
		return Head{}, err
	}
	h.Position = c.Reach(max(end, c.at.Size))
	if c.Problem != "" {
		return Head{}, fmt.Errorf("the log changed while it was being adopted (%s): try again", c.Problem)
	}
	h.Adopted = slices.Concat(archived, open)
	h.Adoptions++
	return h, nil
}
