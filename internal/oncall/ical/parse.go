package ical

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest calendar that Parse reads.
const MaxSize = 8 << 20

const maxDepth = 8

// An Error is a mistake in a calendar. Line is 0 if it concerns the whole.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

func errorAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

type property struct {
	line        int
	name, value string
	params      map[string]string
}

type component struct {
	line       int
	name       string
	properties []property
	children   []*component
	// strayLine is the error for an event's first line that is no property.
	// datesInDoubt means that such a line may bear on when the event ends.
	strayLine    error
	datesInDoubt bool
}

// get returns the first property of that name, or one with line 0.
func (c *component) get(name string) property {
	for _, p := range c.properties {
		if p.name == name {
			return p
		}
	}
	return property{}
}

func (p property) present() bool { return p.line != 0 }

var unescapeText = strings.NewReplacer(`\\`, `\`, `\,`, ",", `\;`, ";", `\n`, " ", `\N`, " ")

func (p property) text() string { return unescapeText.Replace(p.value) }

// Text returns a calendar file as UTF-8 without a byte order mark. Lines are
// left folded, but never in the middle of a character.
func Text(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither decoder fails
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded)), "\n")
	for i := len(lines) - 1; i > 0; i-- {
		if line := lines[i]; continues(line) {
			rest := 1
			for rest < min(len(line), 4) && line[rest]&0xc0 == 0x80 {
				rest++
			}
			lines[i-1], lines[i] = lines[i-1]+line[1:rest], line[:1]+line[rest:]
		}
	}
	return strings.Join(lines, "\n")
}

func continues(line string) bool { return line != "" && (line[0] == ' ' || line[0] == '\t') }

// parseTree returns a root whose children are the file's VCALENDARs.
func parseTree(data []byte) (*component, error) {
	if len(data) > MaxSize {
		return nil, errorAt(0, "the calendar is larger than %d MiB", MaxSize>>20)
	}
	open := []*component{{}}
	lines := strings.Split(Text(data), "\n")
	for i := 0; i < len(lines); {
		var whole strings.Builder
		first := i + 1
		whole.WriteString(lines[i])
		for i++; i < len(lines) && (lines[i] == "" || continues(lines[i])); i++ {
			whole.WriteString(lines[i][min(1, len(lines[i])):])
		}
		if strings.TrimSpace(whole.String()) == "" {
			continue
		}
		p, ok := parseProperty(first, strings.TrimSpace(whole.String()))
		inner, name := open[len(open)-1], strings.ToUpper(p.value)
		switch {
		case len(open) == 1 && (p.name != "BEGIN" || name != "VCALENDAR"):
			return nil, errorAt(first, "this is not iCalendar: BEGIN:VCALENDAR was expected")
		case !ok:
			err := errorAt(first, "expected NAME:VALUE; a continued line must start with a space")
			if len(open) < 3 || open[2].name != "VEVENT" {
				return nil, err
			}
			event := open[2]
			event.strayLine = cmp.Or(event.strayLine, err)
			event.datesInDoubt = event.datesInDoubt || aboutTime.MatchString(whole.String())
		case p.name == "BEGIN" && len(open) > maxDepth:
			return nil, errorAt(first, "components are nested more than %d deep", maxDepth)
		case p.name == "BEGIN":
			child := &component{line: first, name: name}
			inner.children, open = append(inner.children, child), append(open, child)
		case p.name == "END" && name != inner.name:
			return nil, errorAt(first, "this END does not match the BEGIN on line %d", inner.line)
		case p.name == "END":
			open = open[:len(open)-1]
		default:
			inner.properties = append(inner.properties, p)
		}
	}
	switch {
	case len(open) > 1:
		return nil, errorAt(open[len(open)-1].line, "this BEGIN has no END: the calendar is cut short")
	case len(open[0].children) == 0:
		return nil, errorAt(0, "the calendar is empty")
	}
	return open[0], nil
}

// parseProperty reads NAME;PARAM=VALUE;PARAM="QUOTED":VALUE.
func parseProperty(line int, text string) (property, bool) {
	p := property{line: line}
	start, quoted := 0, false
	for i, r := range text {
		switch {
		case r == '"':
			quoted = !quoted
		case quoted || r != ';' && r != ':':
		case start == 0:
			p.name, start = strings.ToUpper(strings.TrimSpace(text[:i])), i+1
		default:
			if p.params == nil {
				p.params = map[string]string{}
			}
			name, value, _ := strings.Cut(text[start:i], "=")
			p.params[strings.ToUpper(strings.TrimSpace(name))], start = strings.Trim(value, `" `), i+1
		}
		if r == ':' && !quoted {
			p.value = strings.TrimSpace(text[i+1:])
			return p, !strings.ContainsFunc(p.name, func(r rune) bool { return r <= ' ' || r > '~' || r == '=' })
		}
	}
	return p, false
}
