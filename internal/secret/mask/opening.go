package mask

import (
	"bytes"
	"regexp"
)

// A stream holds back what could be the start of a secret. An agent that can have
// a target return its own text can see where a stream pauses. Were a secret given
// up at the first wrong character, the agent could read it one guess at a time. So
// only a form's opening is compared, and after that any word is held, whatever it
// says, until it is as long as the form.
const (
	openingSize = 4
	// maxHeld is the most characters that are held, and lookBack the most bytes.
	maxHeld  = 256
	lookBack = maxHeld * maxGrowth
)

// openings maps the start of each form to the length of the longest that has it.
type openings map[string]int

// add notes a form. If eager, even its first character alone is held back. That is
// kept for the likelier forms, or the last letter of most texts would be.
func (o openings) add(form string, eager bool) {
	for size := min(openingSize, len(form)); size == openingSize || eager && size > 0; size-- {
		o[form[:size]] = max(o[form[:size]], min(len(form), maxHeld))
	}
}

// unfinishedEscape matches the first part of an escape at the end of a text.
var unfinishedEscape = regexp.MustCompile(`(?i)(?:%[\da-f]?|&#?\w{0,8}|(?:\\ud[89ab]\w\w)?\\(?:x\w?|u\w{0,3})?|\\ud[89ab]\w\w)$`)

// unsettled returns the offset from which text could be the start of a secret, or
// text's length. If patient, a text that ends in less than an opening counts too.
func (x *Index) unsettled(text []byte, patient bool) int {
	start := len(text)
	for start > max(len(text)-min(x.reach, lookBack), 0) && (x.alphabet[text[start-1]] || isBlank(text[start-1])) {
		start--
	}
	u := unescapers.Get().(*unescaper)
	defer unescapers.Put(u)
	u.trace(text, start, false)

	end, from := len(u.text), len(text)
	patient = patient && !u.afterBreak() // A finished line is not kept waiting on so little.
	if tail := u.text[max(end-longestEscape, 0):]; !u.afterBreak() && bytes.ContainsAny(tail, `%&\`) {
		if end -= len(unfinishedEscape.Find(tail)); patient && end < len(u.text) {
			from = u.sources[end].start
		}
	}
	for at := end - 1; at >= max(end-maxHeld, 0) && x.alphabet[u.text[at]]; at-- {
		opening := u.text[at:min(at+openingSize, end)]
		if (patient || len(opening) == openingSize) && x.openings[string(opening)] > end-at {
			from = u.sources[at].start
		}
	}
	return from
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\n' || b == 0 }
