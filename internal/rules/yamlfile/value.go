package yamlfile

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// A Value is a part of a file. A method that finds it to be of the wrong form
// reports that, and returns a zero value. The zero Value is empty.
type Value struct {
	Key  []string // that leads to it
	Line int      // of that key

	node   *yaml.Node
	reader *Reader
}

// Fail reports a mistake in v.
func (v Value) Fail(format string, args ...any) {
	v.reader.Report(Problem{v.Line, v.Key, fmt.Sprintf(format, args...)})
}

// IsEmpty reports whether nothing is written.
func (v Value) IsEmpty() bool {
	return v.node == nil || v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null"
}

// IsMapping reports whether v has the form of keys and values.
func (v Value) IsMapping() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// Has reports whether v is a mapping with this key, in any letter case.
func (v Value) Has(key string) bool {
	for i := 0; v.IsMapping() && i < len(v.node.Content); i += 2 {
		if fieldName(v.node.Content[i].Value) == key {
			return true
		}
	}
	return false
}

// follow resolves an alias. Every node that is read passes through here, and so
// counts towards the limit on expansion.
func (r *Reader) follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	r.expanded += len(n.Value) + 4
	return n
}

func (v Value) child(name string, line int, n *yaml.Node) Value {
	return Value{Key: append(slices.Clip(v.Key), name), Line: line, node: v.reader.follow(n), reader: v.reader}
}

// Pairs yields a mapping's keys as they are written, with their values. Two keys
// may not differ only in letter case.
func (v Value) Pairs() iter.Seq2[string, Value] { return v.pairs(asWritten, strings.ToLower) }

// ExactPairs is Pairs for keys whose letter case matters.
func (v Value) ExactPairs() iter.Seq2[string, Value] { return v.pairs(asWritten, asWritten) }

func asWritten(key string) string { return key }

func fieldName(key string) string { return strings.ReplaceAll(strings.ToLower(key), "-", "_") }

// pairs yields each key by its name, and refuses a second with the same identity.
func (v Value) pairs(name, identity func(key string) string) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.IsMapping() {
			if !v.IsEmpty() {
				v.Fail("expected lines of the form key: value")
			}
			return
		}
		seen := map[string]int{}
		for i := 0; i < len(v.node.Content) && v.reader.expanded <= maxExpanded; i += 2 {
			key := v.reader.follow(v.node.Content[i])
			child := v.child(name(key.Value), key.Line, v.node.Content[i+1])
			switch first := seen[identity(key.Value)]; {
			case key.Kind != yaml.ScalarNode || key.Tag == "!!merge":
				child.Fail("a key must be a plain name; merging with << is not supported")
			case first != 0:
				child.Fail("the key %.80q was already given on line %d", key.Value, first)
			default:
				seen[identity(key.Value)] = key.Line
				v.reader.Seen(child.Key, child.Line)
				if !yield(name(key.Value), child) {
					return
				}
			}
		}
	}
}

// Fields holds a reader for each key that a mapping may have. The keys are in
// lower case, with "_"; a file may use any letter case, and "-".
type Fields map[string]func(Value)

// Fields reads a mapping.
func (v Value) Fields(known Fields, required ...string) {
	for name, field := range v.pairs(fieldName, fieldName) {
		if read, ok := known[name]; ok {
			read(field)
		} else {
			field.Fail("unknown key %.80q; the keys here are %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	for _, name := range required {
		if !v.Has(name) {
			v.reader.Report(Problem{v.Line, append(slices.Clip(v.Key), name), "it is missing"})
		}
	}
}

// Items yields the items of a list, or a lone item.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.IsEmpty() {
			return
		}
		items := v.node.Content
		if v.node.Kind != yaml.SequenceNode {
			items = []*yaml.Node{v.node}
		}
		for i := 0; i < len(items) && v.reader.expanded <= maxExpanded; i++ {
			item := v.child(strconv.Itoa(i), items[i].Line, items[i])
			v.reader.Seen(item.Key, item.Line)
			if !yield(item) {
				return
			}
		}
	}
}

// Text returns a single value, without surrounding blanks.
func (v Value) Text() string {
	if v.IsEmpty() {
		return ""
	}
	if v.node.Kind != yaml.ScalarNode {
		v.Fail(`expected one value; put it in quotes if it holds ": " or starts with a bracket`)
	}
	return strings.TrimSpace(v.node.Value)
}

// Word is Text in lower case.
func (v Value) Word() string { return strings.ToLower(v.Text()) }

// List returns the Text of each of Items.
func (v Value) List() (texts []string) {
	for item := range v.Items() {
		if text := item.Text(); item.node.Kind == yaml.ScalarNode {
			texts = append(texts, text)
		}
	}
	return texts
}

// Bool also takes yes, no, on and off.
func (v Value) Bool() bool {
	word := v.Word()
	yes := slices.Contains([]string{"true", "yes", "on"}, word)
	if !yes && !slices.Contains([]string{"false", "no", "off"}, word) {
		v.Fail("expected true or false")
	}
	return yes
}

// Duration returns a length of time, which is more than zero.
func (v Value) Duration() time.Duration {
	d, err := time.ParseDuration(strings.ReplaceAll(v.Word(), " ", ""))
	if err != nil || d <= 0 {
		v.Fail("expected a length of time, such as 90s, 5m or 1h")
		return 0
	}
	return d
}

// Into returns a field's reader that stores its Text.
func Into(text *string) func(Value) { return func(v Value) { *text = v.Text() } }
