package sshcall

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/yett/internal/rules/credential"
)

// KnownHostKeys returns what a known_hosts file says of h, as a credential's
// HostKeys, and nothing if h is not in it. A revoked key is left out, and is listed
// as revoked if an authority could otherwise vouch for it.
func KnownHostKeys(knownHosts []byte, h credential.SSHHost) ([]string, error) {
	name := strings.ToLower(h.Host)
	if h.Port != 22 {
		name = fmt.Sprintf("[%s]:%d", name, h.Port)
	}
	var trusted, revoked pins
	for i, line := range lines(knownHosts) {
		fields, marker := strings.Fields(line), ""
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			marker, fields = strings.ToLower(fields[0]), fields[1:]
		}
		// For an authority or a revocation, OpenSSH also tries the name without its port.
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") || !namesHost(fields[0], name) && (marker == "" || !namesHost(fields[0], strings.ToLower(h.Host))) {
			continue
		}
		switch pin, err := credential.ParsePin(marker + " " + strings.Join(fields[1:], " ")); {
		case err != nil:
			return nil, fmt.Errorf("line %d of the known_hosts file is about %s, but cannot be read: mend or remove it", i+1, name)
		case pin.Marker == credential.RevokedMarker:
			revoked = append(revoked, pin)
		default:
			trusted = append(trusted, pin)
		}
	}
	listed := len(trusted)
	trusted = slices.DeleteFunc(trusted, func(pin credential.Pin) bool { return revoked.has(credential.RevokedMarker, pin.Fingerprint) })
	if listed > 0 && len(trusted) == 0 {
		return nil, fmt.Errorf("the known_hosts file revokes every key that it has for %s: get the new one from the host's owner", name)
	}
	if trusted.hasAuthority() {
		trusted = append(trusted, revoked...)
	}
	var entries []string
	for _, pin := range trusted {
		if !slices.Contains(entries, pin.String()) {
			entries = append(entries, pin.String())
		}
	}
	return entries, nil
}

// literal makes all but * and ? stand for themselves in path.Match.
var literal = strings.NewReplacer(`[`, `\[`, `]`, `\]`, `\`, `\\`)

func matches(pattern, name string) bool {
	ok, _ := path.Match(literal.Replace(strings.ToLower(pattern)), name)
	return ok
}

// namesHost reports whether the host field of a line covers name. sshd(8) gives
// the format: one hashed name, or patterns of which any may be negated.
func namesHost(field, name string) (named bool) {
	if hashed, ok := strings.CutPrefix(field, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && sum == base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	for pattern := range strings.SplitSeq(field, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matches(pattern, name) {
			if named = true; negated {
				return false
			}
		}
	}
	return named
}
