package credential

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// sshUser allows the @ and \ of directory accounts.
var sshUser = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+@$\\-]{0,127}$`)

// ParseSSHHost reads USER@HOST[:PORT].
func ParseSSHHost(s string) (SSHHost, error) {
	s = strings.TrimSpace(s)
	at := strings.LastIndexByte(s, '@')
	if at < 0 || !sshUser.MatchString(s[:at]) {
		return SSHHost{}, errors.New("an SSH account is written USER@HOST or USER@HOST:PORT")
	}
	host, port, err := splitHostPort(s[at+1:])
	if err != nil {
		return SSHHost{}, err
	}
	if err := checkHost(host, false); err != nil {
		return SSHHost{}, err
	}
	number, err := strconv.Atoi(cmp.Or(port, "22"))
	return SSHHost{User: s[:at], Host: host, Port: number}, err
}

// Addr is h's HOST:PORT.
func (h SSHHost) Addr() string { return net.JoinHostPort(h.Host, strconv.Itoa(h.Port)) }

// String is USER@HOST:PORT, the target of an action on h.
func (h SSHHost) String() string { return h.User + "@" + h.Addr() }

// PinnedKeys parses HostKeys, of which there must be at least one.
func (h SSHHost) PinnedKeys() ([]ssh.PublicKey, error) {
	if len(h.HostKeys) == 0 {
		return nil, fmt.Errorf("no host key is pinned for %s: give a known_hosts file that lists it, or confirm its fingerprint", h.Addr())
	}
	keys := make([]ssh.PublicKey, len(h.HostKeys))
	for i, line := range h.HostKeys {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return nil, fmt.Errorf("host key %d is not a public key: write it as in authorized_keys", i+1)
		}
		keys[i] = key
	}
	return keys, nil
}

// KeyLine is key in the form of HostKeys and PublicKey.
func KeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func (h SSHHost) normalized() (*SSHHost, error) {
	h.Port = cmp.Or(h.Port, 22)
	out, err := ParseSSHHost(h.String())
	if err != nil {
		return nil, err
	}
	keys, err := h.PinnedKeys()
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if line := KeyLine(key); !slices.Contains(out.HostKeys, line) {
			out.HostKeys = append(out.HostKeys, line)
		}
	}
	if h.PublicKey != "" {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(h.PublicKey))
		if err != nil {
			return nil, errors.New("the public key cannot be read: write it as in authorized_keys")
		}
		out.PublicKey = KeyLine(key)
	}
	return &out, nil
}
