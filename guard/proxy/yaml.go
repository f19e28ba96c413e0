package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/action"
	"example.com/yett/internal/yamlfile"
)

const maxFileBytes = 1 << 20

// A loader collects a file's mistakes, one for each setting.
type loader struct {
	path     string
	lines    map[string]int // of each key seen
	mistakes []mistake
}

type mistake struct {
	line    int
	key     []string
	problem string
}

// fail blames the line of key or, if that is absent, of what should hold it.
func (l *loader) fail(key []string, problem string) {
	for _, m := range l.mistakes {
		if n := min(len(m.key), len(key)); slices.Equal(m.key[:n], key[:n]) {
			return
		}
	}
	line := 0
	for n := len(key); n > 0 && line == 0; n-- {
		line = l.lines[strings.Join(key[:n], "\n")]
	}
	l.mistakes = append(l.mistakes, mistake{max(line, 1), key, problem})
}

func (l *loader) err() error {
	slices.SortStableFunc(l.mistakes, func(a, b mistake) int { return a.line - b.line })
	var errs []error
	for _, m := range l.mistakes {
		text := m.problem
		if len(m.key) > 0 {
			text = strings.Join(m.key, ".") + ": " + text
		}
		errs = append(errs, fmt.Errorf("%s:%d: %s", l.path, m.line, action.Visible(text)))
	}
	return errors.Join(errs...)
}

// readSmall returns a file's contents without a byte-order mark.
func readSmall(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func (l *loader) parse() (value, error) {
	data, err := readSmall(l.path)
	if err != nil {
		return value{}, err
	}
	data, fenceLine := yamlfile.Clean(data)
	if fenceLine > 0 {
		return value{}, fmt.Errorf("%s:%d: %s", l.path, fenceLine, yamlfile.FenceProblem)
	}
	root := value{loader: l}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root.Node == nil:
			return root, fmt.Errorf("%s:1: the file is empty: it needs at least listen and mode", l.path)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			parts := syntaxError.FindStringSubmatch(err.Error())
			line, _ := strconv.Atoi(parts[1])
			return root, fmt.Errorf("%s:%d: this is not valid YAML: %s; check that the file is UTF-8, indented with spaces, and its quotation marks paired",
				l.path, max(line, 1), action.Visible(parts[2]))
		case document.Content[0].Tag == "!!null":
		case root.Node != nil:
			return root, fmt.Errorf("%s:%d: a second document starts here: a guard file has one", l.path, document.Line)
		default:
			root.Node = document.Content[0]
		}
	}
}

// A value is a node of the file, with the key that leads to it.
type value struct {
	*yaml.Node
	loader *loader
	key    []string
}

func (v value) fail(problem string) { v.loader.fail(v.key, problem) }

func (v value) child(name string, line int, n *yaml.Node) value {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	key := append(slices.Clone(v.key), name)
	v.loader.lines[strings.Join(key, "\n")] = line
	return value{n, v.loader, key}
}

// pairs visits a mapping's values, under the names that spell gives their keys.
func (v value) pairs(spell func(string) string, visit func(name string, v value)) map[string]bool {
	seen := map[string]bool{}
	if v.Kind != yaml.MappingNode && v.Tag != "!!null" {
		v.fail("write this as keys and values, each as key: value")
		return seen
	}
	for pair := range slices.Chunk(v.Content, 2) {
		name := spell(pair[0].Value)
		if child := v.child(name, pair[0].Line, pair[1]); seen[name] {
			child.fail("it is given twice: remove one")
		} else {
			seen[name] = true
			visit(name, child)
		}
	}
	return seen
}

func (v value) fields(known map[string]func(value), required ...string) {
	spell := func(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }
	seen := v.pairs(spell, func(name string, field value) {
		if read, ok := known[name]; ok {
			read(field)
		} else {
			field.fail("there is no such key here: use " + strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	})
	for _, name := range required {
		if !seen[name] {
			v.loader.fail(append(slices.Clone(v.key), name), "it is missing")
		}
	}
}

// each visits the items of a list, or a lone item.
func (v value) each(visit func(value)) {
	items := v.Content
	if v.Kind != yaml.SequenceNode && v.Tag != "!!null" {
		items = []*yaml.Node{v.Node}
	}
	for i, item := range items {
		visit(v.child(strconv.Itoa(i), item.Line, item))
	}
}

func (v value) text() string {
	text := strings.TrimSpace(v.Value)
	switch {
	case v.Kind != yaml.ScalarNode:
		v.fail("give one value here")
	case v.Tag == "!!null" || text == "":
		v.fail("it has no value: give one, or remove the key")
	case strings.ContainsAny(text, "“”‘’"):
		v.fail(`it has curly quotation marks: use straight ones (")`)
	}
	return text
}

func (v value) word() string { return strings.ToLower(v.text()) }

func (v value) list() (words []string) {
	v.each(func(v value) { words = append(words, v.text()) })
	return words
}

func (v value) boolean() bool {
	yes := slices.Contains([]string{"true", "yes", "on"}, v.word())
	if !yes && !slices.Contains([]string{"false", "no", "off"}, v.word()) {
		v.fail("write true or false")
	}
	return yes
}

func (v value) duration() time.Duration {
	d, err := time.ParseDuration(strings.ReplaceAll(v.word(), " ", ""))
	if err != nil || d <= 0 {
		v.fail("write a length of time with its unit, such as 30s, 5m or 1h")
	}
	return d
}

func (v value) url() *url.URL {
	u, err := url.Parse(v.text())
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		v.fail("write a URL without a password, such as http://127.0.0.1:3000")
		return &url.URL{}
	}
	return u
}

// path is relative to the guard file.
func (v value) path() string {
	if filepath.IsAbs(v.text()) {
		return v.text()
	}
	return filepath.Join(filepath.Dir(v.loader.path), v.text())
}

func (v value) contents() []byte {
	data, err := readSmall(v.path())
	if err != nil {
		v.fail(err.Error())
	}
	return data
}

func (v value) secret() (secret string) {
	if v.Kind != yaml.MappingNode || len(v.Content) != 2 {
		v.fail("a secret does not belong in this file: write {file: PATH} or {env: NAME}")
		return ""
	}
	v.fields(map[string]func(value){
		"file": func(v value) { secret = string(v.contents()) },
		"env":  func(v value) { secret = os.Getenv(v.text()) },
	})
	if secret = strings.TrimSpace(secret); secret == "" {
		v.fail("the file or variable that it names is empty or not set")
	}
	return secret
}
