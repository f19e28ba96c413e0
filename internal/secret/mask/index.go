package mask

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxGrowth is how many bytes an escaped character may take, line breaks included.
	maxGrowth = 8
	// maxWrapper is the longest wrapper that is also sought in every encoding,
	// and across the pieces of a stream.
	maxWrapper = 256
)

// An Index holds secrets in the form in which they are sought. It never changes,
// so calls can share one. It takes far longer to build than to use.
type Index struct {
	// ascii is searched only in text, and other, which is seldom large, everywhere.
	ascii, other table
	// shortest is the least run of any form.
	shortest, reach int
	// alphabet holds the bytes that can be part of an escaped secret, and wide says
	// whether any is outside ASCII. Of those, plain holds all that no escape uses.
	alphabet, plain [256]bool
	wide            bool
	openings        openings
}

// NewIndex returns an Index of secrets. It ignores one of under 8 bytes.
func NewIndex(secrets []Secret) *Index {
	x := &Index{shortest: 1 << 30, openings: openings{}}
	x.admit("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/-_=%\\&#;\r")
	var ascii, other []form
	for _, secret := range secrets {
		if len(secret.Text) < gramSize {
			continue
		}
		forms := x.formsOf(secret)
		for i, f := range forms {
			if len(f.text) < gramSize || slices.Contains(forms[:i], f) {
				continue
			}
			x.shortest = min(x.shortest, f.run)
			if asciiEnd([]byte(f.text), 0) == len(f.text) {
				ascii = append(ascii, f)
			} else {
				other = append(other, f)
			}
		}
	}
	x.ascii, x.other = newTable(ascii), newTable(other)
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
			if b != 0 && b != '\n' && (b != ' ' && b != '"' || !s.Wrapper && strings.IndexByte(s.Text, b) >= 0) {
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
		if strings.IndexByte(introducers+";\r", b) < 0 {
			x.plain[b], x.plain[lower(b)] = true, true
		}
		x.wide = x.wide || b >= utf8.RuneSelf
	}
}
