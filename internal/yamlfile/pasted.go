// Package yamlfile holds what the service file and the guard file share.
package yamlfile

import (
	"bytes"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// FenceProblem is the message for the line that Clean gives.
const FenceProblem = "this line is a Markdown code fence, copied along with the file: remove it, and the one that pairs with it"

// fence matches at the left margin, or on the first line. An indented fence
// further down may be part of a block of text.
var fence = regexp.MustCompile("(?m)(?:\\A\\s*|^)(?:```|~~~)")

// Clean prepares a file that may have been pasted from a web page or a chat. It
// gives the text as UTF-8, with ordinary spaces for no-break ones, which YAML
// would take for letters. The line is that of the first code fence, or 0.
func Clean(data []byte) (text []byte, fenceLine int) {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // No decoder here fails.
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	if found := fence.FindIndex(text); found != nil {
		fenceLine = 1 + bytes.Count(text[:found[1]], []byte("\n"))
	}
	return text, fenceLine
}
