package httpnorm

import (
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// Header returns the values of the named headers, in any letter case and, as CGI
// and its heirs read them, with "_", "." or any other mark for "-".
func Header(h http.Header, names ...string) (found []string) {
	for key, values := range h {
		for _, name := range names {
			if len(key) == len(name) && strings.EqualFold(Dashed(key), name) {
				found = append(found, values...)
			}
		}
	}
	return found
}

// Dashed returns a header's name with "-" for all but its letters and digits.
func Dashed(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '-'
	}, name)
}

// AnyMethod is what a request asks for if servers could disagree on what it says.
const AnyMethod = "*"

const maxFound = 16

// withMethods adds to found the methods in list, in capitals.
func withMethods(found []string, list string) []string {
	for method := range strings.SplitSeq(list, ",") {
		method = strings.ToUpper(strings.TrimSpace(method))
		if len(found) >= maxFound || strings.ContainsFunc(method, func(r rune) bool { return r < 'A' || r > 'Z' }) {
			method = AnyMethod
		}
		if method != "" && !slices.Contains(found, method) {
			found = append(found, method)
		}
	}
	return found
}

// HeaderMethods returns the methods that headers ask for.
func HeaderMethods(h http.Header) (found []string) {
	for _, list := range Header(h, "X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Method", "X-Forwarded-Method") {
		found = withMethods(found, list)
	}
	return found
}

// padding is what some server skips before a field's name.
const padding = " []\ufeff"

// namesMethod reports whether a field is one that frameworks take the method
// from. PHP reads ".method" as "_method", and Express "[_method]x".
func namesMethod(field string) bool {
	field = strings.TrimLeft(field, padding)
	if end := strings.IndexAny(field, "[]\x00"); end >= 0 {
		field = field[:end]
	}
	switch strings.ToLower(field) {
	case "_method", ".method", "_httpmethod", "$httpmethod", "x-http-method-override", "x-http-method", "x-method-override":
		return true
	}
	return false
}

// FormMethods returns the methods that a query or a form asks for. It does not
// use url.ParseQuery, which skips fields that others read.
func FormMethods(form string) (found []string) {
	for pair := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		if value, ok := methodField(pair); ok {
			found = withMethods(found, value)
		}
	}
	return found
}

func methodField(pair string) (value string, ok bool) {
	decode := func(s string) string { return Unescape(strings.ReplaceAll(s, "+", " ")) }
	name, value, _ := strings.Cut(pair, "=")
	if !namesMethod(decode(name)) {
		return "", false
	}
	return decode(value), true
}

// BodyCounts reports whether a server may let the body of such a request override
// its method. Most do so only for a POST; CakePHP does for any form.
func BodyCounts(method string, h http.Header) bool {
	switch strings.ToUpper(method) {
	case http.MethodPost:
		return true
	case http.MethodPut, http.MethodPatch, http.MethodDelete:
		return mentions(Header(h, "Content-Type"), "x-www-form-urlencoded")
	}
	return false
}

// HasFields reports whether a body is of a type in which servers look for a method.
func HasFields(h http.Header) bool {
	types := Header(h, "Content-Type")
	return isForm(types) || isJSON(types)
}

func isForm(types []string) bool { return isURLEncoded(types) || mentions(types, "multipart/") }

// isURLEncoded follows Rack in taking a body of no type for a form.
func isURLEncoded(types []string) bool {
	return len(types) == 0 || slices.Contains(types, "") || mentions(types, "x-www-form-urlencoded")
}

// isJSON allows for servers that read JSON which is sent as plain text.
func isJSON(types []string) bool { return mentions(types, "json") || mentions(types, "text/plain") }

func mentions(types []string, word string) bool {
	return slices.ContainsFunc(types, func(t string) bool { return strings.Contains(strings.ToLower(t), word) })
}
