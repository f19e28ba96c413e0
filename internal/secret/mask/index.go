package mask

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
)

const (
	// A gram is gramSize bytes in a row of a form. A search looks up only every
	// stride-th gram of a text, and compares in full where it finds one.
	gramSize  = 8
	maxStride = 8
	// maxGrowth is how many bytes an escaped character may take, line breaks included.
	maxGrowth = 8
	// maxWrapper is the longest wrapper that is also sought in every encoding,
	// and across the pieces of a stream.
	maxWrapper = 256
)

// An Index holds secrets in the form in which they are sought. It never changes,
// so calls can share one. It takes far longer to build than to use.
type Index struct {
	forms []form
	// filter rules out nearly every gram. For the rest, grams gives one more than
	// the position in places of the first place that has it.
	filter filter
	grams  map[uint64]int32
	places []place

	stride, shortest, reach int
	// alphabet holds the bytes that can be part of an escaped secret, and wide
	// says whether any of them is outside ASCII.
	alphabet [256]bool
	wide     bool
	openings openings
}

// A place is where a gram stands in a form. Next leads to another with that gram.
type place struct{ form, offset, next int32 }

// NewIndex returns an Index of secrets. It ignores one of under 8 bytes.
func NewIndex(secrets []Secret) *Index {
	x := &Index{shortest: 1 << 30, openings: openings{}}
	x.admit("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/-_=%\\&#;\r")
	seen := map[form]bool{}
	for _, secret := range secrets {
		if len(secret.Text) < gramSize {
			continue
		}
		for _, f := range x.formsOf(secret) {
			if len(f.text) >= gramSize && !seen[f] {
				seen[f] = true
				x.forms = append(x.forms, f)
				x.shortest = min(x.shortest, f.run)
			}
		}
	}
	x.stride = min(x.shortest-gramSize+1, maxStride)
	x.indexGrams()
	return x
}

// formsOf returns s's forms, and notes what a stream must know of them.
func (x *Index) formsOf(s Secret) []form {
	plain := s.plain()
	if s.Wrapper && len(s.Text) > maxWrapper {
		return []form{plain}
	}
	forms := append(plain.respelled(), plain)
	for _, f := range forms {
		forms = append(forms, f.unescaped())
	}
	for _, f := range forms {
		if !utf8.ValidString(s.Text) {
			break
		}
		if !s.Wrapper {
			x.openings.add(f.text, true)
		}
		// A space would make all prose worth unescaping, so only a key's own counts.
		for _, b := range []byte(f.text) {
			if b != 0 && b != '\n' && (b != ' ' && b != '"' || !s.Wrapper && slices.Contains([]byte(s.Text), b)) {
				x.admit(string([]byte{b}))
			}
		}
	}
	plain.standIn = string(stamp(make([]byte, len(plain.text))))
	for _, f := range plain.inHex() {
		forms = append(forms, f)
		x.openings.add(f.text, false)
	}
	for _, f := range plain.inBase64() {
		forms = append(forms, f)
		x.openings.add(f.text, true)
		for _, twice := range f.inBase64() {
			forms = append(forms, twice)
			x.openings.add(twice.text, false)
		}
	}
	x.reach = max(x.reach, maxGrowth*2*plain.run)
	return forms
}

// admit adds text's bytes to the alphabet, in either case.
func (x *Index) admit(text string) {
	for _, b := range []byte(text) {
		x.alphabet[b], x.alphabet[lower(b)] = true, true
		x.wide = x.wide || b >= utf8.RuneSelf
	}
}

// indexGrams keeps just enough of each form's grams that a search meets one,
// wherever a run begins in the form and in the text: stride of them in a row, once
// in every run.
func (x *Index) indexGrams() {
	for i, f := range x.forms {
		perRun := f.run - gramSize + 1
		period := perRun - perRun%x.stride
		for block := f.random + perRun - x.stride; block+gramSize <= len(f.text); block += period {
			for offset := block; offset < block+x.stride && offset+gramSize <= len(f.text); offset++ {
				x.places = append(x.places, place{form: int32(i), offset: int32(offset)})
			}
		}
	}
	x.filter, x.grams = newFilter(len(x.places)), make(map[uint64]int32, len(x.places))
	for i := range x.places {
		p := &x.places[i]
		gram := gramAt([]byte(x.forms[p.form].text[p.offset:][:gramSize]))
		p.next, x.grams[gram] = x.grams[gram], int32(i+1)
		x.filter.add(gram)
	}
}

// gramAt returns text's first gram, the same for either letter case.
func gramAt(text []byte) uint64 { return binary.LittleEndian.Uint64(text) | 0x2020202020202020 }

// A filter is a Bloom filter whose two bits for a gram lie in one word. Its
// length is a power of two.
type filter []uint64

func newFilter(grams int) filter { return make(filter, 1<<bits.Len(uint(max(grams/2, 1000)))) }

// slot returns the word for a gram, and its bits in that word.
func (f filter) slot(gram uint64) (word *uint64, mask uint64) {
	hash := gram * 0x9e3779b97f4a7c15
	return &f[hash>>40&uint64(len(f)-1)], 1<<(hash>>58) | 1<<(hash>>34&63)
}

func (f filter) add(gram uint64) {
	word, mask := f.slot(gram)
	*word |= mask
}

// next returns the first of every stride-th offset from at on whose gram may be in
// f, or -1. Nearly all of a search's time is spent here.
func (f filter) next(text []byte, at, stride int) int {
	for ; at <= len(text)-gramSize; at += stride {
		if word, mask := f.slot(gramAt(text[at : at+gramSize])); *word&mask == mask {
			return at
		}
	}
	return -1
}
