package sshcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

func forms() []wire.CredentialForm {
	return []wire.CredentialForm{{
		Label: "SSH key", Preset: credential.Credential{Kind: credential.SSHKey},
		Settings: slices.Concat([]wire.Input{
			{Name: "ssh.host", Label: "Host", Placeholder: "web.example.com"},
			{Name: "ssh.user", Label: "User", Placeholder: "deploy"},
			{Name: "ssh.port", Label: "Port", Type: wire.NumberInput, Placeholder: "22", Optional: true},
		}, wire.ApprovalInputs, []wire.Input{
			{
				Name: "ssh.host_keys", Label: "Host keys", Type: wire.LinesInput, Optional: true, Folded: true,
				Hint: "Public keys or `SHA256:` fingerprints, one on each line. With none, you are shown the server’s to confirm.",
			},
			{Name: "ssh.jump", Label: "Jump host", Hint: "The name of its credential.", Optional: true, Folded: true},
			{Name: "ssh.certificate", Label: "User certificate", Type: wire.AreaInput, Optional: true, Folded: true},
			{Name: "ssh.public_key", Label: "Public key", Type: wire.Output, Hint: "It belongs in that account’s `~/.ssh/authorized_keys`."},
		}),
		Secret: []wire.Input{
			{Name: "generate", Label: "Make a new key inside the vault", Type: wire.TickInput},
			{Name: "key", Label: "Or a private key", Type: wire.AreaInput, Optional: true, Hint: "One with a passphrase is added by `yett credential add`."},
		},
	}}
}

// check pins the key that the server shows, for a person to confirm, unless there is a pin.
func check(ctx context.Context, c *credential.Credential, _ credential.Secret) ([]string, error) {
	if c.SSH == nil || len(c.SSH.HostKeys) > 0 {
		return nil, nil
	}
	if c.SSH.Jump != "" {
		return nil, errors.New("a server behind a jump host cannot be asked for its key: give that, or its fingerprint, under Host keys")
	}
	c.SSH.Port = cmp.Or(c.SSH.Port, 22)
	host, err := credential.ParseSSHHost(c.SSH.String())
	if err != nil {
		return nil, err
	}
	key, fingerprint, err := ScanHostKey(ctx, host)
	kind, _, _ := strings.Cut(key, " ")
	c.SSH.HostKeys = []string{key}
	return []string{fmt.Sprintf("%s shows the %s key `%s`. Go on only if that is the server’s own: `ssh-keygen -lf` prints it there.", host.Addr(), kind, fingerprint)}, err
}
