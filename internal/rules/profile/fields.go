package profile

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"example.com/yett/internal/rules/httpnorm"
)

// The limits past which a body counts as unreadable.
const (
	maxFields    = 10_000
	maxFieldName = 512
)

// A field is a value in a query, a form or JSON. Its name has a dot for each level of
// nesting: a[b] and {"a": {"b": 1}} are both a.b.
type field struct {
	name, value string
	// doubtful is set if a server may overlook it. It can then only tighten a verdict.
	doubtful bool
}

// fields are those of a call's query and body together, as most servers merge them.
// A name that is given twice is there twice, since servers differ on which counts.
type fields struct {
	call *Call
	// opaque is set if the body is content, such as a file, and has no fields.
	opaque bool
	parsed bool
	list   []field
	// partial is set if the call may have other fields than those in list.
	partial bool
}

func (f *fields) hasBody() bool {
	return !f.opaque && (f.call.Action.Body.Streamed || f.call.Action.Body.Size > 0)
}

// all reads the fields when they are first needed.
func (f *fields) all() []field {
	if !f.parsed {
		f.parsed = true
		f.addForm(f.call.URL.RawQuery, f.hasBody())
		if f.hasBody() {
			f.addBody()
		}
	}
	return f.list
}

func (f *fields) addBody() {
	body, header := f.call.Body, f.call.Action.Header
	types := strings.ToLower(strings.Join(httpnorm.Header(header, "Content-Type"), ","))
	isForm := types == "" || strings.Contains(types, "x-www-form-urlencoded")
	switch {
	case !f.call.whole() || httpnorm.IsEncoded(header) || strings.Contains(types, "multipart/") || !utf8.Valid(body):
		f.partial = true
	case isJSON(body):
		f.addJSON(body)
		if isForm { // Some servers go by the type, and others by the content.
			for one := range formFields(string(body)) {
				if isWord(one.name) {
					f.add(field{one.name, one.value, true})
				}
			}
		}
	case isForm && !bytes.ContainsAny(body[:1], "{[ \t\r\n/\x00") && !bytes.HasPrefix(body, []byte("\ufeff")):
		f.addForm(string(body), false)
	default:
		f.partial = true
	}
}

func isJSON(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) > 0 && (body[0] == '{' || body[0] == '[') && json.Valid(body)
}

func (f *fields) add(one field) {
	if len(f.list) == maxFields || len(one.name) > maxFieldName {
		f.partial = true
		return
	}
	f.list = append(f.list, one)
}

func (f *fields) addForm(form string, doubtful bool) {
	for one := range formFields(form) {
		one.doubtful = one.doubtful || doubtful
		f.add(one)
	}
}

var brackets = strings.NewReplacer("[]", "", "[", ".", "]", "")

// formFields yields a form's fields, and also those that a server finds if it splits at semicolons.
func formFields(form string) iter.Seq[field] {
	decode := func(s string) string { return httpnorm.Unescape(strings.ReplaceAll(s, "+", " ")) }
	return func(yield func(field) bool) {
		for pair := range strings.SplitSeq(form, "&") {
			pairs := []string{pair}
			if _, rest, found := strings.Cut(pair, ";"); found {
				pairs = append(pairs, slices.DeleteFunc(strings.Split(rest, ";"), func(s string) bool { return !strings.Contains(s, "=") })...)
			}
			for i, pair := range pairs {
				spelt, value, _ := strings.Cut(pair, "=")
				spelt = decode(spelt)
				name := strings.Trim(brackets.Replace(spelt), ". ")
				if name != "" && !yield(field{name, decode(value), i > 0 || name != spelt}) {
					return
				}
			}
		}
	}
}

// addJSON adds every value of valid JSON. An array adds no level to a name.
func (f *fields) addJSON(body []byte) {
	var name string
	var parents []string
	var arrays int
	for t := json.NewTokenizer(body); t.Next() && !f.partial; {
		switch {
		case t.Delim == '[':
			parents, arrays = append(parents, name), arrays+1
		case t.Delim == ']':
			name, parents, arrays = parents[len(parents)-1], parents[:len(parents)-1], arrays-1
		case t.Delim == '{':
			parents = append(parents, name)
		case t.Delim == '}':
			name, parents = parents[len(parents)-1], parents[:len(parents)-1]
		case t.Delim != 0:
		case t.Value.String() && isKey(body, t.Remaining()):
			// An empty name would pass its members off as its parent's.
			name = join(parents[len(parents)-1], cmp.Or(string(t.String()), `""`))
			f.partial = len(name) > maxFieldName
		case t.Value.String():
			f.add(field{name, string(t.String()), arrays > 0})
		case t.Value.Null():
			f.add(field{name, "", arrays > 0})
		default:
			f.add(field{name, string(t.Value), arrays > 0})
		}
	}
}

// isKey reports whether a colon comes next. The tokenizer's own IsKey is also set for
// a string that follows an empty object in an array.
func isKey(body []byte, remaining int) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body[len(body)-remaining:], " \t\r\n"), []byte(":"))
}

func join(parent, name string) string {
	if parent == "" || name == "" {
		return parent + name
	}
	return parent + "." + name
}

// under reports whether a field's name is parent, or lies below it, in any letter case.
func under(name, parent string) bool {
	return len(name) >= len(parent) && strings.EqualFold(name[:len(parent)], parent) && (len(name) == len(parent) || name[len(parent)] == '.')
}

// get returns the value of the named field, or "", and whether all servers would find just that.
func (f *fields) get(name string) (value string, certain bool) {
	seen := false
	for _, one := range f.all() {
		if !strings.EqualFold(one.name, name) {
			continue
		}
		if one.doubtful || one.name != name || seen && one.value != value {
			return "", false
		}
		value, seen = one.value, true
	}
	return value, !f.partial
}

// within reports whether the call certainly has no fields but those in the lists.
func (f *fields) within(lists ...[]string) bool {
	allowed := slices.Concat(lists...)
	for _, one := range f.all() {
		if !slices.ContainsFunc(allowed, func(parent string) bool { return under(one.name, parent) }) {
			return false
		}
	}
	return !f.partial
}
