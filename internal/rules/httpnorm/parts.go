package httpnorm

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
)

var (
	boundaryName  = regexp.MustCompile(`(?i)boundary[\s*\d]*=`)
	boundaryValue = lazyregexp.New(`^boundary="?([^\s";,\\]{1,200})`)
	// splitName is RFC 2231's way to encode a name, or to give it in pieces.
	splitName = regexp.MustCompile(`(?i)\bname\s*\*|\bname\s*=\s*"?=\?`)
	// otherValue matches headers after which servers could find different values.
	otherValue = regexp.MustCompile(`(?i)encoding|\n\r?\n|\n$`)
	unfold     = strings.NewReplacer("\r", "", "\n", "")
)

// delimiterOf returns how every server's delimiter between parts starts, if they agree.
func delimiterOf(contentType string) ([]byte, bool) {
	first := strings.Index(strings.ToLower(contentType), "boundary")
	if first < 0 || first != strings.Index(contentType, "boundary") || len(boundaryName.FindAllString(contentType, 2)) != 1 {
		return nil, false
	}
	value := boundaryValue().FindStringSubmatch(contentType[first:])
	if value == nil {
		return nil, false
	}
	return []byte("--" + value[1]), true
}

// partsFormat reads a multipart body. It does not use mime/multipart, which skips
// parts that others read: those after a bare LF, or after the closing delimiter.
type partsFormat struct {
	add       func(method string)
	delimiter []byte
	// rest may be the start of a delimiter.
	rest  []byte
	part  field
	begun bool
}

func (f *partsFormat) scan(p []byte) {
	f.rest = append(f.rest, p...)
	rest := f.rest
	for {
		before, after, found := bytes.Cut(rest, f.delimiter)
		if !found {
			break
		}
		f.part.write(before, f.judge)
		f.part.close(f.judge)
		rest, f.begun = after, true
	}
	certain := max(len(rest)-len(f.delimiter)+1, 0)
	f.part.write(rest[:certain], f.judge)
	f.rest = append(f.rest[:0], rest[certain:]...)
}

func (f *partsFormat) unjudged() int { return f.part.unjudged() + len(f.rest) }

func (f *partsFormat) end() {
	f.part.write(f.rest, f.judge)
	f.part.close(f.judge)
}

// judge takes for a part's headers the most that any server does. Some end them
// sooner, at a blank line with a bare LF, and then find another value.
func (f *partsFormat) judge() {
	text := strings.TrimLeft(string(f.part.text), "\r\n")
	head, value, ok := strings.Cut(text, "\r\n\r\n")
	switch named := hasMethodWord(head) || hasMethodWord(unfold.Replace(head)); {
	case !f.begun && !named, strings.TrimSpace(text) == "--" && !f.part.full: // before the first part, or after the last
	case !ok, splitName.MatchString(head), named && (f.part.full || otherValue.MatchString(head)):
		f.add(AnyMethod)
	case named:
		f.add(value)
	}
}

// hasMethodWord looks at every word of a part's headers, since servers differ on
// which of them is its name.
func hasMethodWord(head string) bool {
	words := strings.FieldsFunc(strings.ReplaceAll(head, `\`, ""), func(r rune) bool { return strings.ContainsRune("=;:,\"' \t\r\n", r) })
	return slices.ContainsFunc(words, func(word string) bool { return namesMethod(Unescape(word)) })
}
