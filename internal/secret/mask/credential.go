package mask

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/rules/credential"
)

// Of lists what a target could return of a credential's secret. The form in which
// it is sent counts too, since a target may encode the request once more.
func Of(kind credential.Kind, secret credential.Secret) []Secret {
	if own, certificate := secret.CutCertificate(kind); certificate != "" {
		key := ofPrivateKey(certificate.PrivateKey())
		if own == "" {
			return key
		}
		return append(Of(kind, own), key...)
	}
	text := string(secret)
	sent := Secret{base64.RawStdEncoding.EncodeToString([]byte(text)), true}
	switch kind {
	case credential.Basic:
		return append(Keys(secret.BasicKeys()...), Secret{text, true}, sent)
	case credential.GitHub: // Its user name ends on a boundary of base64.
		return append(Keys(text), sent)
	case credential.Query, credential.Body, credential.Path:
		return append(ofValue(text), Secret{url.QueryEscape(text), true})
	case credential.Bearer, credential.Header:
		var all []Secret
		for _, value := range secret.Lines() {
			all = append(all, ofValue(string(value))...)
		}
		return all
	case credential.SSHKey:
		return ofPrivateKey(text)
	case credential.Feed:
		return ofFeed(secret)
	default:
		return Keys(secret.Hidden(kind)...)
	}
}

var (
	// structured matches the start of a value such as "Token KEY", "sid=KEY" or "id:KEY".
	structured = regexp.MustCompile(`^(?:[A-Za-z][\w-]* +|([A-Za-z_][\w.-]*=[^=]|[\w.@-]+:[\w.+/=-]+$))`)
	field      = regexp.MustCompile(`(?:([A-Za-z_][\w.-]*)=["']?)?([^\s;,&:"'=][^\s;,&:"']*)`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|sid|sess|auth|sig`)
)

// ofValue finds the keys within a header's value, which an error may quote alone.
func ofValue(value string) []Secret {
	start := structured.FindStringSubmatch(value)
	if start == nil {
		return Keys(value)
	}
	rest := value
	if start[1] == "" {
		rest = value[len(start[0]):] // The first word names a scheme.
	}
	var keys []string
	fields := field.FindAllStringSubmatch(rest, -1)
	for i, f := range fields {
		name, text := f[1], f[2]
		likely := secretName.MatchString(name) || i == len(fields)-1 && (name == "" || len(keys) == 0)
		if len(text) >= minRun || len(text) >= credential.MinSecret && likely {
			keys = append(keys, text)
		}
	}
	if len(keys) == 0 {
		return Keys(value, rest)
	}
	return append(Keys(keys...), Secret{value, true}, Secret{rest, true})
}

var urlToken = regexp.MustCompile(`[\w-]{16,}`)

func ofFeed(secret credential.Secret) []Secret {
	whole := Secret{string(secret), true}
	u, err := secret.FeedURL()
	if err != nil {
		return []Secret{whole}
	}
	tokens := slices.DeleteFunc(urlToken.FindAllString(u.RequestURI(), -1), func(word string) bool {
		return !strings.ContainsAny(word, "0123456789")
	})
	return append(Keys(tokens...), whole, Secret{u.RequestURI(), true})
}

// ofPrivateKey lists a key's text and its private numbers. Their base64 is what any
// other file of the same key has in common with this one, whatever its format,
// comment or line length.
func ofPrivateKey(file string) []Secret {
	key, err := ssh.ParseRawPrivateKey([]byte(file))
	if err != nil {
		return Keys(file)
	}
	var numbers []string
	switch k := key.(type) {
	case *ed25519.PrivateKey:
		numbers = append(numbers, string(k.Seed()))
	case ed25519.PrivateKey:
		numbers = append(numbers, string(k.Seed()))
	case *ecdsa.PrivateKey:
		scalar, _ := k.Bytes() // It fails only for a curve that SSH does not have.
		numbers = append(numbers, strings.TrimLeft(string(scalar), "\x00"))
	case *rsa.PrivateKey:
		for _, n := range append(k.Primes[:2:2], k.D, k.Precomputed.Dp, k.Precomputed.Dq, k.Precomputed.Qinv) {
			numbers = append(numbers, string(n.Bytes()))
		}
	}
	block, _ := pem.Decode([]byte(file))
	return append(Keys(numbers...), Secret{base64.RawStdEncoding.EncodeToString(block.Bytes), true})
}
