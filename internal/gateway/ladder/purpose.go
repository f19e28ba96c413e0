package ladder

import (
	"strings"
	"unicode"
)

// unspaced are the scripts that put no spaces between words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// IsPurpose reports whether text says enough for a card: three words.
func IsPurpose(text string) bool {
	letters := 0
	spaced := strings.Map(func(r rune) rune {
		if unicode.In(r, unspaced...) {
			letters++
			return ' '
		}
		return r
	}, text)
	return len(strings.Fields(spaced))+letters/2 >= 3
}
