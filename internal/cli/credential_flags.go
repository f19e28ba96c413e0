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
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

// credentialFlags are the settings that `add` and `edit` share.
type credentialFlags struct {
	flags *pflag.FlagSet
	// settings names the flags that change a credential.
	settings []string

	given                            credential.Credential
	kind, confirm, caFile            string
	headers                          []string
	param, inPath, field, audience   string
	account, knownHosts, fingerprint string
	userCertFile, jump               string
	// source says where the secret comes from. Only add has one.
	source *secretFlags
	repin  bool
}

func (f *credentialFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags, f.flags = false, flags
	flags.StringArrayVar(&f.given.URLs, "url", nil, "send the secret only to URLs under `PREFIX`; several may follow")
	flags.StringVar(&f.given.Profile, "profile", "", "the provider's profile `NAME`, or none (default: the credential's name, if that is one)")
	flags.StringVar((*string)(&f.given.Writes), "writes", "", "`WHAT` becomes of calls that change something: ask (default), session or refuse")
	flags.BoolVar(&f.given.PerCall, "per-call", false, "ask about every call, and not once a session")
	flags.StringVar(&f.confirm, "confirm", "", "the `PROOF` that an approval needs: click (default), passkey or biometric")
	flags.StringVar(&f.caFile, "ca", "", "trust the certificates in `FILE`, and no others, for these targets")
	flags.Var((*variables)(&f.given.Env), "env", "have yett run set `VAR` to a placeholder; or give it to a stdio MCP server")
	flags.StringArrayVar(&f.headers, "header", nil, "carry the secret in the header `NAME` (default X-Api-Key); repeat it for several secrets")
	flags.StringVar(&f.param, "param", "", "carry the secret in the query parameter `NAME` (default api_key)")
	flags.StringVar(&f.inPath, "in-path", "", "carry the secret in the path, after `PREFIX`, such as /bot")
	flags.StringVar(&f.field, "field", "", "carry the secret in the form field or JSON member `NAME`")
	flags.StringVar(&f.given.TokenURL, "token-url", "", "get OAuth tokens from `URL`")
	flags.StringArrayVar(&f.given.Scopes, "scope", nil, "ask for the OAuth `SCOPE`")
	flags.StringVar(&f.audience, "audience", "", "ask for OAuth tokens for the `AUDIENCE`")
	flags.StringArrayVar(&f.given.TokenParams, "token-param", nil, "add `NAME=VALUE` to each request for an OAuth token")
	flags.StringVar(&f.given.AWSRegion, "region", "", "sign for the AWS `REGION` (default: from the host name)")
	flags.StringVar(&f.given.AWSService, "aws-service", "", "sign for the AWS `SERVICE` (default: from the host name)")
	flags.BoolVar(&f.given.Sign, "sign", false, "add the gateway's Web Bot Auth signature to each call")
	flags.StringVar(&f.account, "ssh", "", "the SSH account, as `USER@HOST[:PORT]`")
	flags.StringVar(&f.knownHosts, "known-hosts", "", "pin the host keys in `FILE` (default ~/.ssh/known_hosts)")
	flags.StringVar(&f.fingerprint, "fingerprint", "", "pin the server's key if it has this `SHA256:...` fingerprint")
	flags.StringVar(&f.userCertFile, "ssh-cert", "", "sign in with the SSH user certificate in `FILE`")
	flags.StringVar(&f.jump, "jump", "", "reach the SSH server through the host of the credential `NAME`")
	flags.StringVar(&f.given.Target, "postgres", "", "the database, as the `URL` postgres://USER@HOST:PORT/NAME")
	flags.VisitAll(func(flag *pflag.Flag) { f.settings = append(f.settings, flag.Name) })
	cmd.MarkFlagsMutuallyExclusive("header", "param", "in-path", "field")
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
	switch credential.Writes(strings.ToLower(string(f.given.Writes))) {
	case "", credential.WritesAsk, credential.WritesSession, credential.WritesRefuse:
		return name, nil
	}
	return "", usagef("--writes is ask, session or refuse")
}

// impliedKind is the kind that was given, or the only one that the flags fit, if any.
func (f *credentialFlags) impliedKind() credential.Kind {
	switch {
	case f.kind != "":
		return credential.Kind(strings.ToLower(f.kind))
	case f.account != "":
		return credential.SSHKey
	case f.given.Target != "":
		return credential.Postgres
	case len(f.headers) > 0:
		return credential.Header
	case f.param != "":
		return credential.Query
	case f.inPath != "":
		return credential.Path
	case f.field != "":
		return credential.Body
	case f.given.TokenURL != "":
		return credential.OAuth2
	case f.given.AWSRegion+f.given.AWSService != "":
		return credential.SigV4
	default:
		return ""
	}
}

// describe gives the new credential that the command line describes, once it is
// known that the gateway would take it.
func (f *credentialFlags) describe(ctx context.Context, a *app, args []string) (c credential.Credential, err error) {
	if c.Name, err = f.takeArgs(args); err != nil {
		return c, err
	}
	c.Kind, c.ClientCert = f.impliedKind(), f.source.certFile != ""
	if _, known := secretForms[c.Kind]; !known && c.Kind != "" {
		return c, usagef("--kind is bearer, header, basic, query, path, field, oauth2, sigv4, github, certificate or feed")
	}
	if p := profile.Named(c.Name); p != nil && (c.Kind == "" || c.Kind.OverHTTP()) {
		c.Profile = p.Name
	} else if c.Kind == credential.GitHub {
		c.Profile = "github"
	}
	if err := f.apply(ctx, a, &c); err != nil {
		return c, err
	}
	if f.source.kubeconfig != "" {
		if _, err := a.fromKubeconfig(*f.source, &c); err != nil {
			return c, err
		}
	}
	if err := profile.Complete(&c); err != nil {
		return c, usageError{err}
	}
	if len(targets(c)) == 0 && c.Kind != credential.GitHub && c.Kind != credential.Feed {
		return c, usagef("say where the secret may go, with --url PREFIX, --ssh USER@HOST or --postgres URL, or name it after a provider in `yett profile list`")
	}
	if err := c.Normalize(); err != nil {
		return c, err
	}
	if _, err = a.credential(ctx, c.Name); err == nil {
		return c, fmt.Errorf("there is already a credential named %s: edit it, rotate it, or choose another name", c.Name)
	} else if wire.Is(err, wire.NotFound) {
		return c, nil
	}
	return c, err
}

// apply changes c as the flags that were given say.
func (f *credentialFlags) apply(ctx context.Context, a *app, c *credential.Credential) (err error) {
	if isMCP(*c) {
		if err := f.applyMCP(c); err != nil {
			return err
		}
	}
	if len(f.headers) > 0 && c.Kind != credential.Header || f.param != "" && c.Kind != credential.Query ||
		f.inPath != "" && c.Kind != credential.Path || f.field != "" && c.Kind != credential.Body {
		return usagef("--header is for the kind header, --param for query, --in-path for path, and --field for field")
	}
	changed := f.flags.Changed
	if changed("postgres") && c.Kind != credential.Postgres {
		return usagef("--postgres does not apply to a credential of kind %s", c.Kind)
	}
	setIf(changed("url"), &c.URLs, f.given.URLs)
	setIf(changed("postgres"), &c.Target, f.given.Target)
	setIf(changed("per-call"), &c.PerCall, f.given.PerCall)
	setIf(changed("confirm"), &c.Confirm, action.Confirm(f.confirm))
	setIf(f.given.PerCall && c.Writes == credential.WritesSession, &c.Writes, "")
	setIf(changed("writes"), &c.Writes, f.given.Writes)
	setIf(changed("profile"), &c.Profile, f.given.Profile)
	setIf(strings.EqualFold(c.Profile, "none"), &c.Profile, "")
	setIf(changed("env"), &c.Env, append([]string{}, f.given.Env...))
	setIf(changed("param") || changed("in-path") || changed("field"), &c.Field, cmp.Or(f.param, f.inPath, f.field))
	if len(f.headers) > 0 {
		c.Field, c.MoreFields = f.headers[0], f.headers[1:]
	}
	setIf(changed("token-param"), &c.TokenParams, slices.DeleteFunc(f.given.TokenParams, func(param string) bool { return param == "" }))
	if changed("audience") {
		c.TokenParams = slices.DeleteFunc(c.TokenParams, func(param string) bool { return strings.HasPrefix(param, "audience=") })
		setIf(f.audience != "", &c.TokenParams, append(c.TokenParams, "audience="+f.audience))
	}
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
	if slices.ContainsFunc([]string{"ssh", "known-hosts", "fingerprint", "repin", "ssh-cert", "jump"}, changed) {
		return f.applySSH(ctx, a, c)
	}
	return nil
}

// variables is a flag of names with commas between, or of one NAME=VALUE.
type variables []string

func (v *variables) String() string { return strings.Join(*v, ",") }
func (*variables) Type() string     { return "strings" }

func (v *variables) Set(text string) error {
	if strings.Contains(text, "=") {
		*v = append(*v, text)
	} else if text != "" {
		*v = append(*v, strings.Split(text, ",")...)
	}
	return nil
}

func setIf[T any](given bool, field *T, value T) {
	if given {
		*field = value
	}
}
