package match

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// maxOverrides bounds the combinations of method, host and path in a request.
const maxOverrides = 16

// HTTP matches a request. body may be nil. A request with more readings than
// can be followed falls under every HTTP pattern.
func (s *Set) HTTP(method string, u *url.URL, header http.Header, body []byte) Result {
	c := claims{methods: []string{method}, hosts: []string{foldHost(u.Host)}, paths: []string{escapedPath(u)}}
	c.method(method)
	c.readHeader(header)
	c.readForm(u.RawQuery)
	if len(body) > 0 {
		c.readBody(method, header, body)
	}
	everything := Result{Patterns: slices.Clone(s.byKind[HTTP]), Unnamed: true}
	if len(c.methods)*len(c.hosts)*len(c.paths) > maxOverrides {
		return everything
	}
	found := Result{Unnamed: c.unreadable}
	for _, path := range c.paths {
		all, irregular := readings(path)
		if all == nil {
			return everything
		}
		found.Unnamed = found.Unnamed || irregular
		for _, host := range c.hosts {
			for _, method := range c.methods {
				s.request(method, host, all, &found)
			}
		}
	}
	return found
}

// request matches every reading of one path. Only the first, the path as
// spelt, has to be named: an id may well hold an encoded slash.
func (s *Set) request(method, host string, all []reading, found *Result) {
	for i, p := range all {
		named, others := s.routes(method, host, p)
		if named != nil || i == 0 {
			found.add(named)
		}
		found.Patterns = append(found.Patterns, others...)
		if method == http.MethodHead { // servers answer it by running the GET
			if named, others = s.routes(http.MethodGet, host, p); named != nil {
				found.add(named)
			}
			found.Patterns = append(found.Patterns, others...)
		}
	}
}

// escapedPath is the path as it was typed. URL.EscapedPath re-encodes the
// decoded path, losing each %2F, if any other character was left unescaped.
func escapedPath(u *url.URL) string {
	if u.RawPath != "" && unescape(u.RawPath) == u.Path {
		return u.RawPath
	}
	return u.EscapedPath()
}

// claims are the methods, hosts and paths that a request asks to be read as.
type claims struct {
	methods, hosts, paths []string
	unreadable            bool
}

func note(list *[]string, value string) {
	if len(*list) <= maxOverrides && !slices.Contains(*list, value) {
		*list = append(*list, value)
	}
}

func (c *claims) method(values string) {
	for value := range strings.SplitSeq(values, ",") {
		note(&c.methods, strings.ToUpper(strings.TrimSpace(value)))
	}
}

func (c *claims) readHeader(header http.Header) {
	for name, values := range header {
		for _, value := range values {
			// CGI and its heirs do not tell "_" from "-".
			switch strings.ToLower(strings.ReplaceAll(name, "_", "-")) {
			case "x-http-method-override", "x-http-method", "x-method-override", "x-original-method", "x-forwarded-method":
				c.method(value)
			case "x-original-url", "x-original-uri", "x-rewrite-url", "x-forwarded-uri", "x-forwarded-path", "x-envoy-original-path":
				c.target(strings.TrimSpace(value))
			case "host", "x-host", "x-forwarded-host", "x-original-host", "x-http-host-override":
				for host := range strings.SplitSeq(value, ",") {
					note(&c.hosts, foldHost(host))
				}
			case "forwarded":
				for _, pair := range strings.FieldsFunc(strings.ToLower(value), oneOf(";, ")) {
					if host, ok := strings.CutPrefix(pair, "host="); ok {
						note(&c.hosts, foldHost(strings.Trim(host, `"`)))
					}
				}
			}
		}
	}
}

func (c *claims) target(value string) {
	path, query, _ := strings.Cut(value, "?")
	note(&c.paths, path)
	c.readForm(query)
	if u, err := url.Parse(path); err == nil && u.Host != "" {
		note(&c.hosts, foldHost(u.Host))
		note(&c.paths, escapedPath(u))
	}
}

// overridesMethod reports whether a field is one that frameworks take the
// method from. PHP reads ".method" as "_method", and Rack "[_method]".
func overridesMethod(field string) bool {
	field, _, _ = strings.Cut(strings.TrimLeft(field, " []"), "\x00")
	field, _, _ = strings.Cut(field, "[")
	switch strings.ToLower(strings.TrimRight(field, "]")) {
	case "_method", ".method", "_httpmethod", "$httpmethod", "x-http-method-override", "x-http-method", "x-method-override":
		return true
	}
	return false
}

// readForm is more lenient than url.ParseQuery, as servers are.
func (c *claims) readForm(form string) {
	for pair := range strings.FieldsFuncSeq(form, oneOf("&;")) {
		name, value, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
		if overridesMethod(unescape(name)) {
			c.method(unescape(value))
		}
	}
}

// IsForm reports whether a server may read a request's body as a form. Rack
// does so for a POST that states no type.
func IsForm(method string, header http.Header) bool {
	types := contentTypes(header)
	return strings.EqualFold(method, http.MethodPost) && (len(types) == 0 || slices.ContainsFunc(types, func(t string) bool {
		t = strings.ToLower(t)
		return t == "" || strings.Contains(t, "x-www-form-urlencoded") || strings.Contains(t, "multipart/")
	}))
}

func contentTypes(header http.Header) (types []string) {
	for name, values := range header {
		if strings.EqualFold(name, "Content-Type") {
			types = append(types, values...)
		}
	}
	return types
}

func (c *claims) readBody(method string, header http.Header, body []byte) {
	var object map[string]json.RawMessage
	if strings.EqualFold(method, http.MethodPost) && json.Unmarshal(body, &object) == nil {
		for name, value := range object {
			var text string
			if overridesMethod(name) && json.Unmarshal(value, &text) == nil {
				c.method(text)
			}
		}
	}
	if !IsForm(method, header) {
		return
	}
	c.unreadable = header.Get("Content-Encoding") != ""
	c.readForm(string(body))
	for _, contentType := range contentTypes(header) {
		if strings.Contains(strings.ToLower(contentType), "multipart/") && !c.readParts(contentType, body) {
			c.unreadable = true
		}
	}
}

func (c *claims) readParts(contentType string, body []byte) (ok bool) {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return false
	}
	for parts := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		part, err := parts.NextPart()
		if err != nil {
			return err == io.EOF //nolint:errorlint // a wrapped EOF is a body cut short
		}
		_, disposition, err := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err != nil {
			return false
		}
		if overridesMethod(disposition["name"]) {
			value, _ := io.ReadAll(part) // NextPart reports the same failure
			c.method(string(value))
		}
	}
}

func oneOf(chars string) func(rune) bool {
	return func(r rune) bool { return strings.ContainsRune(chars, r) }
}
