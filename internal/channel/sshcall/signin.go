package sshcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

// A Login is a credential's account, with the key that opens it.
type Login struct {
	Name string
	Host credential.SSHHost
	Key  credential.Secret
}

// keyExchanges adds group 16 and group exchange to the library's defaults. Group 14
// with SHA-1 comes last, for network equipment that has no other.
var keyExchanges = append(ssh.SupportedAlgorithms().KeyExchanges, ssh.InsecureKeyExchangeDH14SHA1)

// signIn signs in to each host of a route through the one before it, and returns
// the last connection, which takes the others with it when it ends. Each handshake
// is end to end, so a jump host learns nothing. ctx bounds only the signing in.
func signIn(ctx context.Context, route []Login) (*ssh.Client, error) {
	to, before := route[len(route)-1], route[:len(route)-1]
	if len(before) == 0 {
		tcp, err := channel.Dial(ctx, to.Host.Addr(), false)
		if err != nil {
			return nil, fmt.Errorf("connecting to %s: %w", to.Host.Addr(), err)
		}
		return to.over(ctx, tcp)
	}
	jump, err := signIn(ctx, before)
	if err != nil {
		return nil, fmt.Errorf("at the jump host: %w", err)
	}
	tunnel, err := jump.DialContext(ctx, "tcp", to.Host.Addr())
	if err != nil {
		_ = jump.Close()
		if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok && refusal.Reason == ssh.Prohibited {
			err = errors.New("it does not allow that: see its AllowTcpForwarding and PermitOpen, and the key's options")
		}
		return nil, fmt.Errorf("the jump host %s did not connect to %s: %w", before[len(before)-1].Host.Addr(), to.Host.Addr(), err)
	}
	return to.over(ctx, jumped{tunnel, jump})
}

// A jumped connection is the only use of its connection to the jump host.
type jumped struct {
	net.Conn
	jump *ssh.Client
}

func (j jumped) Close() error { return j.jump.Close() }

// over signs in on carrier, and closes it on failure.
func (l Login) over(ctx context.Context, carrier net.Conn) (*ssh.Client, error) {
	known, unpinned := l.Host.Pins()
	signers, unusable := l.signers()
	if err := errors.Join(unpinned, unusable); err != nil {
		_ = carrier.Close()
		return nil, err
	}
	client, err := handshake(ctx, carrier, known, ssh.ClientConfig{
		User: l.Host.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyAlgorithms: pins(known).algorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return pins(known).check(l.Host.Host, key) },
	})
	switch {
	case err == nil:
		return client, nil
	case errors.Is(err, ErrHostKeyChanged):
		return nil, fmt.Errorf("stopped before signing in to %s: %w. Someone may be posing as the server. If its owner confirms the new key, a person must pin it on the credential %s", l.Host.Addr(), err, l.Name)
	case strings.Contains(err.Error(), "unable to authenticate"):
		return nil, l.refusal()
	}
	return nil, fmt.Errorf("connecting to %s: %w", l.Host.Addr(), err)
}

// signers offers the certificate, if there is one, and then the bare key.
func (l Login) signers() ([]ssh.Signer, error) {
	key, err := ssh.ParsePrivateKey([]byte(l.Key))
	if err != nil {
		return nil, errKeyType
	}
	cert, err := l.Host.UserCertificate()
	if cert == nil {
		return []ssh.Signer{key}, err
	}
	certified, err := ssh.NewCertSigner(cert, key)
	return []ssh.Signer{certified, key}, err
}

// refusal gives the likeliest reason why the server would not let l in.
func (l Login) refusal() error {
	cert, _ := l.Host.UserCertificate() // signers has read it.
	switch {
	case cert == nil:
		return fmt.Errorf("%s refused the key: add the credential's public key to the authorized_keys of %s", l.Host.Addr(), l.Host.User)
	case outOfDate(cert) != "":
		return fmt.Errorf("%s refused the certificate, which %s: a person gives a new one with `yett credential edit %s --ssh-cert FILE`", l.Host.Addr(), outOfDate(cert), l.Name)
	}
	return fmt.Errorf("%s refused the certificate, whose principals are %q: check that the server trusts its authority, and lets one of them in as %s", l.Host.Addr(), cert.ValidPrincipals, l.Host.User)
}

// outOfDate says when a certificate that is not valid now was, or will be.
func outOfDate(cert *ssh.Certificate) string {
	at := func(seconds uint64) string { return time.Unix(int64(seconds), 0).UTC().Format("2006-01-02 15:04 UTC") }
	switch now := uint64(time.Now().Unix()); {
	case now >= cert.ValidBefore:
		return "expired at " + at(cert.ValidBefore)
	case now < cert.ValidAfter:
		return "is not valid until " + at(cert.ValidAfter)
	}
	return ""
}

// handshake speaks SSH on carrier, and closes it on failure.
func handshake(ctx context.Context, carrier net.Conn, known pins, config ssh.ClientConfig) (*ssh.Client, error) {
	config.KeyExchanges = keyExchanges
	stop := context.AfterFunc(ctx, func() { _ = carrier.Close() })
	c, channels, requests, err := ssh.NewClientConn(carrier, "", &config)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	disagreement, disagreed := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	switch {
	case err == nil:
		return ssh.NewClient(c, channels, requests), nil
	case !disagreed:
		return nil, withoutPrefix(err)
	case disagreement.What == "host key":
		return nil, known.mismatch(disagreement.RequestedAlgorithms)
	}
	return nil, fmt.Errorf("it offers no %s that Yett has. It has %q: have its owner also allow one of %q",
		disagreement.What, slices.DeleteFunc(disagreement.RequestedAlgorithms, isExtension), slices.DeleteFunc(slices.Clone(disagreement.SupportedAlgorithms), isExtension))
}

// withoutPrefix drops the library's "ssh: handshake failed".
func withoutPrefix(err error) error {
	if cause := errors.Unwrap(err); cause != nil && !errors.Is(cause, io.EOF) {
		return cause
	}
	return err
}

// isExtension reports whether a name among the key exchanges only announces a feature.
func isExtension(name string) bool {
	return strings.HasPrefix(name, "ext-info-") || strings.HasPrefix(name, "kex-strict-")
}
