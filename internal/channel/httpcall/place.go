package httpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/httpnorm"
	"example.com/yett/internal/rules/profile"
)

// This file puts a secret in a path or a body. It goes only where its credential
// says, wherever else a request has the placeholder.

// maxFieldBody is the largest body in which a field is set.
const maxFieldBody = 16 << 20

// cutPath returns what follows the place of c's secret in an escaped path. That place
// must be empty, or hold the placeholder.
func cutPath(c credential.Credential, path string) (rest string, err error) {
	after, found := strings.CutPrefix(path, c.Field)
	place, _, _ := strings.Cut(after, "/")
	if !found || place != "" && !credential.IsPlaceholder(httpnorm.Unescape(place)) {
		return "", fmt.Errorf("the secret goes in the path: start that with %s%s", c.Field, credential.Placeholder)
	}
	return after[len(place):], nil
}

func (x *exchange) placeInPath() error {
	u := x.request.URL
	rest, err := cutPath(x.Credential, u.EscapedPath())
	if err != nil {
		return err
	}
	u.RawPath = (&url.URL{Path: x.Credential.Field + string(x.Secret)}).EscapedPath() + rest
	u.Path, err = url.PathUnescape(u.RawPath)
	return err
}

func contentType(h http.Header) string {
	name, _, _ := strings.Cut(strings.ToLower(h.Get("Content-Type")), ";")
	return strings.TrimSpace(name)
}

const formType = "application/x-www-form-urlencoded"

func takesFields(h http.Header) bool {
	t := contentType(h)
	return !httpnorm.IsEncoded(h) && (t == "" || t == formType || strings.HasSuffix(t, "json"))
}

// checkPlace says why a has no place for c's secret, if it has none.
func checkPlace(c credential.Credential, a action.Action, u *url.URL) (err error) {
	switch {
	case c.Kind == credential.Path:
		_, err = cutPath(c, u.EscapedPath())
	case c.Kind == credential.Body && (a.Operation == http.MethodGet || a.Operation == http.MethodHead || !takesFields(a.Header)):
		err = fmt.Errorf("the secret goes in the field %s: send a form or a JSON object, uncompressed", c.Field)
	}
	return err
}

// placeInBody sets the credential's field, in place of any that the agent sent.
func (x *exchange) placeInBody(ctx context.Context) error {
	if x.request.Header.Get("Content-Type") == "" {
		x.request.Header.Set("Content-Type", formType)
	}
	return x.editFields(ctx, x.Credential.Field, string(x.Secret))
}

// dropRepeats removes a field in which a tool repeats its placeholder, since the target
// would take that for the key.
func (x *exchange) dropRepeats(ctx context.Context) error {
	p := profile.For(x.Credential, x.request.URL).Profile
	if p == nil || len(p.AlsoSentAs) == 0 || x.body.source == nil || x.body.length < 0 || x.body.length > smallBody || !takesFields(x.request.Header) {
		return nil
	}
	if err := x.body.buffer(ctx, smallBody); err != nil {
		return err
	}
	for _, name := range p.AlsoSentAs {
		if bytes.Contains(x.body.content, []byte(name)) && bytes.Contains(x.body.content, []byte(credential.Placeholder)) {
			_ = x.editFields(ctx, name, "") // A body that is no object has no such field.
		}
	}
	return nil
}

// editFields gives a top-level field of the body a value. An empty one removes the field.
func (x *exchange) editFields(ctx context.Context, name, value string) (err error) {
	if err := x.body.buffer(ctx, maxFieldBody); errors.Is(err, errBodyTooLong) {
		return fmt.Errorf("a body that carries the secret is limited to %d MiB", maxFieldBody>>20)
	} else if err != nil {
		return err
	}
	content := x.body.content
	if strings.HasSuffix(contentType(x.request.Header), "json") || bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		content, err = setMember(content, name, value)
	} else {
		content = setFormField(content, name, value)
	}
	if err == nil {
		x.body.content, x.body.length = content, int64(len(content))
	}
	return err
}

func setFormField(form []byte, name, value string) []byte {
	pairs := slices.DeleteFunc(strings.Split(string(form), "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return pair == "" || httpnorm.Unescape(key) == name
	})
	// It comes first, so that nothing which the agent wrote can take it into another value.
	if value != "" {
		pairs = slices.Insert(pairs, 0, url.Values{name: {value}}.Encode())
	}
	return []byte(strings.Join(pairs, "&"))
}

func setMember(object []byte, name, value string) ([]byte, error) {
	var members map[string]json.RawMessage
	if len(object) == 0 {
		object = []byte("{}")
	}
	if json.Unmarshal(object, &members) != nil || members == nil {
		return nil, fmt.Errorf("the secret goes in the member %s, and the body is not a JSON object", name)
	}
	delete(members, name)
	if value != "" {
		members[name], _ = json.Marshal(value) // Any string can be written.
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(members)
	return out.Bytes(), err
}

// repeatsKey reports whether a header or parameter holds the placeholder in a place
// where the provider's own tools put their key.
func repeatsKey(c credential.Credential, name string, values ...string) bool {
	if !slices.ContainsFunc(values, func(value string) bool { return credential.IsPlaceholder(strings.TrimPrefix(value, "Bearer ")) }) {
		return false
	}
	p := profile.Of(c)
	return p != nil && slices.ContainsFunc(p.AlsoSentAs, func(also string) bool { return strings.EqualFold(also, name) })
}

// strayPlaceholder tells an agent if a has the placeholder where the secret does not go.
// The body is as much as is at hand.
func strayPlaceholder(c credential.Credential, a action.Action, body []byte) string {
	has := func(text string) bool { return strings.Contains(text, credential.Placeholder) }
	var place string
	target := a.Target
	if c.Kind == credential.Path {
		target = strings.Replace(target, credential.Placeholder, "", 1)
	}
	if bytes.Contains(body, []byte(credential.Placeholder)) && !expectedInBody(c, body) {
		place = "body"
	}
	for name, values := range a.Header {
		if slices.ContainsFunc(values, has) {
			place = max(place, "header "+name)
		}
	}
	if has(target) {
		place = "URL"
	}
	if place == "" {
		return ""
	}
	return fmt.Sprintf("The request's %s has Yett's placeholder, which was sent as it is. The secret of %s goes only in %s.", place, c.Name, placeOf(c))
}

// replacedKey names a header in which a tool sent something other than its placeholder,
// and whose place c's secret will take. An AWS signature is CheckSigner's to judge.
func replacedKey(c credential.Credential, a action.Action) (header string) {
	for name, values := range a.Header {
		if c.Kind == credential.SigV4 || len(values) == 0 || !ownHeader(c, fold(name)) {
			continue
		}
		_, password, _ := (&http.Request{Header: http.Header{"Authorization": values}}).BasicAuth()
		if !strings.Contains(values[0]+password, credential.Placeholder) {
			header = max(header, name)
		}
	}
	return header
}

// expectedInBody reports whether the placeholder in a body is no mistake. A model's
// transcript holds whatever the agent has read.
func expectedInBody(c credential.Credential, body []byte) bool {
	p, names := profile.Of(c), []string{}
	if p != nil {
		names = p.AlsoSentAs
	}
	if c.Kind == credential.Body {
		names = []string{c.Field}
	}
	return p != nil && p.Model || bytes.Count(body, []byte(credential.Placeholder)) == 1 &&
		slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(body, []byte(name)) })
}

func placeOf(c credential.Credential) string {
	switch c.Kind {
	case credential.Header:
		if len(c.MoreFields) > 0 {
			return "the headers " + action.JoinList(append([]string{c.Field}, c.MoreFields...), "and")
		}
		return "the header " + c.Field
	case credential.Query:
		return "the query parameter " + c.Field
	case credential.Path:
		return "the path, after " + c.Field
	case credential.Body:
		return "the field " + c.Field
	case credential.Certificate:
		return "the TLS handshake"
	default:
		return "the header Authorization"
	}
}
