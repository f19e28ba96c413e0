package sshcall

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

// ErrHostKeyChanged is the cause of a failure in which a server could not show a
// pinned key. Trying again does not help.
var ErrHostKeyChanged = errors.New("the host key has changed")

// These are in OpenSSH's order, so that a server shows the key that people know
// from ssh. Both leave out RSA with SHA-1.
var (
	keyAlgorithms = []string{
		ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
	}
	certificateAlgorithms = []string{
		ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
	}
)

// pins are all that a credential knows of one server.
type pins []credential.Pin

func (ps pins) has(marker, fingerprint string) bool {
	return slices.ContainsFunc(ps, func(p credential.Pin) bool { return p.Marker == marker && p.Fingerprint == fingerprint })
}

func (ps pins) hasAuthority() bool {
	return slices.ContainsFunc(ps, func(p credential.Pin) bool { return p.Marker == credential.AuthorityMarker })
}

// algorithms lists what to ask for, so that a server with several keys shows one
// that can be checked.
func (ps pins) algorithms() (algorithms []string) {
	for _, p := range ps {
		switch {
		case p.Marker != "":
		case p.Key == nil:
			algorithms = append(algorithms, keyAlgorithms...)
		case p.Key.Type() == ssh.KeyAlgoRSA:
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		default:
			algorithms = append(algorithms, p.Key.Type())
		}
	}
	if ps.hasAuthority() {
		return slices.Concat(certificateAlgorithms, algorithms)
	}
	return algorithms
}

// check says why a server at host that shows key is not to be trusted, if it is not.
func (ps pins) check(host string, key ssh.PublicKey) error {
	cert, certified := key.(*ssh.Certificate)
	if certified {
		key = cert.Key
	}
	shown := ssh.FingerprintSHA256(key)
	switch {
	case ps.has(credential.RevokedMarker, shown):
		return fmt.Errorf("its host key %s is revoked", shown)
	case ps.has("", shown):
		return nil
	case !certified || cert.CertType != ssh.HostCert || !ps.has(credential.AuthorityMarker, ssh.FingerprintSHA256(cert.SignatureKey)):
		return fmt.Errorf("%w to %s", ErrHostKeyChanged, shown)
	case ps.has(credential.RevokedMarker, ssh.FingerprintSHA256(cert.SignatureKey)):
		return errors.New("the authority that signed its host certificate is revoked")
	}
	i := slices.IndexFunc(cert.ValidPrincipals, func(pattern string) bool { return matches(pattern, host) })
	if i < 0 {
		return fmt.Errorf("its host certificate is for %q, and not for %s: use one of those names in the credential", cert.ValidPrincipals, host)
	}
	if when := outOfDate(cert); when != "" {
		return fmt.Errorf("its host certificate %s: the server's owner must renew it", when)
	}
	return new(ssh.CertChecker).CheckCert(cert.ValidPrincipals[i], cert)
}

// mismatch explains a server that offers no kind of host key that ps can check.
// With no pins, any kind would have done.
func (ps pins) mismatch(offered []string) error {
	rsaWouldDo := len(ps) == 0 || slices.Contains(ps.algorithms(), ssh.KeyAlgoRSASHA256)
	switch {
	case rsaWouldDo && slices.Contains(offered, ssh.KeyAlgoRSA), ps.hasAuthority() && slices.Contains(offered, ssh.CertAlgoRSAv01):
		return errors.New("it signs with its RSA host key only by ssh-rsa, which uses SHA-1 and can be forged. Have its owner allow rsa-sha2-256 in HostKeyAlgorithms (OpenSSH 7.2 or later), or add an Ed25519 host key")
	case len(ps) == 0:
		return fmt.Errorf("it offers only kinds of host key that Yett cannot check: %q", offered)
	case ps.hasAuthority():
		return errors.New("it shows no host certificate and no pinned key. Have its owner install a certificate, or pin its own key with `yett credential edit NAME --repin`")
	}
	return fmt.Errorf("%w to one of another type", ErrHostKeyChanged)
}

// ScanHostKey returns the key that h presents, unverified, for a person to confirm
// by its fingerprint. It does not sign in.
func ScanHostKey(ctx context.Context, h credential.SSHHost) (key, fingerprint string, err error) {
	ctx, cancel := context.WithTimeout(ctx, channel.ConnectTimeout)
	defer cancel()
	seen := make(chan ssh.PublicKey, 1)
	tcp, err := channel.Dial(ctx, h.Addr(), false)
	if err == nil {
		_, err = handshake(ctx, tcp, nil, ssh.ClientConfig{
			HostKeyAlgorithms: keyAlgorithms,
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				seen <- key
				return errors.New("only the key was wanted")
			},
		})
	}
	select {
	case presented := <-seen:
		return credential.KeyLine(presented), ssh.FingerprintSHA256(presented), nil
	default:
		return "", "", fmt.Errorf("asking %s for its host key: %w", h.Addr(), err)
	}
}
