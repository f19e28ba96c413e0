package spelling

import (
	"net/http"
	"slices"
	"strings"
)

// Header returns the values of the named headers, in any letter case and, as CGI
// and its heirs read them, with "_" for "-".
func Header(h http.Header, names ...string) (found []string) {
	for key, values := range h {
		for _, name := range names {
			if len(key) == len(name) && strings.EqualFold(strings.ReplaceAll(key, "_", "-"), name) {
				found = append(found, values...)
			}
		}
	}
	return found
}

// HeaderMethods returns the methods that headers ask for. Like FormMethods and
// BodyMethods, it gives them as they were sent: each may be a list, in any case.
func HeaderMethods(h http.Header) []string {
	return Header(h, "X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Method", "X-Forwarded-Method")
}

// padding is what some server skips before a field's name.
const padding = " []"

// namesMethod reports whether a field is one that frameworks take the method
// from. PHP reads ".method" as "_method", and Rack "[_method]".
func namesMethod(field string) bool {
	field, _, _ = strings.Cut(strings.TrimLeft(field, padding), "\x00")
	field, _, _ = strings.Cut(field, "[")
	switch strings.ToLower(strings.TrimRight(field, "]")) {
	case "_method", ".method", "_httpmethod", "$httpmethod", "x-http-method-override", "x-http-method", "x-method-override":
		return true
	}
	return false
}

// FormMethods returns the methods that a query or a form asks for. It does not
// use url.ParseQuery, which skips fields that others read.
func FormMethods(form string) (found []string) {
	for pair := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		if name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "="); namesMethod(Unescape(name)) {
			found = append(found, Unescape(value))
		}
	}
	return found
}

// IsForm reports whether a server may read a POST's body as a form. Rack does so
// for one that states no type.
func IsForm(h http.Header) bool {
	types := Header(h, "Content-Type")
	return isURLEncoded(types) || mentions(types, "multipart/")
}

func isURLEncoded(types []string) bool {
	return len(types) == 0 || slices.Contains(types, "") || mentions(types, "x-www-form-urlencoded")
}

// IsJSON reports whether a server may read a POST's body as JSON.
func IsJSON(h http.Header) bool { return mentions(Header(h, "Content-Type"), "json") }

func mentions(types []string, word string) bool {
	return slices.ContainsFunc(types, func(t string) bool { return strings.Contains(strings.ToLower(t), word) })
}
