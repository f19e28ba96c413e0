// Package botauth signs and verifies requests with Web Bot Auth, the profile of
// HTTP Message Signatures (RFC 9421) by which an agent proves who it is.
package botauth

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

const (
	requestTag = "web-bot-auth"

	maxHeaderBytes = 8 << 10
	maxSignatures  = 4
	maxComponents  = 32
)

var errMalformed = errors.New("the signature is malformed or too large")

// A signature is one labelled member of Signature-Input, with its value.
type signature struct {
	input            httpsfv.InnerList
	value            []byte
	keyID, alg       string
	nonce            string
	created, expires time.Time
}

// parseSignatures returns the Web Bot Auth signatures in h, and passes over
// those made for other purposes.
func parseSignatures(h http.Header) ([]signature, error) {
	inputs, err := dictionary(h["Signature-Input"])
	if err != nil || len(inputs.Names()) > maxSignatures {
		return nil, errMalformed
	}
	values, err := dictionary(h["Signature"])
	if err != nil {
		return nil, errMalformed
	}
	var found []signature
	for _, label := range inputs.Names() {
		member, _ := inputs.Get(label)
		input, ok := member.(httpsfv.InnerList)
		if !ok || param[string](input.Params, "tag") != requestTag {
			continue
		}
		member, _ = values.Get(label)
		item, _ := member.(httpsfv.Item)
		value, ok := item.Value.([]byte)
		if !ok || len(input.Items) > maxComponents {
			return nil, errMalformed
		}
		found = append(found, signature{
			input:   input,
			value:   value,
			keyID:   param[string](input.Params, "keyid"),
			alg:     param[string](input.Params, "alg"),
			nonce:   param[string](input.Params, "nonce"),
			created: time.Unix(param[int64](input.Params, "created"), 0),
			expires: time.Unix(param[int64](input.Params, "expires"), 0),
		})
	}
	return found, nil
}

func dictionary(lines []string) (*httpsfv.Dictionary, error) {
	size := 0
	for _, line := range lines {
		size += len(line)
	}
	if size > maxHeaderBytes {
		return nil, errMalformed
	}
	return httpsfv.UnmarshalDictionary(lines)
}

// param returns the named parameter, or zero if it is absent or not a T.
func param[T any](p *httpsfv.Params, name string) T {
	value, _ := p.Get(name)
	typed, _ := value.(T)
	return typed
}

// covers reports whether the signature covers any of the named components.
func (s signature) covers(names ...string) bool {
	return slices.ContainsFunc(s.input.Items, func(item httpsfv.Item) bool {
		name, _ := item.Value.(string)
		return slices.Contains(names, name)
	})
}

// signatureBase returns the bytes that are signed (RFC 9421, section 2.5).
func signatureBase(r *http.Request, scheme string, input httpsfv.InnerList) ([]byte, error) {
	base := make([]byte, 0, 768)
	seen := make([]string, 0, len(input.Items))
	for _, item := range input.Items {
		id, err := identifier(item)
		if err != nil || slices.Contains(seen, id) {
			return nil, errMalformed
		}
		seen = append(seen, id)
		value, err := component(r, scheme, item)
		if err != nil {
			return nil, err
		}
		base = append(append(append(append(base, id...), ": "...), value...), '\n')
	}
	// The components are already written out, so only the parameters remain.
	params, err := httpsfv.Marshal(httpsfv.InnerList{Params: input.Params})
	if err != nil {
		return nil, errMalformed
	}
	base = append(append(base, `"@signature-params": (`...), strings.Join(seen, " ")...)
	return append(base, params[len("("):]...), nil
}

func identifier(item httpsfv.Item) (string, error) {
	if name, ok := item.Value.(string); ok && len(item.Params.Names()) == 0 && !strings.ContainsAny(name, `"\`) {
		return `"` + name + `"`, nil
	}
	return httpsfv.Marshal(item)
}

var errComponent = errors.New("the signature covers a component that is absent or not supported")

func component(r *http.Request, scheme string, item httpsfv.Item) (string, error) {
	name, _ := item.Value.(string)
	switch params := item.Params.Names(); {
	case name != strings.ToLower(name):
		return "", errComponent
	case name == "@query-param" && slices.Equal(params, []string{"name"}):
		return queryParameter(r.URL.RawQuery, param[string](item.Params, "name"))
	case slices.Equal(params, []string{"key"}):
		return dictionaryMember(r.Header.Values(name), param[string](item.Params, "key"))
	case len(params) > 0:
		return "", errComponent
	}
	switch name {
	case "@method":
		return r.Method, nil
	case "@scheme":
		return scheme, nil
	case "@authority":
		return Authority(r, scheme), nil
	case "@target-uri":
		return scheme + "://" + Authority(r, scheme) + requestTarget(r), nil
	case "@request-target":
		return requestTarget(r), nil
	case "@path":
		path, _, _ := strings.Cut(requestTarget(r), "?")
		return path, nil
	case "@query":
		return "?" + r.URL.RawQuery, nil
	case "host": // net/http keeps it out of the header map
		return r.Host, nil
	}
	values := r.Header.Values(name)
	if len(values) == 0 {
		return "", errComponent
	}
	return strings.Join(values, ", "), nil
}

// requestTarget returns the path and query as they travel. A server's r.URL
// would spell some characters anew, and may have lost a prefix to a router.
func requestTarget(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}

// formEscapes turns url.QueryEscape's spelling into that of RFC 9421, section 2.2.8.
var formEscapes = strings.NewReplacer("+", "%20", "~", "%7E", "%2A", "*")

func queryParameter(query, name string) (string, error) {
	all, queryErr := url.ParseQuery(query)
	name, nameErr := url.QueryUnescape(name)
	if queryErr != nil || nameErr != nil || len(all[name]) != 1 {
		return "", errComponent
	}
	return formEscapes.Replace(url.QueryEscape(all[name][0])), nil
}

func dictionaryMember(lines []string, key string) (string, error) {
	d, err := dictionary(lines)
	if err != nil {
		return "", errComponent
	}
	member, ok := d.Get(key)
	if !ok {
		return "", errComponent
	}
	return httpsfv.Marshal(member)
}

// Authority returns the host that r is for, as a signature spells it: in lower
// case, and without the scheme's default port.
func Authority(r *http.Request, scheme string) string {
	host := r.Host
	if host == "" && r.URL != nil {
		host = r.URL.Host
	}
	if scheme == "http" {
		return strings.ToLower(strings.TrimSuffix(host, ":80"))
	}
	return strings.ToLower(strings.TrimSuffix(host, ":443"))
}
