package credential

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/platform/lazyregexp"
)

// sshUser allows the @ and \ of directory accounts.
var sshUser = lazyregexp.New(`^[A-Za-z0-9_][A-Za-z0-9_.+@$\\-]{0,127}$`)

// ParseSSHHost reads USER@HOST[:PORT].
func ParseSSHHost(s string) (SSHHost, error) {
	s = strings.TrimSpace(s)
	at := strings.LastIndexByte(s, '@')
	if at < 0 || !sshUser().MatchString(s[:at]) {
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

// KeyLine is key in authorized_keys form.
func KeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// The markers that may stand before a key in HostKeys, as they do in known_hosts.
const (
	AuthorityMarker = "@cert-authority"
	RevokedMarker   = "@revoked"
)

// A Pin is one entry of HostKeys: a key, a marker and a key, or the fingerprint
// alone of a key that could not be fetched beforehand.
type Pin struct {
	Marker string
	// Key is nil where only the fingerprint is known.
	Key         ssh.PublicKey
	Fingerprint string
}

var fingerprintSyntax = lazyregexp.New(`^SHA256:[A-Za-z0-9+/]{43}$`)

// ParsePin reads an entry of HostKeys.
func ParsePin(line string) (pin Pin, err error) {
	if line = strings.TrimSpace(line); fingerprintSyntax().MatchString(line) {
		return Pin{Fingerprint: line}, nil
	}
	if strings.HasPrefix(line, "@") {
		if pin.Marker, line, _ = strings.Cut(line, " "); pin.Marker != AuthorityMarker && pin.Marker != RevokedMarker {
			return Pin{}, errors.New("its marker is neither " + AuthorityMarker + " nor " + RevokedMarker)
		}
	}
	if pin.Key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(line)); err != nil {
		return Pin{}, errors.New("it is neither a public key, as in authorized_keys, nor a SHA256: fingerprint")
	}
	pin.Fingerprint = ssh.FingerprintSHA256(pin.Key)
	return pin, nil
}

// String is p as an entry of HostKeys.
func (p Pin) String() string {
	if p.Key == nil {
		return p.Fingerprint
	}
	return strings.TrimSpace(p.Marker + " " + KeyLine(p.Key))
}

// Pins parses HostKeys, at least one of which must vouch for a server.
func (h SSHHost) Pins() (pins []Pin, err error) {
	for i, line := range h.HostKeys {
		pin, err := ParsePin(line)
		if err != nil {
			return nil, fmt.Errorf("host key %d cannot be read: %w", i+1, err)
		}
		pins = append(pins, pin)
	}
	if !slices.ContainsFunc(pins, func(p Pin) bool { return p.Marker != RevokedMarker }) {
		return nil, fmt.Errorf("no host key is pinned for %s: give a known_hosts file that lists it, or confirm its fingerprint", h.Addr())
	}
	return pins, nil
}

// UserCertificate parses Certificate, and gives nil if there is none. Once
// PublicKey is known, the certificate must be for that key.
func (h SSHHost) UserCertificate() (*ssh.Certificate, error) {
	if h.Certificate == "" {
		return nil, nil
	}
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(strings.TrimPrefix(h.Certificate, bom)))
	cert, ok := key.(*ssh.Certificate)
	switch {
	case !ok:
		return nil, errors.New("that is not an SSH certificate: give the file whose name ends in -cert.pub")
	case cert.CertType != ssh.UserCert:
		return nil, errors.New("that is a host's certificate, and a user's is needed")
	case h.PublicKey != "" && KeyLine(cert.Key) != h.PublicKey:
		return nil, errors.New("the certificate is for another key than the credential's: have that key signed")
	}
	return cert, nil
}

func (h SSHHost) normalized() (*SSHHost, error) {
	h.Port = cmp.Or(h.Port, 22)
	out, err := ParseSSHHost(h.String())
	if err != nil {
		return nil, err
	}
	pins, err := h.Pins()
	if err != nil {
		return nil, err
	}
	for _, pin := range pins {
		if !slices.Contains(out.HostKeys, pin.String()) {
			out.HostKeys = append(out.HostKeys, pin.String())
		}
	}
	if h.PublicKey != "" {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(h.PublicKey))
		if err != nil {
			return nil, errors.New("the public key cannot be read: write it as in authorized_keys")
		}
		out.PublicKey = KeyLine(key)
	}
	out.Certificate, out.Jump = h.Certificate, h.Jump
	cert, err := out.UserCertificate()
	if cert != nil {
		out.Certificate = KeyLine(cert)
	}
	return &out, err
}
