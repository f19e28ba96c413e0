package httpcall

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// The limits on what an agent may put in a request's head.
const (
	MaxHeaders     = 200
	MaxHeaderBytes = 64 << 10
	maxMethod      = 32
)

// rerouting lists the headers that some servers follow in place of the URL.
var rerouting = []string{"Host", "X-Forwarded-Host", "X-Original-Url", "X-Rewrite-Url"}

var (
	sigV4Headers = []string{"Authorization", "X-Amz-Date", "X-Amz-Security-Token"}
	sigV4Params  = []string{
		"X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires",
		"X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders",
		"AWSAccessKeyId", "Signature", // the older form, in which boto still presigns
	}
	signatureHeaders = []string{"Signature", "Signature-Agent", "Signature-Input"}
)

// Check says why a cannot be sent with c, if it cannot. Its errors never quote a
// header's value or the URL.
func Check(c credential.Credential, a action.Action) error {
	_, err := check(c, a)
	return err
}

func check(c credential.Credential, a action.Action) (*url.URL, error) {
	if err := checkMethod(a.Operation); err != nil {
		return nil, err
	}
	u, err := credential.ParseURL(a.Target)
	if err != nil {
		return nil, err
	}
	for _, pair := range strings.FieldsFunc(u.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		if name, own := ownParam(c, pair); own {
			return nil, fmt.Errorf("the query parameter %s carries the credential: leave it out, since Yett adds it", name)
		}
	}
	if c.Kind == credential.SigV4 {
		if _, err := url.ParseQuery(u.RawQuery); err != nil {
			return nil, errors.New("the query cannot be signed as it stands: percent-encode its semicolons and percent signs")
		}
	}
	if err := checkPlace(c, a, u); err != nil {
		return nil, err
	}
	return u, checkHeaders(c, a)
}

func checkMethod(method string) error {
	switch {
	case len(method) > maxMethod || !httpguts.ValidHeaderFieldName(method) || method != strings.ToUpper(method):
		return errors.New("the method must be one word in capitals, such as GET or POST")
	case method == http.MethodConnect || method == http.MethodTrace || method == "TRACK":
		return fmt.Errorf("the method %s is never sent with a credential", method)
	}
	return nil
}

func checkHeaders(c credential.Credential, a action.Action) error {
	upgrade := IsUpgrade(a)
	var count, size int
	for name, values := range a.Header {
		count += max(len(values), 1)
		for _, value := range values {
			size += len(name) + len(value)
		}
		if count > MaxHeaders || size > MaxHeaderBytes {
			return fmt.Errorf("a request has at most %d headers, of %d KiB in all", MaxHeaders, MaxHeaderBytes>>10)
		}
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header's name is empty or has a space, colon or other character that names cannot have")
		}
		if slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }) {
			return fmt.Errorf("the header %.64s has a line break or control character in its value", name)
		}
		switch name = fold(name); {
		case ownHeader(c, name):
			return fmt.Errorf("the header %s carries the credential: leave it out, since Yett adds it", name)
		case slices.Contains(rerouting, name):
			return fmt.Errorf("the header %s could take the request away from its URL: leave it out", name)
		case credential.HopByHop(name) && (!upgrade || name != "Connection" && name != "Upgrade"):
			return fmt.Errorf("the header %s belongs to the connection: leave it out, since Yett sets it", name)
		}
	}
	return nil
}

// fold returns a header's name as a server might read it: CGI and its heirs
// cannot tell an underscore from a dash.
func fold(name string) string { return http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-")) }

func ownHeader(c credential.Credential, folded string) bool {
	if c.Sign && slices.Contains(signatureHeaders, folded) {
		return true
	}
	switch c.Kind {
	case credential.Header:
		return folded == fold(c.Field) || slices.ContainsFunc(c.MoreFields, func(name string) bool { return folded == fold(name) })
	case credential.Query, credential.Path, credential.Body, credential.Certificate:
		return false
	case credential.SigV4:
		return slices.Contains(sigV4Headers, folded)
	default:
		return folded == "Authorization"
	}
}

// ownParam reports whether NAME=VALUE takes the place of c's secret.
func ownParam(c credential.Credential, pair string) (name string, own bool) {
	name, _, _ = strings.Cut(pair, "=")
	name, _ = url.QueryUnescape(name)
	if c.Kind == credential.SigV4 {
		return name, slices.Contains(sigV4Params, name)
	}
	return c.Field, c.Kind == credential.Query && strings.EqualFold(name, c.Field)
}

// CheckSigner refuses a request that is signed with another AWS key than c's, whose
// credential.AWSKeyHash is given, if c would take that signature's place.
func CheckSigner(c credential.Credential, keyHash string, a action.Action) error {
	replaces := c.Kind == credential.SigV4 || ownHeader(c, "Authorization") && a.Header.Get("Authorization") != ""
	if replaces && credential.ReadAWSSignature(a.Header, a.Target).Foreign(keyHash) {
		return fmt.Errorf("it is signed with an AWS key that is not the credential %s, and Yett will not send it as someone else: send it directly, as `yett run` does", c.Name)
	}
	return nil
}

// Strip returns a without what an unmodified tool adds unasked: its placeholder
// for c's secret, a Host that repeats the URL, and hop-by-hop headers. Of
// an AWS signature it keeps the region and service.
func Strip(c credential.Credential, a action.Action) action.Action {
	upgrade, connection := IsUpgrade(a), values(a.Header, "Connection")
	header := make(http.Header, len(a.Header))
	for name, list := range a.Header {
		folded := fold(name)
		drop := ownHeader(c, folded) || repeatsKey(c, folded, list...) || credential.HopByHop(folded) || httpguts.HeaderValuesContainsToken(connection, name) ||
			folded == "Host" && len(list) == 1 && sameHost(a.Target, list[0])
		if !drop {
			header[name] = list
		}
	}
	if upgrade {
		askUpgrade(header)
	}
	if c.Kind == credential.SigV4 {
		keepScope(header, credential.ReadAWSSignature(a.Header, a.Target))
	}
	a.Header = header
	if base, query, ok := strings.Cut(a.Target, "?"); ok && query != "" {
		kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
			name, value, _ := strings.Cut(pair, "=")
			_, own := ownParam(c, pair)
			return own || repeatsKey(c, name, value)
		})
		if a.Target = base; len(kept) > 0 {
			a.Target += "?" + strings.Join(kept, "&")
		}
	}
	return a
}

func sameHost(target, host string) bool {
	u, err := credential.ParseURL(target)
	if err != nil {
		return false
	}
	named, err := credential.ParseURL(u.Scheme + "://" + host)
	return err == nil && named.Host == u.Host
}

// values is Header.Values for an agent's headers, whose names may be in any case.
func values(h http.Header, name string) (found []string) {
	for key, list := range h {
		if strings.EqualFold(key, name) {
			found = append(found, list...)
		}
	}
	return found
}

// IsUpgrade reports whether a opens a WebSocket.
func IsUpgrade(a action.Action) bool {
	protocols := values(a.Header, "Upgrade")
	return a.Operation == http.MethodGet && len(protocols) == 1 && strings.EqualFold(protocols[0], "websocket") &&
		httpguts.HeaderValuesContainsToken(values(a.Header, "Connection"), "upgrade")
}
