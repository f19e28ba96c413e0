package grammar

import (
	"maps"
	"slices"
	"strings"
)

// A node is an object of the parser's JSON. A node of any type is wrapped in an
// object with the type's name as its one key. Where only one type can stand, it is not.
type node map[string]any

func asNode(v any) node {
	n, _ := v.(map[string]any)
	return n
}

func (n node) child(key string) node { return asNode(n[key]) }

func (n node) has(key string) bool { return n[key] != nil }

func (n node) text(key string) string {
	s, _ := n[key].(string)
	return s
}

func (n node) list(key string) (nodes []node) {
	items, _ := n[key].([]any)
	for _, item := range items {
		nodes = append(nodes, asNode(item))
	}
	return nodes
}

// names reads a list of identifiers. Any other element, such as *, is empty.
func (n node) names(key string) (names []string) {
	for _, item := range n.list(key) {
		names = append(names, item.child("String").text("sval"))
	}
	return names
}

// unwrap gives a wrapped node and its type.
func (n node) unwrap() (typeName string, inner node) {
	for key := range n {
		return key, n.child(key)
	}
	return "", nil
}

// walk visits every object beneath v, in a fixed order, with the key that holds it or its list.
func walk(key string, v any, visit func(key string, n node)) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			walk(key, item, visit)
		}
	case map[string]any:
		visit(key, v)
		for _, inner := range slices.Sorted(maps.Keys(v)) {
			walk(inner, v[inner], visit)
		}
	}
}

func tableUse(kind string, table node) Use {
	return Use{kind, table.text("schemaname"), table.text("relname")}
}

// namedUse takes a name of one or more parts.
func namedUse(kind string, parts []string) Use {
	if len(parts) == 0 {
		return Use{Kind: kind}
	}
	last := len(parts) - 1
	return Use{kind, strings.Join(parts[max(last-1, 0):last], ""), parts[last]}
}

func quote(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == "" {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
