package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/cli/exposure"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// offerImports offers to store each key that is lying about, unless its target
// already has a credential. Only a .env file is changed, and only on a further yes.
func (a *app) offerImports(ctx context.Context) (failures error) {
	home, homeErr := os.UserHomeDir()
	if err := errors.Join(homeErr, a.shield()); err != nil {
		return err
	}
	if a.hasNewSecrets(ctx, ".env") {
		a.note("\nThis folder has a .env file.")
		out, err := a.importSecrets(ctx, ".env", importFlags{})
		if out != nil {
			showImported(a.stderr, ".env", *out)
		}
		if !errors.Is(err, errDeclined) {
			failures = err
		}
	}
	for _, login := range append(exposure.Logins(ctx, home, os.Getenv), exposure.Exported(os.Environ())...) {
		failures = errors.Join(failures, a.offerLogin(ctx, login))
	}
	for _, account := range exposure.SSHAccounts(ctx, home) {
		failures = errors.Join(failures, a.offerSSHKey(ctx, account))
	}
	if left := len(a.exposure(ctx)); left > 0 {
		a.note("\nAn agent outside the sandbox can still go round Yett in %s: `yett doctor` says how to close each.", plural(left, "way"))
	}
	return failures
}

func (a *app) hasNewSecrets(ctx context.Context, path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	content, _ := readSmallFile(path)
	file, err := dotenv.Parse([]byte(content))
	if err != nil {
		return false
	}
	proposals, _ := file.Propose()
	return slices.ContainsFunc(proposals, func(p dotenv.Proposal) bool { return !p.ModelProvider && !a.holds(ctx, p.Credential) })
}

// holds reports whether the vault has a credential with c's name, or for one of its targets.
func (a *app) holds(ctx context.Context, c credential.Credential) bool {
	held, _ := call(ctx, a, wire.ListCredentials, wire.None{}) // Storing c meets the same error.
	return slices.ContainsFunc(held, func(other wire.Credential) bool {
		return other.Name == c.Name || slices.ContainsFunc(targets(other.Credential), func(t string) bool { return slices.Contains(targets(c), t) })
	})
}

// offerCredential stores c if the person agrees. Secret is called only then.
func (a *app) offerCredential(ctx context.Context, from string, c credential.Credential, secret func() (credential.Secret, error)) error {
	if a.holds(ctx, c) {
		return nil
	}
	yes, err := a.offer("\nStore %s as %s, for use only with %s?", from, c.Name, listed(targets(c)))
	if !yes {
		return err
	}
	in := wire.NewCredential{Credential: c}
	if in.Secret, err = secret(); err == nil {
		_, err = call(ctx, a, wire.AddCredential, in)
	}
	if err != nil {
		return fmt.Errorf("%s was not stored: %w", from, err)
	}
	a.note("Stored %s.", c.Name)
	return nil
}

func (a *app) offerLogin(ctx context.Context, login exposure.Login) error {
	return a.offerCredential(ctx, login.From, login.Credential, func() (credential.Secret, error) { return login.Secret, nil })
}

// offerSSHKey passes over a server whose host key is not known, and with nobody
// at the keyboard, a key that has a passphrase.
func (a *app) offerSSHKey(ctx context.Context, account exposure.SSHAccount) error {
	host := account.Host
	for _, file := range account.KnownHosts {
		keys, _ := knownHostKeys(file, host)
		host.HostKeys = append(host.HostKeys, keys...)
	}
	if len(host.HostKeys) == 0 || account.Encrypted && a.passphraseFile != "" {
		return nil
	}
	c := credential.Credential{Name: account.Name, Kind: credential.SSHKey, SSH: &host}
	return a.offerCredential(ctx, "the SSH key "+account.KeyFile, c, func() (credential.Secret, error) {
		content, err := readSmallFile(account.KeyFile)
		if err != nil {
			return "", err
		}
		key, _, err := sshcall.ImportKey([]byte(content), secretFlags{}.keyPassphrase)
		return key, err
	})
}
