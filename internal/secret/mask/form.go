package mask

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// A form is one text that stands for a secret.
type form struct {
	text string
	// The form is present wherever run characters of text[random:] stand in a row.
	random, run int
	// standIn, if set, is the secret's mask in the same encoding as text.
	standIn string
}

func (f form) whole() bool { return f.run == len(f.text) }

// as returns f with another text of about the same length.
func (f form) as(text string) form {
	if f.whole() || len(text) < f.random+f.run {
		return form{text: text, run: len(text)}
	}
	return form{text: text, random: f.random, run: f.run}
}

// inHex returns f in hex, unbroken and with a space between bytes. S3 answers a
// signature that does not match with the request's bytes in the latter.
func (f form) inHex() []form {
	return []form{
		{text: hex.EncodeToString([]byte(f.text)), random: 2 * f.random, run: 2 * f.run},
		{text: fmt.Sprintf("% x", f.text), random: 3 * f.random, run: 3*f.run - 1},
	}
}

// inBase64 returns f in both alphabets, at each of the three offsets at which it
// can lie in what was encoded. Each has only the characters that f alone decides.
func (f form) inBase64() (forms []form) {
	for offset := range 3 {
		first, end := (offset*8+5)/6, (offset+len(f.text))*8/6
		for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encode := func(text string) string {
				return alphabet.EncodeToString(append(make([]byte, offset), text...))[first:end]
			}
			encoded := form{text: encode(f.text), random: ((offset+f.random)*8+5)/6 - first}
			if encoded.run = len(encoded.text) - encoded.random; !f.whole() {
				encoded.run = min(encoded.run, f.run*8/6)
			}
			if f.standIn != "" {
				encoded.standIn = encode(f.standIn)
			}
			if len(forms) == 0 || forms[len(forms)-1].text != encoded.text {
				forms = append(forms, encoded)
			}
		}
	}
	return forms
}

// respelled returns f as servers rewrite text, in ways that unescape does not undo.
func (f form) respelled() []form {
	if !utf8.ValidString(f.text) {
		return nil
	}
	// A form's encoder turns a space into a plus, and its decoder does the reverse.
	texts := []string{strings.ReplaceAll(f.text, " ", "+"), strings.ReplaceAll(f.text, "+", " ")}
	for i := range len(f.text) {
		if f.text[i] == ' ' && len(texts) < 16 { // YAML folds a line in a space's place.
			texts = append(texts, f.text[:i]+f.text[i+1:])
		}
	}
	if len(unescapeAll(f.text)) < gramSize { // It is too short to find once unescaped.
		texts = append(texts, url.QueryEscape(f.text))
	}
	if utf8.RuneCountInString(f.text) < len(f.text) {
		// Servers commonly read a header's bytes as Latin-1, and some write in it.
		misread, _ := charmap.ISO8859_1.NewDecoder().String(f.text)
		texts = append(texts, misread)
		for _, charset := range []encoding.Encoding{
			charmap.ISO8859_1, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		} {
			if text, err := charset.NewEncoder().String(f.text); err == nil {
				texts = append(texts, text)
			}
		}
	}
	var forms []form
	for _, text := range slices.DeleteFunc(texts, func(text string) bool { return text == f.text }) {
		forms = append(forms, f.as(text))
	}
	return forms
}

// unescaped returns f as it appears in an unescaped text. That differs where the
// secret itself has something like %41 or a backslash in it.
func (f form) unescaped() form {
	return f.as(strings.TrimRight(unescapeAll(f.text), `\`))
}
