package knownclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

type object = map[string]any

// compact gives plain data as JSON on one line.
func compact(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// A jsonFormat is JSON, perhaps with comments, that lists servers in one section.
type jsonFormat struct {
	section string
	// blank is the content of a file with no settings.
	blank string
	entry func(command []string) any
}

var position = regexp.MustCompile(`line \d+`)

// parse gives content's tree, its outermost object, and the section if it is there.
func (f jsonFormat) parse(content string) (tree hujson.Value, root, section *hujson.Object, err error) {
	if content = strings.TrimPrefix(content, bom); strings.TrimSpace(content) == "" {
		content = f.blank
	}
	if tree, err = hujson.Parse([]byte(content)); err != nil {
		return tree, nil, nil, fmt.Errorf("%s is not valid JSON", position.FindString(err.Error())) // The parser's words may quote a key.
	}
	root, ok := tree.Value.(*hujson.Object)
	if !ok {
		return tree, nil, nil, errors.New("it is not a JSON object")
	}
	if i := indexOf(root, f.section); i >= 0 {
		if section, ok = root.Members[i].Value.Value.(*hujson.Object); !ok {
			return tree, nil, nil, fmt.Errorf("its %s is not a JSON object", f.section)
		}
	}
	return tree, root, section, nil
}

func (f jsonFormat) add(content string, command []string) (string, Extent, error) {
	tree, root, section, err := f.parse(content)
	switch {
	case err != nil || section != nil && indexOf(section, serverName) >= 0:
		return content, "", err
	case section == nil:
		addMember(root, withLineEndsOf(content, "\n  "), f.section, object{serverName: f.entry(command)})
		return pack(content, tree), Section, nil
	default:
		addMember(section, withLineEndsOf(content, "\n    "), serverName, f.entry(command))
		return pack(content, tree), Entry, nil
	}
}

func (f jsonFormat) remove(content string, made Extent) (rest string, blank bool, err error) {
	tree, root, section, err := f.parse(content)
	if err != nil || section == nil {
		return content, false, err
	}
	removeMember(section, serverName)
	if made != Entry && len(section.Members) == 0 {
		removeMember(root, f.section)
	}
	rest = pack(content, tree)
	return rest, slices.Equal(strings.Fields(rest), strings.Fields(f.blank)), nil
}

// pack gives tree as text, with the byte order mark that content had.
func pack(content string, tree hujson.Value) string {
	if strings.HasPrefix(content, bom) {
		return bom + tree.String()
	}
	return tree.String()
}

func indexOf(o *hujson.Object, name string) int {
	return slices.IndexFunc(o.Members, func(m hujson.ObjectMember) bool { return m.Name.Value.(hujson.Literal).String() == name })
}

// addMember puts a member first, where no comment or comma is disturbed.
func addMember(o *hujson.Object, indent, name string, value any) {
	parsed, _ := hujson.Parse([]byte(" " + compact(value)))
	parsed.AfterExtra = nil
	member := hujson.ObjectMember{Name: hujson.Value{BeforeExtra: []byte(indent), Value: hujson.String(name)}, Value: parsed}
	o.Members = slices.Insert(o.Members, 0, member)
}

func removeMember(o *hujson.Object, name string) {
	if i := indexOf(o, name); i >= 0 {
		o.Members = slices.Delete(o.Members, i, i+1)
	}
}
