package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// credentialFlags are the settings that `add` and `edit` share.
type credentialFlags struct {
	flags *pflag.FlagSet
	// settings names the flags that change a credential.
	settings []string

	given                                credential.Credential
	kind, confirm, header, param, caFile string
	account, knownHosts, fingerprint     string
	repin                                bool
}

func (f *credentialFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags, f.flags = false, flags
	flags.StringArrayVar(&f.given.URLs, "url", nil, "send the secret only to URLs under `PREFIX`; several may follow")
	flags.BoolVar(&f.given.PerCall, "per-call", false, "ask about every call, and not once a session")
	flags.StringVar(&f.confirm, "confirm", "", "the `PROOF` that an approval needs: click (default), passkey or biometric")
	flags.StringVar(&f.caFile, "ca", "", "trust the certificates in `FILE`, and no others, for these targets")
	flags.StringSliceVar(&f.given.Env, "env", nil, "have yett run set `VAR` to a placeholder")
	flags.StringVar(&f.header, "header", "", "carry the secret in the header `NAME` (default X-Api-Key)")
	flags.StringVar(&f.param, "param", "", "carry the secret in the query parameter `NAME` (default api_key)")
	flags.StringVar(&f.given.TokenURL, "token-url", "", "get OAuth tokens from `URL`")
	flags.StringArrayVar(&f.given.Scopes, "scope", nil, "ask for the OAuth `SCOPE`")
	flags.StringVar(&f.given.AWSRegion, "region", "", "sign for the AWS `REGION` (default: from the host name)")
	flags.StringVar(&f.given.AWSService, "aws-service", "", "sign for the AWS `SERVICE` (default: from the host name)")
	flags.BoolVar(&f.given.Sign, "sign", false, "add the gateway's Web Bot Auth signature to each call")
	flags.StringVar(&f.account, "ssh", "", "the SSH account, as `USER@HOST[:PORT]`")
	flags.StringVar(&f.knownHosts, "known-hosts", "", "pin the host keys in `FILE` (default ~/.ssh/known_hosts)")
	flags.StringVar(&f.fingerprint, "fingerprint", "", "pin the server's key if it has this `SHA256:...` fingerprint")
	flags.VisitAll(func(flag *pflag.Flag) { f.settings = append(f.settings, flag.Name) })
	cmd.MarkFlagsMutuallyExclusive("header", "param")
	cmd.MarkFlagsMutuallyExclusive("known-hosts", "fingerprint")
	cmd.MarkFlagsMutuallyExclusive("url", "ssh")
}

// takeArgs finds the name among the arguments, and takes the others as further
// prefixes. It quotes none, since a stray one may be the secret.
func (f *credentialFlags) takeArgs(args []string) (name string, err error) {
	for _, arg := range args {
		switch {
		case strings.Contains(arg, "://") && f.flags.Changed("url"):
			f.given.URLs = append(f.given.URLs, arg)
		case name == "":
			name = arg
		default:
			return "", usagef("there is an argument too many: prefixes follow --url, and a secret comes from standard input, never from an argument")
		}
	}
	if name == "" {
		return "", usagef("the credential needs a name")
	}
	if f.confirm = strings.ToLower(f.confirm); f.flags.Changed("confirm") && !action.Confirm(f.confirm).Valid() {
		return "", usagef("--confirm is click, passkey or biometric")
	}
	return name, nil
}

// impliedKind is the kind that was given, or the only one that the flags fit.
func (f *credentialFlags) impliedKind() credential.Kind {
	switch {
	case f.kind != "":
		return credential.Kind(strings.ToLower(f.kind))
	case f.account != "":
		return credential.SSHKey
	case f.header != "":
		return credential.Header
	case f.param != "":
		return credential.Query
	case f.given.TokenURL != "":
		return credential.OAuth2
	case f.given.AWSRegion+f.given.AWSService != "":
		return credential.SigV4
	default:
		return credential.Bearer
	}
}

// describe gives the new credential that the command line describes, once it is
// known that the gateway would take it.
func (f *credentialFlags) describe(ctx context.Context, a *app, args []string) (c credential.Credential, err error) {
	if c.Name, err = f.takeArgs(args); err != nil {
		return c, err
	}
	c.Kind = f.impliedKind()
	switch _, known := secretForms[c.Kind]; {
	case !known:
		return c, usagef("--kind is bearer, header, basic, query, oauth2, sigv4, github or feed")
	case len(f.given.URLs) == 0 && f.account == "" && c.Kind != credential.GitHub && c.Kind != credential.Feed:
		return c, usagef("say where the secret may go, with --url PREFIX or --ssh USER@HOST")
	}
	if err := f.apply(ctx, a, &c); err != nil {
		return c, err
	}
	if _, err = a.credential(ctx, c.Name); err == nil {
		return c, fmt.Errorf("there is already a credential named %s: edit it, rotate it, or choose another name", c.Name)
	} else if wire.Is(err, wire.NotFound) {
		return c, nil
	}
	return c, err
}

// apply changes c as the flags that were given say, and checks the result.
func (f *credentialFlags) apply(ctx context.Context, a *app, c *credential.Credential) (err error) {
	if f.header != "" && c.Kind != credential.Header || f.param != "" && c.Kind != credential.Query {
		return usagef("--header is for the kind header, and --param for the kind query")
	}
	changed := f.flags.Changed
	setIf(changed("url"), &c.URLs, f.given.URLs)
	setIf(changed("per-call"), &c.PerCall, f.given.PerCall)
	setIf(changed("confirm"), &c.Confirm, action.Confirm(f.confirm))
	setIf(changed("env"), &c.Env, f.given.Env)
	setIf(changed("header") || changed("param"), &c.Field, cmp.Or(f.header, f.param))
	setIf(changed("token-url"), &c.TokenURL, f.given.TokenURL)
	setIf(changed("scope"), &c.Scopes, f.given.Scopes)
	setIf(changed("region"), &c.AWSRegion, f.given.AWSRegion)
	setIf(changed("aws-service"), &c.AWSService, f.given.AWSService)
	setIf(changed("sign"), &c.Sign, f.given.Sign)
	setIf(changed("ca"), &c.CA, "")
	if f.caFile != "" {
		if c.CA, err = readNonEmpty(f.caFile); err != nil {
			return err
		}
	}
	if slices.ContainsFunc([]string{"ssh", "known-hosts", "fingerprint", "repin"}, changed) {
		if err := f.applySSH(ctx, a, c); err != nil {
			return err
		}
	}
	return c.Normalize()
}

func setIf[T any](given bool, field *T, value T) {
	if given {
		*field = value
	}
}
