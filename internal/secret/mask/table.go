package mask

import (
	"encoding/binary"
	"math/bits"
)

// A gram is gramSize bytes in a row of a form. A search looks up only every
// stride-th gram of a text, and compares in full where it finds one.
const (
	gramSize  = 8
	maxStride = 8
)

// A table finds forms by their grams.
type table struct {
	forms  []form
	stride int
	// filter rules out nearly every gram. It is a Bloom filter whose bits for a gram
	// lie in one word, and its length is a power of two.
	filter []uint64
	// second is another such filter, under another hash. With many secrets, one gram in
	// a hundred passes the first, and to walk its list would miss the cache at each step.
	second []uint64
	// first holds, for each word of filter, the start of a list in places. The
	// place at zero ends every list.
	first  []int32
	places []place
}

// A place is where a gram stands in a form.
type place struct {
	gram               uint64
	form, offset, next int32
}

// newTable keeps just enough of each form's grams that a search meets one, wherever
// a run begins in the form and in the text: stride of them in a row, in every run.
func newTable(forms []form) table {
	t := table{forms: forms, stride: maxStride, places: make([]place, 1, 1+24*len(forms))}
	for _, f := range forms {
		t.stride = min(t.stride, f.run-gramSize+1)
	}
	for i, f := range forms {
		text, perRun := []byte(f.text), f.run-gramSize+1
		for block := f.random + perRun - t.stride; block+gramSize <= len(text); block += perRun - perRun%t.stride {
			for at := block; at < block+t.stride && at+gramSize <= len(text); at++ {
				t.places = append(t.places, place{gram: gramAt(text[at:]), form: int32(i), offset: int32(at)})
			}
		}
	}
	words := 1 << bits.Len(uint(max(len(t.places)/4, min(2*len(t.places), 2000))))
	t.filter, t.second, t.first = make([]uint64, words), make([]uint64, words), make([]int32, words)
	for i := 1; i < len(t.places); i++ {
		word, bits := slot(t.places[i].gram, words)
		t.filter[word] |= bits
		t.places[i].next, t.first[word] = t.first[word], int32(i)
		word, bits = secondSlot(t.places[i].gram, words)
		t.second[word] |= bits
	}
	return t
}

// gramAt returns text's first gram, the same for either letter case.
func gramAt(text []byte) uint64 { return binary.LittleEndian.Uint64(text) | 0x2020202020202020 }

// slot returns a gram's word in a filter of so many, and its bits in that word.
func slot(gram uint64, words int) (word int, bits uint64) {
	hash := gram * 0x9e3779b97f4a7c15
	return int(hash>>34) & (words - 1), fourBits[hash>>54]
}

func secondSlot(gram uint64, words int) (word int, bits uint64) {
	return slot(gram^gram>>29, words)
}

// fourBits holds words with up to four bits set, which is quicker to look up than
// to work out.
var fourBits = func() (words [1024]uint64) {
	for i := range words {
		hash := uint64(i+1) * 0x9e3779b97f4a7c15
		hash *= hash ^ hash>>32
		words[i] = 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63)
	}
	return words
}()

// nextGram returns the first of every stride-th offset from at on whose gram may be
// in filter, or -1. Most of a search's time is spent here.
//
//go:noinline // so that the loop has the registers to itself
func nextGram(filter []uint64, text []byte, at, stride int) int {
	for ; at <= len(text)-gramSize; at += stride {
		if word, bits := slot(gramAt(text[at:at+gramSize:at+gramSize]), len(filter)); filter[word]&bits == bits {
			return at
		}
	}
	return -1
}

// find appends to found the forms that stand in text[from:] as they are.
func (t *table) find(found []match, text []byte, from int) []match {
	if len(t.forms) == 0 {
		return found
	}
	for at := nextGram(t.filter, text, from, t.stride); at >= 0; at = nextGram(t.filter, text, at+t.stride, t.stride) {
		gram := gramAt(text[at:])
		if word, bits := secondSlot(gram, len(t.second)); t.second[word]&bits != bits {
			continue
		}
		word, _ := slot(gram, len(t.filter))
		for i := t.first[word]; i > 0; i = t.places[i].next {
			if p := t.places[i]; p.gram == gram {
				m, ok := t.forms[p.form].matchAt(text, at, int(p.offset))
				if ok && (len(found) == 0 || found[len(found)-1] != m) {
					found = append(found, m)
				}
			}
		}
	}
	return found
}

// matchAt lays f over text so that offset falls on at, and returns as much as
// agrees around there, if that is enough.
func (f *form) matchAt(text []byte, at, offset int) (match, bool) {
	shift, from, to := at-offset, offset, offset
	for from > 0 && shift+from > 0 && lower(text[shift+from-1]) == lower(f.text[from-1]) {
		from--
	}
	for to < len(f.text) && shift+to < len(text) && lower(text[shift+to]) == lower(f.text[to]) {
		to++
	}
	m := match{start: shift + from, end: shift + to}
	if to-from == len(f.text) {
		m.standIn = f.standIn
	}
	return m, to-max(from, f.random) >= f.run
}
