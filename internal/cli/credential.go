package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

func credentialCommand(a *app) *cobra.Command {
	remove := a.byName("remove NAME", "Forget a credential", wire.RemoveCredential, "Removed %s.")
	return parent("credential", "Store the secrets that agents may use",
		a.offerConsole(addCredentialCommand(a)), listCredentialsCommand(a), a.offerConsole(editCredentialCommand(a)),
		a.offerConsole(rotateCredentialCommand(a)), a.offerConsole(remove), importCommand(a), toolsCommand(a))
}

func addCredentialCommand(a *app) *cobra.Command {
	var source secretFlags
	var server mcpFlags
	f := credentialFlags{source: &source}
	cmd := &cobra.Command{
		Use: "add NAME [--url PREFIX... | --ssh USER@HOST[:PORT] | --postgres URL | --mcp URL | --mcp-stdio -- COMMAND...]", Short: "Store a secret, and bind it to its targets", Args: cobra.MinimumNArgs(1),
		Long: `Store a secret, and bind it to its targets. A NAME from "yett profile list" needs
nothing else. The secret comes from standard input, or is asked for:

  bearer, github      TOKEN
  header              VALUE, with a line for each --header
  query, path, field  VALUE
  basic               USER:PASSWORD
  oauth2              CLIENT_ID:CLIENT_SECRET, then any refresh token on a second line
  sigv4               ACCESS_KEY_ID:SECRET_ACCESS_KEY[:SESSION_TOKEN]
  certificate         nothing but --client-cert and --client-key
  feed                the URL of an on-call calendar
  --mcp               TOKEN, unless --oauth is given
  --mcp-stdio         VALUE, with a line for each --env VAR; --env VAR=VALUE is no secret
  --ssh               a private key, unless --generate is given
  --postgres          PASSWORD`,
		Example: `  gh auth token | yett credential add github
  yett credential add billing --url https://billing.example.com/v1
  yett credential add prod --kubeconfig ~/.kube/config --context prod
  yett credential add shop --postgres postgres://app@db.example.com/shop --env DATABASE_URL
  yett credential add linear --mcp https://mcp.linear.app/mcp --oauth
  yett credential add search --mcp-stdio --env API_KEY -- npx -y some-mcp-server
  yett credential add web --ssh deploy@web.example.com --generate --per-call`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if server.given() {
				return a.addMCPServer(cmd, args, &f, &server)
			}
			ctx, in := cmd.Context(), wire.NewCredential{Generate: source.generate}
			if in.Credential, err = f.describe(ctx, a, args); err != nil {
				return err
			}
			if in.Plugin != nil {
				if err := a.confirmPlugin(in.Plugin); err != nil {
					return err
				}
			}
			if in.Secret, err = a.readSecret(ctx, in.Credential, source); err != nil {
				return err
			}
			if err := change(ctx, a, wire.AddCredential, in); err != nil {
				return err
			}
			a.noteConcerns(ctx, in.Credential, in.Secret)
			return a.reportCredential(ctx, "Added", in.Name, in.Generate)
		},
	}
	f.add(cmd)
	cmd.Flags().StringVar(&f.kind, "kind", "", "the `KIND` of secret: bearer (default), header, basic, query, path, field, oauth2, sigv4, github, certificate or feed")
	source.add(cmd)
	server.add(cmd)
	for _, stated := range []string{"url", "ssh", "kind", "profile"} {
		cmd.MarkFlagsMutuallyExclusive("kubeconfig", stated)
	}
	return cmd
}

func editCredentialCommand(a *app) *cobra.Command {
	var f credentialFlags
	cmd := &cobra.Command{
		Use: "edit NAME", Short: "Change anything about a credential but its secret and kind", Args: cobra.MinimumNArgs(1),
		Long: "Change anything about a credential but its secret and kind. Each flag that is given\nreplaces its setting: --per-call=false and --env '' undo theirs.",
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := f.takeArgs(args)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(f.settings, f.flags.Changed) {
				return usagef("say what to change, such as --url, --per-call or --repin")
			}
			held, err := a.credential(cmd.Context(), name)
			if err != nil {
				return err
			}
			if err := f.apply(cmd.Context(), a, &held.Credential); err != nil {
				return err
			}
			if err := cmp.Or(held.Normalize(), profile.Check(&held.Credential)); err != nil {
				return err
			}
			if err := change(cmd.Context(), a, wire.EditCredential, held.Credential); err != nil {
				return err
			}
			return a.reportCredential(cmd.Context(), "Edited", name, false)
		},
	}
	cmd.Flags().BoolVar(&f.repin, "repin", false, "pin the host key that the SSH server shows now, once you confirm it")
	f.add(cmd)
	return cmd
}

func rotateCredentialCommand(a *app) *cobra.Command {
	var source secretFlags
	var oauth oauthFlags
	cmd := &cobra.Command{
		Use: "rotate NAME", Short: "Replace a credential's secret", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, in := cmd.Context(), wire.Rotation{Name: args[0], Generate: source.generate}
			held, err := a.credential(ctx, in.Name)
			if err != nil {
				return err
			}
			if isMCP(held.Credential) {
				return a.rotateMCPServer(ctx, held.Credential, oauth)
			} else if oauth.given() {
				return usagef("--oauth and its flags are for an MCP server")
			}
			if in.Secret, err = a.readSecret(ctx, held.Credential, source); err != nil {
				return err
			}
			if err := change(ctx, a, wire.RotateCredential, in); err != nil {
				return err
			}
			a.noteConcerns(ctx, held.Credential, in.Secret)
			if held.SSH != nil && held.SSH.Certificate != "" {
				a.note("A certificate fits one key. Give a new key's with `yett credential edit %s --ssh-cert FILE`.", in.Name)
			}
			return a.reportCredential(ctx, "Rotated", in.Name, in.Generate)
		},
	}
	source.add(cmd)
	oauth.add(cmd)
	cmd.Flags().StringSliceVar(&oauth.scopes, "scope", nil, "ask for the OAuth `SCOPE` at the sign-in")
	return cmd
}

func listCredentialsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the credentials, never their secrets", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			held, err := call(cmd.Context(), a, wire.ListCredentials, wire.None{})
			if err != nil {
				return err
			}
			var rows [][]string
			for _, c := range held {
				rows = append(rows, []string{c.Name, string(c.Kind), profileOf(c.Credential), c.Service, approvalOf(c.Credential), listed(targets(c.Credential))})
			}
			return a.list(held, "There are no credentials: `yett credential add` stores one.", []string{"NAME", "KIND", "PROFILE", "SERVICE", "NEEDS", "TARGETS"}, rows)
		},
	}
}

func profileOf(c credential.Credential) string {
	if p := profile.Of(c); p != nil {
		return p.Name
	}
	return listed(nil)
}

// approvalOf says what a credential itself asks for, beyond its service's rules.
func approvalOf(c credential.Credential) string {
	var needs []string
	if c.PerCall {
		needs = append(needs, "per call")
	}
	if c.Writes != "" {
		needs = append(needs, "writes: "+string(c.Writes))
	}
	if c.Confirm != action.Click {
		needs = append(needs, string(c.Confirm))
	}
	return listed(needs)
}

func targets(c credential.Credential) []string {
	if c.SSH != nil && c.SSH.Jump != "" {
		return []string{c.SSH.String() + " through " + c.SSH.Jump}
	}
	return c.Targets()
}

func (a *app) credential(ctx context.Context, name string) (wire.Credential, error) {
	held, err := call(ctx, a, wire.ListCredentials, wire.None{})
	if err != nil {
		return wire.Credential{}, err
	}
	i := slices.IndexFunc(held, func(c wire.Credential) bool { return c.Name == name })
	if i < 0 {
		return wire.Credential{}, wire.Errorf(wire.NotFound, "there is no credential named %s: `yett credential list` shows them", name)
	}
	return held[i], nil
}

// noteConcerns has a credential tried, and says what is amiss. The gateway does that if
// the person has signed in, since it may reach what this machine cannot.
func (a *app) noteConcerns(ctx context.Context, c credential.Credential, secret credential.Secret) {
	var checked wire.CheckedCredential
	if a.onConsole {
		checked, _ = channel.Check(ctx, c, secret) // It has just been stored, so it is valid.
	} else {
		checked, _ = call(ctx, a, wire.CheckCredential, wire.NewCredential{Credential: c, Secret: secret})
	}
	for _, note := range checked.Notes {
		a.note("%s: %s", c.Name, note)
	}
}

// reportCredential shows a credential as it now stands. A key that was generated
// is all that goes to standard output, so that it can be piped to its server.
func (a *app) reportCredential(ctx context.Context, verb, name string, generated bool) error {
	c, err := a.credential(ctx, name)
	if err != nil {
		return err
	}
	sort := string(c.Kind)
	if p := profile.Of(c.Credential); p != nil {
		sort = p.Title + " profile"
	}
	sentence := fmt.Sprintf("%s %s (%s)", verb, name, sort)
	if to := targets(c.Credential); len(to) > 0 {
		sentence += ", for " + strings.Join(to, ", ")
	}
	if !generated || a.json {
		return a.say(c, "%s.", sentence)
	}
	a.note("%s. Put its public key in that account's ~/.ssh/authorized_keys:", sentence)
	return a.say(c, "%s", c.SSH.PublicKey)
}
