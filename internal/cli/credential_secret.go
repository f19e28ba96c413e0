package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/rules/credential"
)

// secretForms has the prompt for each kind of secret.
var secretForms = map[credential.Kind]string{
	credential.Bearer: "Token", credential.GitHub: "Token", credential.Header: "Key", credential.Query: "Key",
	credential.Path: "Key", credential.Body: "Key", credential.Certificate: "", credential.Postgres: "Password",
	credential.Basic: "USER:PASSWORD", credential.OAuth2: "CLIENT_ID:CLIENT_SECRET",
	credential.SigV4: "ACCESS_KEY_ID:SECRET_ACCESS_KEY", credential.Feed: "Calendar URL", credential.SSHKey: "Private key",
}

// secretFlags say where an SSH key, a client certificate or a cluster's secret comes from.
type secretFlags struct {
	generate                bool
	keyPassphraseFile       string
	certFile, keyFile       string
	kubeconfig, kubeContext string
}

func (f *secretFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.generate, "generate", false, "make an SSH key inside the vault, and print its public key")
	cmd.Flags().StringVar(&f.keyPassphraseFile, "key-passphrase-file", "", "read the passphrase of the SSH key from `FILE`")
	cmd.Flags().StringVar(&f.certFile, "client-cert", "", "show the targets the client certificate in `FILE`")
	cmd.Flags().StringVar(&f.keyFile, "client-key", "", "the `FILE` with its private key (default: the certificate's)")
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "take a Kubernetes cluster and its secret from `FILE`")
	cmd.Flags().StringVar(&f.kubeContext, "context", "", "the kubeconfig's context `NAME` (default: its current one)")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "client-cert", "generate")
	cmd.MarkFlagsMutuallyExclusive("generate", "key-passphrase-file")
}

// readSecret gets the secret of c. The person signs in first, so that a wrong
// passphrase does not cost them a secret that they were shown only once.
func (a *app) readSecret(ctx context.Context, c credential.Credential, f secretFlags) (credential.Secret, error) {
	typed := term.IsTerminal(int(a.stdin.Fd()))
	switch {
	case c.SSH == nil && (f.generate || f.keyPassphraseFile != ""):
		return "", usagef("--generate and --key-passphrase-file are for SSH keys")
	case f.kubeconfig == "" && (f.kubeContext != "" || c.Kind == credential.Exec):
		return "", usagef("give the kubeconfig with --kubeconfig FILE")
	case f.kubeconfig == "" && c.ClientCert != (f.certFile != "") || f.keyFile != "" && f.certFile == "":
		return "", usagef("--client-cert is needed if, and only if, the credential was added with one")
	case c.SSH != nil && !f.generate && typed:
		return "", usagef("give the private key on standard input (< ~/.ssh/id_ed25519), or use --generate")
	}
	if !a.onConsole {
		if err := a.signIn(ctx, true); err != nil {
			return "", err
		}
	}
	if f.generate {
		return "", nil
	}
	if f.kubeconfig != "" {
		return a.kubeSecret(f, c)
	}
	if err := a.shield(); err != nil {
		return "", err
	}
	certificate, err := f.readCertificate()
	if err != nil {
		return "", err
	} else if c.Kind == credential.Certificate {
		return c.CheckSecret(certificate)
	}
	form := secretForms[c.Kind]
	if len(c.MoreFields) > 0 {
		form = c.Field
	}
	text, err := a.secret(fmt.Sprintf("%s for %s: ", form, c.Name))
	switch {
	case err != nil:
		return "", err
	case c.SSH != nil:
		key, _, err := sshcall.ImportKey([]byte(text), f.keyPassphrase)
		return key, err
	case typed:
		prompts := c.MoreFields
		if c.Kind == credential.OAuth2 {
			prompts = []string{"Refresh token (Enter for none)"}
		}
		for _, prompt := range prompts {
			line, err := hidden(prompt + ": ")
			if err != nil {
				return "", err
			}
			text += "\n" + line
		}
	}
	return c.CheckSecret(credential.Secret(text).WithCertificate(certificate))
}

func (f secretFlags) readCertificate() (certificate credential.Secret, err error) {
	for _, file := range []string{f.certFile, f.keyFile} {
		if file == "" {
			continue
		}
		text, err := readNonEmpty(file)
		if err != nil {
			return "", err
		}
		_, blocks := credential.Secret(text).CutCertificate(credential.Certificate)
		if blocks == "" {
			return "", fmt.Errorf("%s is not in PEM form: it has no line that starts -----BEGIN", file)
		}
		certificate += blocks + "\n"
	}
	return certificate, nil
}

func (f secretFlags) keyPassphrase() (string, error) {
	if f.keyPassphraseFile != "" {
		text, err := readSmallFile(f.keyPassphraseFile)
		return strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"), err
	}
	typed, err := hidden("Passphrase of the SSH key: ")
	if errors.Is(err, errNoTerminal) {
		err = errors.New("the key has a passphrase, and there is no terminal to ask on: use --key-passphrase-file")
	}
	return typed, err
}

// applySSH sets the account of c. Its pins stay as long as its server does,
// unless new ones are asked for.
func (f *credentialFlags) applySSH(ctx context.Context, a *app, c *credential.Credential) (err error) {
	if c.Kind != credential.SSHKey {
		return usagef("--ssh, --ssh-cert, --jump and the flags about host keys do not apply to a credential of kind %s", c.Kind)
	}
	var host, old credential.SSHHost
	if c.SSH != nil {
		host, old = *c.SSH, *c.SSH
	}
	if f.account != "" {
		if host, err = credential.ParseSSHHost(f.account); err != nil {
			return err
		}
	}
	host.HostKeys, host.PublicKey, host.Certificate, host.Jump, c.SSH = old.HostKeys, old.PublicKey, old.Certificate, old.Jump, &host
	setIf(f.flags.Changed("jump"), &host.Jump, f.jump)
	setIf(f.flags.Changed("ssh-cert"), &host.Certificate, "")
	if f.userCertFile != "" {
		if host.Certificate, err = readNonEmpty(f.userCertFile); err != nil {
			return err
		}
	}
	if host.Addr() == old.Addr() && !f.repin && f.knownHosts+f.fingerprint == "" {
		return nil
	}
	if host.HostKeys, err = f.hostKeys(ctx, a, host); err != nil {
		return err
	}
	pins, err := host.Pins()
	for _, pin := range pins {
		switch {
		case pin.Marker == credential.AuthorityMarker:
			a.note("Certificate authority for %s: %s %s", host.Addr(), pin.Key.Type(), pin.Fingerprint)
		case pin.Marker == "" && pin.Key != nil:
			a.note("Host key of %s: %s %s", host.Addr(), pin.Key.Type(), pin.Fingerprint)
		}
	}
	return err
}

func (f *credentialFlags) hostKeys(ctx context.Context, a *app, host credential.SSHHost) ([]string, error) {
	if f.knownHosts != "" {
		keys, err := knownHostKeys(f.knownHosts, host)
		if err == nil && len(keys) == 0 {
			err = fmt.Errorf("%s has no key for %s: add one, or give --fingerprint", f.knownHosts, host.Addr())
		}
		return keys, err
	}
	if home, err := os.UserHomeDir(); err == nil && f.fingerprint == "" && !f.repin {
		keys, err := knownHostKeys(filepath.Join(home, ".ssh", "known_hosts"), host)
		if len(keys) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return keys, err
		}
	}
	given := "SHA256:" + strings.TrimPrefix(strings.TrimSpace(f.fingerprint), "SHA256:")
	if host.Jump != "" { // Only the gateway can pass the jump host, so it compares when it connects.
		if f.fingerprint == "" {
			return nil, usagef("%s is behind a jump host, so its key cannot be fetched from here: give --known-hosts FILE or --fingerprint SHA256:...", host.Addr())
		}
		return []string{given}, nil
	}
	key, fingerprint, err := sshcall.ScanHostKey(ctx, host)
	if err != nil {
		return nil, err
	}
	kind, _, _ := strings.Cut(key, " ")
	shows := fmt.Sprintf("%s shows the %s key %s", host.Addr(), kind, fingerprint)
	if f.fingerprint != "" {
		if given != fingerprint {
			return nil, fmt.Errorf("%s, which is not the fingerprint that you gave: check it on the server with `ssh-keygen -lf`", shows)
		}
		return []string{key}, nil
	}
	yes, err := a.confirm(shows + ".\nIs that the server's own?")
	if err == nil && !yes {
		err = errors.New("the host key was not confirmed, so nothing was changed")
	}
	return []string{key}, err
}

func knownHostKeys(path string, host credential.SSHHost) ([]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys, err := sshcall.KnownHostKeys(content, host)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}
