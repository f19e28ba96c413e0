package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/yamlfile"
)

type (
	value  = yamlfile.Value
	fields = yamlfile.Fields
)

// A loader reads one guard file, and collects its mistakes: one for each setting.
type loader struct {
	path     string
	lines    map[string]int // by key, joined with line breaks
	problems []yamlfile.Problem
}

// read passes visit the file's one document.
func (l *loader) read(visit func(value)) error {
	data, err := yamlfile.ReadFile(l.path, yamlfile.MaxSize)
	if err != nil {
		return fmt.Errorf("%s: %w", l.path, err)
	}
	reader := yamlfile.Reader{Report: l.report, Seen: func(key []string, line int) { l.lines[strings.Join(key, "\n")] = line }}
	fatal := &yamlfile.Problem{Message: "the file is empty: it needs at least listen and mode"}
	documents := 0
	stopped := reader.Read(data, func(document value) {
		switch documents++; documents {
		case 1:
			fatal = nil
			visit(document)
		case 2:
			fatal = &yamlfile.Problem{Line: document.Line, Message: "a second document starts here: a guard file has one"}
		}
	})
	if stopped != nil {
		fatal = stopped
	}
	if fatal != nil {
		return l.describe(*fatal)
	}
	return nil
}

func (l *loader) report(p yamlfile.Problem) {
	for _, earlier := range l.problems {
		if n := min(len(earlier.Key), len(p.Key)); slices.Equal(earlier.Key[:n], p.Key[:n]) {
			return
		}
	}
	if len(l.problems) < maxProblems {
		l.problems = append(l.problems, p)
	}
}

const maxProblems = 200

// lineOf returns the line of key or, if that is absent, of what should hold it.
func (l *loader) lineOf(key []string) (line int) {
	for n := len(key); n > 0 && line == 0; n-- {
		line = l.lines[strings.Join(key[:n], "\n")]
	}
	return line
}

func (l *loader) describe(p yamlfile.Problem) error {
	if len(p.Key) > 0 {
		p.Message = strings.Join(p.Key, ".") + ": " + p.Message
	}
	return fmt.Errorf("%s:%d: %s", l.path, max(p.Line, 1), action.Visible(p.Message))
}

func (l *loader) err() error {
	slices.SortStableFunc(l.problems, func(a, b yamlfile.Problem) int { return a.Line - b.Line })
	var errs []error
	for _, p := range l.problems {
		errs = append(errs, l.describe(p))
	}
	return errors.Join(errs...)
}

// text reads a setting, which unlike prose is never empty or in curly quotes.
func text(v value) string {
	s := v.Text()
	if s == "" {
		v.Fail("it has no value: give one, or remove the key")
	} else if strings.ContainsAny(s, "“”‘’") {
		v.Fail(`it has curly quotation marks: use straight ones (")`)
	}
	return s
}

func into(setting *string) func(value) { return func(v value) { *setting = text(v) } }

func word(v value) string { return strings.ToLower(text(v)) }

func list(v value) (texts []string) {
	for item := range v.Items() {
		texts = append(texts, text(item))
	}
	return texts
}

func httpURL(v value) *url.URL {
	u, err := url.Parse(text(v))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		v.Fail("write a URL without a password, such as http://127.0.0.1:3000")
		return &url.URL{}
	}
	return u
}

// resolve takes a path as relative to the guard file.
func (l *loader) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(l.path), path)
}

// contents returns the file that v names, without a byte-order mark.
func (l *loader) contents(v value) []byte {
	path := l.resolve(text(v))
	data, err := yamlfile.ReadFile(path, yamlfile.MaxSize)
	if err != nil {
		v.Fail("open %s: %v", path, err)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func (l *loader) secret(v value) (secret string) {
	if v.Has("file") == v.Has("env") {
		v.Fail("a secret does not belong in this file: write {file: PATH} or {env: NAME}")
		return ""
	}
	v.Fields(fields{
		"file": func(v value) { secret = string(l.contents(v)) },
		"env":  func(v value) { secret = os.Getenv(text(v)) },
	})
	if secret = strings.TrimSpace(secret); secret == "" {
		v.Fail("the file or variable that it names is empty or not set")
	}
	return secret
}
