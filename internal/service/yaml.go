package service

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fields holds a reader for each key that a mapping may have.
type fields map[string]func(value *yaml.Node, at place)

func (l *loader) fields(n *yaml.Node, at place, known fields) {
	for key, value := range l.pairs(n) {
		name := strings.ToLower(key.Value)
		read := known[name]
		if read == nil {
			l.atLine(key.Line, "unknown key %.80q; the keys here are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
			continue
		}
		l.file.Lines[at.in(name)] = key.Line
		read(value, at.in(name))
	}
}

// pairs yields the keys and values of a mapping, each key once.
func (l *loader) pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || isNull(n) {
			return
		}
		if n.Kind != yaml.MappingNode {
			l.atLine(n.Line, "expected lines of the form key: value")
			return
		}
		seen := map[string]int{}
		for i := 0; i < len(n.Content) && l.expanded <= maxExpanded; i += 2 {
			key := l.follow(n.Content[i])
			name := strings.ToLower(key.Value)
			switch first := seen[name]; {
			case key.Kind != yaml.ScalarNode || key.Tag == "!!merge":
				l.atLine(key.Line, "a key must be a plain name; merging with << is not supported")
			case first != 0:
				l.atLine(key.Line, "the key %.80q was already given on line %d", key.Value, first)
			default:
				if seen[name] = key.Line; !yield(key, l.follow(n.Content[i+1])) {
					return
				}
			}
		}
	}
}

// follow resolves an alias. Every node that is read passes through here, and so
// counts towards the limit on expansion.
func (l *loader) follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	l.expanded += len(n.Value) + 4
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func (l *loader) text(n *yaml.Node) string {
	if n.Kind != yaml.ScalarNode {
		l.atLine(n.Line, `expected one value; put it in quotes if it holds ": " or starts with a bracket`)
	}
	if isNull(n) {
		return ""
	}
	return strings.TrimSpace(n.Value)
}

func (l *loader) word(n *yaml.Node) string { return strings.ToLower(l.text(n)) }

func (l *loader) into(field *string) func(*yaml.Node, place) {
	return func(n *yaml.Node, _ place) { *field = l.text(n) }
}

// list reads a list of values, or a single one.
func (l *loader) list(n *yaml.Node, at place) (values []string) {
	items := n.Content
	if isNull(n) {
		return nil
	} else if n.Kind != yaml.SequenceNode {
		items = []*yaml.Node{n}
	}
	for _, item := range items {
		if l.expanded > maxExpanded {
			break
		}
		value := l.follow(item)
		if text := l.text(value); value.Kind == yaml.ScalarNode {
			l.file.Lines[at.in(strconv.Itoa(len(values)))] = item.Line
			values = append(values, text)
		}
	}
	return values
}
