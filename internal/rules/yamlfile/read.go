// Package yamlfile reads the YAML files that people write by hand: service files
// and guard files. It reports every mistake with its line, and takes a file as
// editors and chat windows really save it. It touches nothing but the files that
// it is given.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize is the limit on a YAML file, in bytes.
	MaxSize = 1 << 20
	// maxExpanded bounds a file's text once its aliases are followed.
	maxExpanded = 4 * MaxSize
)

// ReadFile returns a file of at most limit bytes. Its error does not repeat the path.
func ReadFile(path string, limit int64) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, limit+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is larger than %d MiB", limit>>20)
	}
	return data, err
}

// A Problem is one mistake in a file.
type Problem struct {
	Line    int      // 0 if unknown
	Key     []string // the keys that lead to the value; a list's are "0", "1" and so on
	Message string
}

// A Reader reads one file, and tells its owner what it meets.
type Reader struct {
	// Seen is given the line of each key or item that is read.
	Seen func(key []string, line int)
	// Report is given each mistake in a value. Reading goes on after it.
	Report func(Problem)

	expanded int
}

// Read visits each document of a file that is not empty. It returns the Problem,
// if any, that stopped it before the end.
func (r *Reader) Read(data []byte, visit func(document Value)) *Problem {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // No decoder here fails.
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))            // YAML takes a no-break space for a letter
	if found := fence.FindIndex(text); found != nil {
		return &Problem{
			Line:    1 + bytes.Count(text[:found[1]], []byte("\n")),
			Message: "this line is a Markdown code fence, copied along with the file: remove it, and the one that pairs with it",
		}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxProblem(err)
		}
		if root := (Value{Line: document.Content[0].Line, node: document.Content[0], reader: r}); !root.IsEmpty() {
			visit(root)
		}
		if r.expanded > maxExpanded {
			return &Problem{Line: document.Line, Message: fmt.Sprintf("aliases expand the file to more than %d MiB", maxExpanded>>20)}
		}
	}
}

var (
	// fence matches at the left margin, or on the first line. An indented fence
	// further down may be part of a block of text.
	fence = regexp.MustCompile("(?m)(?:\\A\\s*|^)(?:```|~~~)")

	syntaxError   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unplacedError = regexp.MustCompile(`anchor|UTF-|Unicode|surrogate|control characters`)
)

func syntaxProblem(err error) *Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if line == 0 && !unplacedError.MatchString(parts[2]) {
		line = 1 // which the parser leaves unsaid
	}
	return &Problem{Line: line, Message: "this is not valid YAML: " + parts[2] + "; indent with spaces, and put patterns in quotes"}
}
