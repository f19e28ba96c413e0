package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/yett/internal/action"
	"go.yaml.in/yaml/v3"
)

// A template is text in which {NAME} stands for a value, {A|B} for the first that is
// there, {AMOUNT in CURRENCY} for money, {all NAME} for a list, and {words NAME} for a
// name in camel case, spelt out. A part in brackets is left out if it lacks a value. Of
// several texts, divided by ||, the first that lacks none is used.
type template [][]part

type part struct {
	// pieces are text and names by turns.
	pieces   []string
	optional bool
}

var (
	optionalPart = regexp.MustCompile(`\[[^\]]*\]|[^\[]+`)
	braces       = regexp.MustCompile(`[{}]`)
)

func parseTemplate(text string) (t template) {
	if text == "" {
		return nil
	}
	for choice := range strings.SplitSeq(text, " || ") {
		var parts []part
		for _, text := range optionalPart.FindAllString(choice, -1) {
			parts = append(parts, part{braces.Split(strings.Trim(text, "[]"), -1), text[0] == '['})
		}
		t = append(t, parts)
	}
	return t
}

// UnmarshalYAML reads a template from a string.
func (t *template) UnmarshalYAML(node *yaml.Node) error {
	*t = parseTemplate(node.Value)
	return nil
}

// render passes each value through show. It gives "" if every text lacks one.
func (t template) render(v *values, show func(string) string) string {
choices:
	for _, parts := range t {
		var text string
		for _, p := range parts {
			rendered, whole := p.render(v, show)
			if !whole && !p.optional {
				continue choices
			}
			text += rendered
		}
		return text
	}
	return ""
}

func (p part) render(v *values, show func(string) string) (text string, whole bool) {
	for i, piece := range p.pieces {
		if i%2 == 0 {
			text += piece
			continue
		}
		value := v.shown(piece, show)
		if value == "" {
			return "", false
		}
		text += value
	}
	return text, true
}

// shown gives the text for what stands between braces, or "".
func (v *values) shown(reference string, show func(string) string) string {
	if name, ok := strings.CutPrefix(reference, "all "); ok {
		return v.listed(name, show)
	}
	reference, inWords := strings.CutPrefix(reference, "words ")
	name, currency, isMoney := strings.Cut(reference, " in ")
	switch value := v.get(name); {
	case value == "":
		return ""
	case isMoney:
		return v.Profile.money(value, v.get(currency))
	case inWords && isWord(value):
		return spellOut(value)
	default:
		return show(value)
	}
}

// maxListed is how many values of a list a sentence names. It counts the rest.
const maxListed = 3

// listed names every field below name, so that a call on many things never reads as a call on one.
func (v *values) listed(name string, show func(string) string) string {
	if v.from == nil {
		return ""
	}
	var items []string
	for _, f := range v.from.all() {
		if under(f.name, name) {
			items = append(items, show(f.value))
		}
	}
	if v.from.partial {
		return ""
	}
	if more := len(items) - maxListed; more > 0 {
		items = append(items[:maxListed], strconv.Itoa(more)+" more")
	}
	return action.JoinList(items, "and")
}

// spellOut turns DeleteDBInstance into "Delete DB instance".
func spellOut(name string) string {
	isUpper := func(i int) bool { return name[i] >= 'A' && name[i] <= 'Z' }
	var text []byte
	for i := range len(name) {
		startsWord := isUpper(i) && i+1 < len(name) && name[i+1] >= 'a' && name[i+1] <= 'z'
		switch {
		case i > 0 && startsWord:
			text = append(text, ' ', name[i]-'A'+'a')
		case i > 0 && isUpper(i) && !isUpper(i-1):
			text = append(text, ' ', name[i])
		default:
			text = append(text, name[i])
		}
	}
	return string(text)
}

// maxWord is the length at which a value in a sentence is cut.
const maxWord = 200

// isWord reports whether s can stand in a sentence and not pass for more of it.
func isWord(s string) bool {
	return s != "" && len(s) <= maxWord && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_./:@+~=", r)
	})
}

// quote returns a value from a request as a sentence shows it.
func quote(value string) string {
	switch {
	case isWord(value):
		return value
	case len(value) > maxWord:
		return fmt.Sprintf("%.*q…", maxWord, value)
	}
	return strconv.Quote(value)
}

var symbols = map[string]string{"usd": "$", "eur": "€", "gbp": "£"}

// money writes out an amount that is given in a currency's smallest unit.
func (p *Profile) money(amount, currency string) string {
	units, err := strconv.ParseInt(amount, 10, 64)
	if currency = strings.ToLower(currency); err != nil || len(currency) != 3 || !isWord(currency) {
		return quote(amount) + " (in cents, or the currency's smallest unit)"
	}
	decimals := 2
	for n, currencies := range p.Decimals {
		if slices.Contains(currencies, currency) {
			decimals = n
		}
	}
	digits, negative := strings.CutPrefix(strconv.FormatInt(units, 10), "-")
	digits = strings.Repeat("0", max(decimals+1-len(digits), 0)) + digits
	point := len(digits) - decimals
	text := strings.TrimSuffix(digits[:point]+"."+digits[point:], ".")
	for at := point - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	if symbols[currency] == "" {
		text += " " + strings.ToUpper(currency)
	}
	if negative {
		return "-" + symbols[currency] + text
	}
	return symbols[currency] + text
}
