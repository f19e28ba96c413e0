package store

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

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

// The fields that labels are made of.
const (
	requestField = 'r'
	agentField   = 'a'
	riskField    = 'k'
)

// lacksAgent labels the records that Filter's Agent and Risk always pick.
var lacksAgent = labelOf('l', "")

// labelsOf gives the labels of all that f asks for, but the request and the time.
// lax marks those for which lacksAgent does as well.
func labelsOf(f *audit.Filter, each func(l label, lax bool)) {
	for field, value := range [...]string{f.Session, f.Service, f.Credential, f.Person, string(f.Event), string(f.Outcome), string(f.Kind)} {
		if value != "" {
			each(labelOf(byte(field), value), false)
		}
	}
	if f.Agent != "" {
		each(labelOf(agentField, strings.ToLower(audit.AgentStem(f.Agent))), true)
	}
	if f.Risk != "" {
		each(labelOf(riskField, string(f.Risk)), true)
	}
	if f.Outcomes {
		each(labelOf('o', ""), false)
	}
	if f.NoRequests {
		each(labelOf('n', ""), false)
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
	Newest uint32      `json:"newest"`
	Calls  []callCount `json:"calls"`
}

// A search is a Filter in the index's terms.
type search struct {
	labels      []label
	lax         []label // those of labels for which lacksAgent does as well
	request     bool    // the last label is a request's, whose id has this second
	second      uint32
	from, until int64
}

func searchFor(f audit.Filter) search {
	s := search{from: math.MinInt64, until: math.MaxInt64}
	labelsOf(&f, func(l label, lax bool) {
		if s.labels = append(s.labels, l); lax {
			s.lax = append(s.lax, l)
		}
	})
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
		!slices.ContainsFunc(labels, func(l label) bool {
			return !sortedHas(s.Labels, l) && (!slices.Contains(want.lax, l) || !sortedHas(s.Labels, lacksAgent))
		})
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
		if lists[i] = find(l); slices.Contains(s.lax, l) {
			lists[i] = slices.Concat(lists[i], find(lacksAgent))
			slices.Sort(lists[i])
			lists[i] = slices.Compact(lists[i])
		}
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
	lists   map[label]*postingList
	seconds map[uint32]bool
	groups  map[callGroup]int // places in Calls
}

type postingList struct {
	offsets []uint16
	// summarised is false for a request's label.
	summarised bool
}

func newSegmentBuilder(number uint64) *segmentBuilder {
	return &segmentBuilder{
		summary: summary{Number: number, From: math.MaxInt64, Until: math.MinInt64},
		lists:   map[label]*postingList{}, seconds: map[uint32]bool{}, groups: map[callGroup]int{},
	}
}

func (b *segmentBuilder) add(e *audit.Entry) {
	summarise := func(l label, _ bool) { b.post(l, e).summarised = true }
	other := e.RequestID == ""
	labelsOf(&audit.Filter{
		Session: e.SessionID, Service: e.Service, Credential: e.Credential, Person: e.Requester, Event: e.Event,
		Agent: e.Agent, Risk: e.Risk, Outcome: e.Outcome(), Kind: e.Kind(), Outcomes: other || e.Event.Terminal(), NoRequests: other,
	}, summarise)
	for _, person := range [...]string{e.Owner, e.Approver} {
		if person != e.Requester {
			labelsOf(&audit.Filter{Person: person}, summarise)
		}
	}
	if e.LacksAgent() {
		summarise(lacksAgent, false)
	}
	if !other {
		b.post(labelOf(requestField, e.RequestID), e)
		b.seconds[secondOf(e.RequestID)] = true
	}
	if e.Event == audit.ActionStarted {
		b.countCall(e)
	}
	b.From, b.Until = min(b.From, e.Time.Unix()), max(b.Until, e.Time.Unix())
}

func (b *segmentBuilder) post(l label, e *audit.Entry) *postingList {
	list, offset := b.lists[l], uint16(e.Index%audit.SegmentSize)
	if list == nil {
		list = &postingList{offsets: append(make([]uint16, 0, 4), offset)}
		b.lists[l] = list
	} else if list.offsets[len(list.offsets)-1] < offset {
		list.offsets = append(list.offsets, offset)
	}
	return list
}

func (b *segmentBuilder) find(l label) []uint16 {
	if list := b.lists[l]; list != nil {
		return list.offsets
	}
	return nil
}

// postings list a finished segment's records by label:
//
//	count (4) | count × (label (4) | end of its list (4)), sorted | lists
//
// A list is the differences between its offsets in the segment, as uvarints.
type postings []byte

func (b *segmentBuilder) finish() (*summary, postings) {
	s := b.summary
	s.Seconds = slices.Sorted(maps.Keys(b.seconds))
	if len(s.Seconds) > 0 {
		s.Newest = s.Seconds[len(s.Seconds)-1]
	}
	table := binary.BigEndian.AppendUint32(nil, uint32(len(b.lists)))
	var lists []byte
	for _, l := range slices.Sorted(maps.Keys(b.lists)) {
		if b.lists[l].summarised {
			s.Labels = append(s.Labels, l)
		}
		var last uint16
		for _, offset := range b.lists[l].offsets {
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
