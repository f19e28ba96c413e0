package route

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
)

// ReadMethods returns r's method, and any that a header or the query asks to
// put in its place.
func ReadMethods(r *http.Request) []string {
	found := WithMethods([]string{r.Method}, r.Method)
	found = WithMethods(found, headerValues(r.Header, "X-Http-Method-Override", "X-Http-Method", "X-Method-Override")...)
	return WithMethods(found, formOverrides(r.URL.RawQuery)...)
}

// WithMethods adds those of names that are HTTP methods, however spelt.
func WithMethods(found []string, names ...string) []string {
	for _, list := range names {
		for name := range strings.SplitSeq(list, ",") {
			name = strings.ToUpper(strings.TrimSpace(name))
			if !slices.Contains(found, name) && slices.Contains(methods, name) {
				found = append(found, name)
			}
		}
	}
	return found
}

// headerValues also finds a name written with underscores, as CGI would.
func headerValues(h http.Header, names ...string) []string {
	var found []string
	for key, values := range h {
		if key == "" || key[0] != 'X' {
			continue
		}
		key = strings.ReplaceAll(key, "_", "-")
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, key) }) {
			found = append(found, values...)
		}
	}
	return found
}

// isOverride knows that PHP reads a dot in a field's name as an underscore.
func isOverride(field string) bool {
	field = strings.TrimLeft(field, " +")
	return strings.EqualFold(field, "_method") || strings.EqualFold(field, ".method")
}

// formOverrides does not use url.ParseQuery, which skips fields that others read.
func formOverrides(form string) []string {
	var found []string
	for field := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		if name, value, _ := strings.Cut(field, "="); isOverride(decode(name)) {
			found = append(found, decode(strings.ReplaceAll(value, "+", " ")))
		}
	}
	return found
}

// IsForm reports whether frameworks commonly look for _method in r's body.
func IsForm(r *http.Request) bool {
	kind := strings.ToLower(strings.Join(r.Header["Content-Type"], ","))
	return r.ContentLength != 0 && (kind == "" || strings.Contains(kind, "form") || strings.Contains(kind, "multipart"))
}

// BodyOverrides returns the _method fields of a form or a JSON object. It
// reports false for a body that it cannot read.
func BodyOverrides(h http.Header, body []byte) (found []string, ok bool) {
	if h.Get("Content-Encoding") != "" || len(h["Content-Type"]) > 1 {
		return nil, false
	}
	kind := strings.ToLower(h.Get("Content-Type"))
	switch {
	case strings.Contains(kind, "multipart"):
		_, params, _ := mime.ParseMediaType(h.Get("Content-Type"))
		return multipartOverrides(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	case strings.Contains(kind, "json"):
		var object struct {
			Method string `json:"_method"`
		}
		if json.Unmarshal(body, &object) == nil {
			return []string{object.Method}, true
		}
	}
	return formOverrides(string(body)), true
}

func multipartOverrides(form *multipart.Reader) (found []string, ok bool) {
	for {
		part, err := form.NextPart()
		if err != nil {
			return found, errors.Is(err, io.EOF)
		}
		if part.FormName() == "" {
			return nil, false
		}
		if isOverride(part.FormName()) {
			value, _ := io.ReadAll(part)
			found = append(found, string(value))
		}
	}
}
