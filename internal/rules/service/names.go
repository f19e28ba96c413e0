package service

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

func isPerson(people []Person, name string) bool {
	return slices.ContainsFunc(people, func(p Person) bool { return p.Name == name })
}

func (p Person) is(who string) bool {
	return who != "" && (strings.EqualFold(who, p.Name) || strings.EqualFold(who, p.Email))
}

// holders returns the approvers that a shift names. Its attendees decide. The
// summary counts only to choose among them, or if there are none; and it alone
// can name the organiser, who attends every entry that they make.
func holders(s Shift, people []Person) []string {
	summary := words(s.Summary)
	var attending, chosen []string
	for _, p := range people {
		attends := slices.ContainsFunc(s.Who, p.is)
		if attends {
			attending = append(attending, p.Name)
		}
		if (attends || len(s.Who) == 0 || p.is(s.Organiser)) && (mentions(summary, p.Name) || mentions(summary, p.Email)) {
			chosen = append(chosen, p.Name)
		}
	}
	if len(chosen) > 0 {
		return chosen
	}
	return attending
}

// words returns the words of text in lower case, with a space on both sides of
// each. A name or address is one word, so that sre-one is not found in
// sre-one-contractor or sre-one@elsewhere.example.
func words(text string) string {
	out := []string{""}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark, unicode.Hyphen) && !strings.ContainsRune("_.@+'", r)
	}) {
		out = append(out, strings.Trim(word, ".@'"))
	}
	return strings.Join(append(out, ""), " ")
}

func mentions(summary, name string) bool {
	name = words(name)
	return strings.TrimSpace(name) != "" && strings.Contains(summary, name)
}

func describe(s Shift) string {
	if len(s.Who) == 0 {
		return fmt.Sprintf("%.100q", s.Summary)
	}
	return fmt.Sprintf("%.100q for %.100q", s.Summary, strings.Join(s.Who, ", "))
}
