package store

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"

	"example.com/yett/internal/store/audit"
)

// A label is the hash of a field's name and value, by which records are indexed.
// Labels are stored sealed, and two values may share one: a reader still filters.
type label uint32

// labelOf is FNV-1a, which hash/fnv cannot give without allocating.
func labelOf(field byte, value string) label {
	const basis, prime = 2166136261, 16777619
	h := (label(basis) ^ label(field)) * prime
	for i := range len(value) {
		h = (h ^ label(value[i])) * prime
	}
	return h
}

const requestField = 'r'

// labelsOf gives the labels of all that f asks for, but the request and the time.
func labelsOf(f audit.Filter, each func(label)) {
	for field, value := range [...]string{f.Session, f.Service, f.Credential, f.Person, string(f.Event)} {
		if value != "" {
			each(labelOf(byte(field), value))
		}
	}
	if f.Outcomes {
		each(labelOf('o', ""))
	}
	if f.NoRequests {
		each(labelOf('n', ""))
	}
}

// secondOf gives the time that a request's id begins with, or 0.
func secondOf(id string) uint32 {
	if len(id) < 12 {
		return 0
	}
	second, _ := strconv.ParseUint(id[4:12], 16, 32)
	return uint32(second)
}

// A summary says what a segment of the log may hold. Every segment's is kept in
// memory, so it has the seconds of the requests' ids in place of their labels.
type summary struct {
	Number uint64 `json:"number"`
	// From and Until are in Unix seconds.
	From    int64    `json:"from"`
	Until   int64    `json:"until"`
	Labels  []label  `json:"labels"`
	Seconds []uint32 `json:"seconds"`
	// Newest is the last of Seconds. It alone rules out most segments for a new id.
	Newest uint32 `json:"newest"`
}

// A search is a Filter in the index's terms.
type search struct {
	labels      []label
	request     bool // the last label is a request's, whose id has this second
	second      uint32
	from, until int64
}

func searchFor(f audit.Filter) search {
	s := search{from: math.MinInt64, until: math.MaxInt64}
	labelsOf(f, func(l label) { s.labels = append(s.labels, l) })
	if f.Request != "" {
		s.labels, s.request, s.second = append(s.labels, labelOf(requestField, f.Request)), true, secondOf(f.Request)
	}
	if !f.Since.IsZero() {
		s.from = f.Since.Unix()
	}
	if !f.Until.IsZero() {
		s.until = f.Until.Unix()
	}
	return s
}

func (s *summary) mayHold(want search) bool {
	labels := want.labels
	if want.request {
		if labels = labels[:len(labels)-1]; want.second > s.Newest || !sortedHas(s.Seconds, want.second) {
			return false
		}
	}
	return s.From <= want.until && want.from <= s.Until &&
		!slices.ContainsFunc(labels, func(l label) bool { return !sortedHas(s.Labels, l) })
}

func sortedHas[T ~uint16 | ~uint32](sorted []T, v T) bool {
	_, found := slices.BinarySearch(sorted, v)
	return found
}

// pick returns the indexes, within r, of a segment's records that have every label.
// find gives the offsets of those that have one.
func (s search) pick(r audit.Range, find func(label) []uint16) (indexes []uint64) {
	lists := make([][]uint16, len(s.labels))
	for i, l := range s.labels {
		lists[i] = find(l)
	}
	slices.SortFunc(lists, func(a, b []uint16) int { return len(a) - len(b) })
	start := audit.SegmentOf(r.First) * audit.SegmentSize
	for _, offset := range lists[0] {
		lacking := slices.ContainsFunc(lists[1:], func(list []uint16) bool { return !sortedHas(list, offset) })
		if index := start + uint64(offset); !lacking && r.Has(index) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// A segmentBuilder indexes the records of one segment, given in order.
type segmentBuilder struct {
	summary
	offsets map[label][]uint16
	labels  map[label]bool
	seconds map[uint32]bool
}

func newSegmentBuilder(number uint64) *segmentBuilder {
	return &segmentBuilder{
		summary: summary{Number: number, From: math.MaxInt64, Until: math.MinInt64},
		offsets: map[label][]uint16{}, labels: map[label]bool{}, seconds: map[uint32]bool{},
	}
}

func (b *segmentBuilder) add(e *audit.Entry) {
	offset := uint16(e.Index % audit.SegmentSize)
	post := func(l label) {
		if list := b.offsets[l]; len(list) == 0 || list[len(list)-1] < offset {
			b.offsets[l] = append(list, offset)
		}
	}
	summarise := func(l label) {
		post(l)
		b.labels[l] = true
	}
	other := e.RequestID == ""
	labelsOf(audit.Filter{
		Session: e.SessionID, Service: e.Service, Credential: e.Credential, Person: e.Requester, Event: e.Event,
		Outcomes: other || e.Event.Terminal(), NoRequests: other,
	}, summarise)
	for _, person := range [...]string{e.Owner, e.Approver} {
		if person != e.Requester {
			labelsOf(audit.Filter{Person: person}, summarise)
		}
	}
	if !other {
		post(labelOf(requestField, e.RequestID))
		b.seconds[secondOf(e.RequestID)] = true
	}
	b.From, b.Until = min(b.From, e.Time.Unix()), max(b.Until, e.Time.Unix())
}

func (b *segmentBuilder) find(l label) []uint16 { return b.offsets[l] }

// postings list a finished segment's records by label:
//
//	count (4) | count × (label (4) | end of its list (4)), sorted | lists
//
// A list is the differences between its offsets in the segment, as uvarints.
type postings []byte

func (b *segmentBuilder) finish() (*summary, postings) {
	s := b.summary
	s.Labels, s.Seconds = slices.Sorted(maps.Keys(b.labels)), slices.Sorted(maps.Keys(b.seconds))
	if len(s.Seconds) > 0 {
		s.Newest = s.Seconds[len(s.Seconds)-1]
	}
	table := binary.BigEndian.AppendUint32(nil, uint32(len(b.offsets)))
	var lists []byte
	for _, l := range slices.Sorted(maps.Keys(b.offsets)) {
		var last uint16
		for _, offset := range b.offsets[l] {
			lists, last = binary.AppendUvarint(lists, uint64(offset-last)), offset
		}
		table = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(table, uint32(l)), uint32(len(lists)))
	}
	return &s, append(table, lists...)
}

// find trusts p, which was sealed.
func (p postings) find(l label) (offsets []uint16) {
	word := func(i int) uint32 { return binary.BigEndian.Uint32(p[4*i:]) }
	count := int(word(0))
	i := sort.Search(count, func(i int) bool { return label(word(1+2*i)) >= l })
	if i == count || label(word(1+2*i)) != l {
		return nil
	}
	var start uint32
	if i > 0 {
		start = word(2 * i)
	}
	var offset uint16
	for list := p[4+8*count:][start:word(2+2*i)]; len(list) > 0; {
		step, n := binary.Uvarint(list)
		offset += uint16(step)
		offsets, list = append(offsets, offset), list[n:]
	}
	return offsets
}
