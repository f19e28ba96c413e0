package sshcall

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/rules/credential"
)

// KnownHostKeys returns the keys that a known_hosts file lists for h, less any
// that it revokes, and none if h is not in it. Certificate authorities are
// skipped: Yett pins the host's own key.
func KnownHostKeys(knownHosts []byte, h credential.SSHHost) ([]string, error) {
	name := strings.ToLower(h.Host)
	if h.Port != 22 {
		name = fmt.Sprintf("[%s]:%d", name, h.Port)
	}
	var keys, revoked []string
	for i, line := range lines(knownHosts) {
		fields, marker := strings.Fields(line), ""
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			marker, fields = strings.ToLower(fields[0]), fields[1:]
		}
		if len(fields) == 0 || marker == "@cert-authority" || strings.HasPrefix(fields[0], "#") || !namesHost(fields[0], name) {
			continue
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(strings.Join(fields[1:], " ")))
		switch {
		case err != nil || marker != "" && marker != "@revoked":
			return nil, fmt.Errorf("line %d of the known_hosts file is about %s, but cannot be read: mend or remove it", i+1, name)
		case marker != "":
			revoked = append(revoked, credential.KeyLine(key))
		case !slices.Contains(keys, credential.KeyLine(key)):
			keys = append(keys, credential.KeyLine(key))
		}
	}
	listed := len(keys)
	if keys = slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(revoked, key) }); listed > 0 && len(keys) == 0 {
		return nil, fmt.Errorf("the known_hosts file revokes every key that it has for %s: get the new one from the host's owner", name)
	}
	return keys, nil
}

// literal makes all but * and ? stand for themselves in path.Match.
var literal = strings.NewReplacer(`[`, `\[`, `]`, `\]`, `\`, `\\`)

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
	for pattern := range strings.SplitSeq(strings.ToLower(field), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		matches, _ := path.Match(literal.Replace(pattern), name)
		if matches && negated {
			return false
		}
		named = named || matches
	}
	return named
}
