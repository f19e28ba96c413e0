package sshcall

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

// ErrHostKeyChanged is the cause of a failure in which a server could not show a
// pinned key. Trying again does not help.
var ErrHostKeyChanged = errors.New("the host key has changed")

// pinnedConfig signs in as h's user, to a server that holds one of h's keys.
func pinnedConfig(h credential.SSHHost, signer ssh.Signer) (*ssh.ClientConfig, error) {
	pinned, err := h.PinnedKeys()
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{
		User: h.User,
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if slices.ContainsFunc(pinned, func(p ssh.PublicKey) bool { return bytes.Equal(p.Marshal(), key.Marshal()) }) {
				return nil
			}
			return fmt.Errorf("%w to %s", ErrHostKeyChanged, ssh.FingerprintSHA256(key))
		},
	}
	// A server with several keys must be asked for one of the pinned types.
	for _, key := range pinned {
		if key.Type() == ssh.KeyAlgoRSA {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, key.Type())
		}
	}
	return config, nil
}

// connect dials h and signs in. ctx bounds that, and not the connection's life.
func connect(ctx context.Context, h credential.SSHHost, config *ssh.ClientConfig) (*ssh.Client, error) {
	tcp, err := channel.Dial(ctx, h.Addr(), false)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	c, channels, requests, err := ssh.NewClientConn(tcp, h.Addr(), config)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(c, channels, requests), nil
}

// explain says what to do about a failure to connect.
func explain(h credential.SSHHost, err error) error {
	if disagreement, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && disagreement.What == "host key" {
		err = fmt.Errorf("%w to one of another type", ErrHostKeyChanged)
	}
	switch {
	case errors.Is(err, ErrHostKeyChanged):
		return fmt.Errorf("stopped before signing in to %s: %w. Someone may be posing as the server. If its owner confirms the new key, a person must pin it on the credential", h.Addr(), err)
	case strings.Contains(err.Error(), "unable to authenticate"):
		return fmt.Errorf("%s refused the key: add the credential's public key to the authorized_keys of %s", h.Addr(), h.User)
	}
	return fmt.Errorf("connecting to %s: %w", h.Addr(), err)
}

// ScanHostKey returns the key that h presents, unverified, for a person to confirm
// by its fingerprint. It does not sign in.
func ScanHostKey(ctx context.Context, h credential.SSHHost) (key, fingerprint string, err error) {
	ctx, cancel := context.WithTimeout(ctx, channel.ConnectTimeout)
	defer cancel()
	seen := make(chan ssh.PublicKey, 1)
	_, err = connect(ctx, h, &ssh.ClientConfig{
		// OpenSSH's order, so that the fingerprint is the one people know from ssh.
		HostKeyAlgorithms: []string{
			ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
			ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
		},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			seen <- key
			return errors.New("only the key was wanted")
		},
	})
	select {
	case presented := <-seen:
		return credential.KeyLine(presented), ssh.FingerprintSHA256(presented), nil
	default:
		return "", "", fmt.Errorf("asking %s for its host key: %w", h.Addr(), err)
	}
}
