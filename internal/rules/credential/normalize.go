package credential

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/lazyregexp"
)

const (
	maxItems = 100     // URLs, scopes or variables on one credential
	maxCA    = 1 << 20 // bytes
	bom      = "\ufeff"
)

var (
	httpKinds = []Kind{Bearer, Header, Basic, Query, Path, Body, OAuth2, SigV4, GitHub, Certificate, Exec}

	gitHubURLs = []string{"https://api.github.com", "https://github.com", "https://uploads.github.com"}

	nameSyntax  = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	envSyntax   = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
	paramSyntax = lazyregexp.New(`^[A-Za-z0-9_.~$\[\]-]{1,128}$`)
	pathSyntax  = lazyregexp.New(`^/[\w.~:@=/-]{0,256}$`)
	awsSyntax   = lazyregexp.New(`^[a-z0-9-]{0,64}$`)
	scopeSyntax = lazyregexp.New(`^[!#-\[\]-~]{1,512}$`) // RFC 6749, section 3.3
)

// OverHTTP reports whether an agent can make HTTP calls with a credential of kind k.
func (k Kind) OverHTTP() bool { return slices.Contains(httpKinds, k) }

// Normalize checks c as a person described it, fills in the defaults and makes
// its spelling canonical. On an error c is left as it was.
func (c *Credential) Normalize() error {
	n := *c
	if n.Kind == "" && n.SSH != nil {
		n.Kind = SSHKey
	}
	n.Kind = Kind(strings.ToLower(string(cmp.Or(n.Kind, Bearer))))
	n.Confirm = action.Confirm(strings.ToLower(string(cmp.Or(n.Confirm, action.Click))))
	if n.Writes = Writes(strings.ToLower(string(n.Writes))); n.Writes == WritesAsk {
		n.Writes = ""
	}
	n.ClientCert = n.ClientCert || n.Kind == Certificate
	for _, step := range []func() error{n.checkBasics, n.checkFieldsApply, n.normalizeKind, n.normalizeURLs, n.normalizeCA, n.normalizeEnv} {
		if err := step(); err != nil {
			return err
		}
	}
	*c = n
	return nil
}

func (c *Credential) checkBasics() error {
	switch {
	case !nameSyntax().MatchString(c.Name):
		return errors.New("a credential's name is 1 to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	case c.Kind.check() != nil:
		return c.Kind.check()
	case c.Writes != "" && c.Writes != WritesSession && c.Writes != WritesRefuse:
		return errors.New("writes must be ask, session or refuse")
	case c.Writes == WritesSession && c.PerCall:
		return errors.New("a session cannot cover the writes of a per-call credential: choose one")
	case !c.Confirm.Valid():
		return errors.New("the confirmation must be click, passkey or biometric")
	case max(len(c.URLs), len(c.Scopes), len(c.Env), len(c.MoreFields), len(c.TokenParams)) > maxItems:
		return fmt.Errorf("a credential has at most %d each of URLs, scopes and variables", maxItems)
	}
	return nil
}

// checkFieldsApply refuses a setting that c's kind would silently ignore.
func (c *Credential) checkFieldsApply() error {
	overHTTP := slices.Contains(httpKinds, c.Kind)
	for _, f := range []struct {
		name         string
		set, applies bool
	}{
		{"a URL prefix", len(c.URLs) > 0, overHTTP},
		{"a CA", c.CA != "", c.Kind != SSHKey},
		{"a header or parameter name", c.Field != "", c.Kind == Header || c.Kind == Query || c.Kind == Path || c.Kind == Body},
		{"a second header", len(c.MoreFields) > 0, c.Kind == Header},
		{"a profile", c.Profile != "", overHTTP},
		{"a client certificate", c.ClientCert, overHTTP && c.Kind != Exec},
		{"a plugin", c.Plugin != nil, c.Kind == Exec},
		{"a token parameter", len(c.TokenParams) > 0, c.Kind == OAuth2},
		{"a choice about writes", c.Writes != "", c.Kind != Feed},
		{"a token URL", c.TokenURL != "", c.Kind == OAuth2},
		{"a scope", len(c.Scopes) > 0, c.Kind == OAuth2},
		{"an AWS region or service", c.AWSRegion+c.AWSService != "", c.Kind == SigV4},
		{"signing", c.Sign, overHTTP},
		{"an SSH account", c.SSH != nil, c.Kind == SSHKey},
		{"an environment variable", len(c.Env) > 0, overHTTP || c.Kind.registered()},
		{"a target, an option or a tool", c.Target != "" || len(c.Options)+len(c.Tools) > 0, c.Kind.registered()},
		{"per-call approval", c.PerCall, c.Kind != Feed},
	} {
		if f.set && !f.applies {
			return fmt.Errorf("%s does not apply to a credential of kind %s: leave it out", f.name, c.Kind)
		}
	}
	return nil
}

func (c *Credential) normalizeKind() (err error) {
	if c.Kind.registered() {
		return registeredKinds[c.Kind].Normalize(c)
	}
	switch c.Kind {
	case Header:
		return c.normalizeHeaders()
	case Path:
		if c.Field = strings.TrimSpace(c.Field); !pathSyntax().MatchString(c.Field) {
			return errors.New("give the start of the path, up to where the secret goes, such as /bot or /v1/keys/")
		}
	case Body:
		if c.Field = strings.TrimSpace(c.Field); !paramSyntax().MatchString(c.Field) {
			return errors.New("that field cannot carry a secret: give a name such as api_key, without = or a value")
		}
	case Query:
		if c.Field = cmp.Or(strings.TrimSpace(c.Field), "api_key"); !paramSyntax().MatchString(c.Field) {
			return errors.New("that parameter cannot carry a secret: give a name such as api_key, without = or a value")
		}
	case OAuth2:
		return c.normalizeOAuth2()
	case Exec:
		return c.Plugin.check()
	case SigV4:
		c.AWSRegion, c.AWSService = strings.ToLower(c.AWSRegion), strings.ToLower(c.AWSService)
		if !awsSyntax().MatchString(c.AWSRegion) || !awsSyntax().MatchString(c.AWSService) {
			return errors.New("an AWS region or service is letters, digits and dashes, such as eu-west-1 or s3")
		}
	case GitHub:
		if len(c.URLs) == 0 {
			c.URLs = gitHubURLs
		}
	case SSHKey:
		if c.SSH == nil {
			return errors.New("an SSH credential needs an account: give USER@HOST[:PORT]")
		}
		c.SSH, err = c.SSH.normalized()
	}
	return err
}

func (c *Credential) normalizeHeaders() error {
	names := append([]string{cmp.Or(strings.TrimSpace(c.Field), "X-Api-Key")}, c.MoreFields...)
	for i, name := range names {
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		if !httpguts.ValidHeaderFieldName(name) || name == "Host" || HopByHop(name) || slices.Contains(names[:i], name) {
			return errors.New("that header cannot carry a secret: give a name such as X-Api-Key, once, without a colon or value")
		}
		names[i] = name
	}
	c.Field, c.MoreFields = names[0], unique(names[1:])
	return nil
}

// HopByHop reports whether the canonical header name belongs to one connection
// or frames its messages, and so is never carried from one to another.
func HopByHop(name string) bool {
	switch name {
	case "Connection", "Content-Length", "Expect", "Http2-Settings", "Keep-Alive", "Proxy-Authenticate",
		"Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

func (c *Credential) normalizeOAuth2() error {
	if c.TokenURL == "" {
		return errors.New("an oauth2 credential needs a token URL: give the token_endpoint of its issuer")
	}
	u, err := parseDestination(strings.TrimSpace(c.TokenURL))
	if err != nil {
		return fmt.Errorf("token URL: %w", err)
	}
	c.TokenURL, c.Scopes = u.String(), unique(strings.Fields(strings.Join(c.Scopes, " ")))
	if !allMatch(scopeSyntax(), c.Scopes) {
		return errors.New("a scope is printable ASCII without quotes or backslashes")
	}
	for _, param := range c.TokenParams {
		name, _, ok := strings.Cut(param, "=")
		if !ok || !paramSyntax().MatchString(name) || slices.Contains([]string{"grant_type", "client_id", "client_secret", "refresh_token", "scope"}, name) {
			return errors.New("a token parameter is NAME=VALUE, such as audience=https://api.example.com, and none that Yett sets itself")
		}
	}
	return nil
}

func (c *Credential) normalizeURLs() error {
	if len(c.URLs) == 0 && slices.Contains(httpKinds, c.Kind) {
		return errors.New("the credential needs a URL prefix to which it may be sent, such as https://api.example.com/v1")
	}
	urls := make([]string, len(c.URLs))
	for i, raw := range c.URLs {
		p, err := ParsePrefix(raw)
		if err != nil {
			return fmt.Errorf("URL prefix %d: %w", i+1, err)
		}
		urls[i] = p.String()
	}
	c.URLs = unique(urls)
	return nil
}

// normalizeCA keeps only the certificates, since anyone may see a Credential
// and a PEM file often holds a private key as well.
func (c *Credential) normalizeCA() error {
	if c.CA == "" {
		return nil
	}
	if len(c.CA) > maxCA {
		return fmt.Errorf("the CA file is larger than %d MiB: give only the certificates that the target needs", maxCA>>20)
	}
	var certs []byte
	for block, rest := pem.Decode([]byte(strings.ReplaceAll(c.CA, bom, ""))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return fmt.Errorf("the CA file has a certificate that cannot be read: %w", err)
		}
		certs = append(certs, pem.EncodeToMemory(block)...)
	}
	if certs == nil {
		return errors.New("the CA file has no certificate: give one in PEM form, starting -----BEGIN CERTIFICATE-----")
	}
	c.CA = string(certs)
	return nil
}

func (c *Credential) normalizeEnv() error {
	if c.Env = unique(c.Env); !allMatch(envSyntax(), c.Env) {
		return errors.New("an environment variable's name is letters, digits and underscores, such as API_TOKEN, without = or a value")
	}
	return nil
}

func allMatch(syntax *regexp.Regexp, list []string) bool {
	return !slices.ContainsFunc(list, func(s string) bool { return !syntax.MatchString(s) })
}

// unique copies list without its repeats.
func unique(list []string) (out []string) {
	for _, s := range list {
		if !slices.Contains(out, s) {
			out = append(out, s)
		}
	}
	return out
}
