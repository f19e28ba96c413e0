package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/mcpcall"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// mcpFlags are the flags of `credential add` that only an MCP server has.
type mcpFlags struct {
	url              string
	stdio, noSandbox bool
	allow            []string
	oauth            oauthFlags
}

func (m *mcpFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&m.url, "mcp", "", "offer the tools of the MCP server at `URL`")
	flags.BoolVar(&m.stdio, "mcp-stdio", false, "offer the tools of the MCP server whose command follows --")
	flags.StringArrayVar(&m.allow, "allow", nil, "let the stdio server read and change `PATH`")
	flags.BoolVar(&m.noSandbox, "no-sandbox", false, "run the stdio server with all of the gateway's rights")
	m.oauth.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("mcp", "mcp-stdio", "url", "ssh", "postgres", "kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("mcp", "mcp-stdio", "kind")
}

// given reports whether the command line is about an MCP server.
func (m *mcpFlags) given() bool {
	return m.url != "" || m.stdio || m.noSandbox || m.allow != nil || m.oauth.given()
}

func isMCP(c credential.Credential) bool { return channel.Of(c.Kind) == action.MCP }

// addMCPServer is `credential add` for an MCP server.
func (a *app) addMCPServer(cmd *cobra.Command, args []string, f *credentialFlags, m *mcpFlags) (err error) {
	ctx, in := cmd.Context(), wire.NewCredential{}
	var command []string
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, command = args[:dash], args[dash:]
	}
	switch {
	case m.stdio && len(command) == 0:
		return usagef("the server's command follows --, as in: --mcp-stdio --env API_KEY -- npx -y some-server")
	case !m.stdio && (m.url == "" || m.noSandbox || m.allow != nil || command != nil):
		return usagef("--oauth goes with --mcp URL; --allow, --no-sandbox and a command go with --mcp-stdio")
	case m.oauth.given() && (m.stdio || !m.oauth.use):
		return usagef("--client-id and --callback-port go with --oauth, and that with --mcp URL")
	}
	if in.Name, err = f.takeArgs(args); err != nil {
		return err
	}
	if in.Kind, in.Target = mcpcall.OverHTTP, m.url; m.stdio {
		if in.Credential, err = a.stdioServer(in.Name, command, m.allow, m.noSandbox); err != nil {
			return err
		}
	}
	if m.oauth.use {
		m.oauth.scopes, f.given.Scopes = f.given.Scopes, nil // They are the sign-in's, and no setting.
	}
	if err := f.apply(ctx, a, &in.Credential); err != nil {
		return err
	}
	if err := in.Normalize(); err != nil {
		return usageError{err}
	}
	if _, err = a.credential(ctx, in.Name); err == nil {
		return fmt.Errorf("there is already a credential named %s: edit it, rotate it, or choose another name", in.Name)
	} else if !wire.Is(err, wire.NotFound) {
		return err
	}
	if in.Secret, err = a.readMCPSecret(ctx, &in.Credential, m.oauth); err != nil {
		return err
	}
	if a.onConsole {
		if err := change(ctx, a, wire.AddCredential, in); err != nil {
			return err
		}
		return a.say(done, "Added %s. Its tools are held back until an admin has run `yett credential tools %[1]s`.", in.Name)
	}
	pinned, err := a.addAndPin(ctx, in)
	if err != nil {
		return err
	}
	return a.say(pinned, "Added %s, with %s. Agents find them through `yett mcp`, as %[1]s__TOOL.", in.Name, plural(len(pinned.Tools), "tool"))
}

// addAndPin stores a server, and keeps it only if it answers and the person accepts its tools.
func (a *app) addAndPin(ctx context.Context, in wire.NewCredential) (wire.Credential, error) {
	added, err := call(ctx, a, wire.AddCredential, in)
	if err != nil {
		return added, err
	}
	pinned, err := a.reviewTools(ctx, added, toolChoices{})
	if err != nil {
		_, failure := call(ctx, a, wire.RemoveCredential, wire.Named{Name: in.Name})
		return pinned, errors.Join(err, failure)
	}
	return pinned, nil
}

// stdioServer describes a command as it would run here. A gateway on another machine
// has its own files and PATH.
func (a *app) stdioServer(name string, command, allow []string, noSandbox bool) (credential.Credential, error) {
	gateway, err := a.client()
	if err != nil {
		return credential.Credential{}, err
	}
	options := map[string]string{}
	if !gateway.IsRemote() {
		command, allow = slices.Clone(command), slices.Clone(allow)
		for i, word := range command {
			// A bare word, such as a subcommand, may match a file by chance.
			if _, err := os.Stat(word); err == nil && (strings.Contains(word, "/") || i > 0 && strings.Contains(word, ".")) {
				command[i] = absolutePath(word)
			}
		}
		for i, path := range allow {
			allow[i] = absolutePath(path)
		}
		options[mcpcall.PathOption] = os.Getenv("PATH")
		noSandbox = noSandbox || !sandbox.Supported
	}
	if options[mcpcall.AllowOption] = shellquote.Join(allow...); noSandbox {
		options[mcpcall.SandboxOption] = "off"
	}
	return credential.Credential{Name: name, Kind: mcpcall.OverStdio, Target: shellquote.Join(command...), Options: options}, nil
}

// absolutePath also expands the tilde that a shell leaves in --allow=~/x.
func absolutePath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	absolute, _ := filepath.Abs(path)
	return cmp.Or(absolute, path)
}

// applyMCP takes --header and --env, which mean something else for an MCP server: the
// header of its token, and its own variables.
func (f *credentialFlags) applyMCP(c *credential.Credential) error {
	if c.Options = maps.Clone(c.Options); c.Options == nil {
		c.Options = map[string]string{}
	}
	if len(f.headers) > 1 {
		return usagef("an MCP server's token goes in one header")
	} else if len(f.headers) == 1 {
		c.Options[mcpcall.HeaderOption] = f.headers[0]
	}
	if f.flags.Changed("env") {
		var secrets, plain []string
		for _, variable := range f.given.Env {
			if strings.Contains(variable, "=") {
				plain = append(plain, variable)
			} else {
				secrets = append(secrets, variable)
			}
		}
		c.Options[mcpcall.SecretsOption], c.Options[mcpcall.EnvOption] = strings.Join(secrets, " "), shellquote.Join(plain...)
	}
	f.headers, f.given.Env = nil, nil
	return nil
}

// readMCPSecret gets a token, the value of each secret variable, or the result of a sign-in.
func (a *app) readMCPSecret(ctx context.Context, c *credential.Credential, oauth oauthFlags) (credential.Secret, error) {
	if !a.onConsole {
		if err := a.signIn(ctx, true); err != nil {
			return "", err
		}
	}
	if err := a.shield(); err != nil {
		return "", err
	}
	if oauth.use {
		return a.signInToServer(ctx, c, oauth)
	}
	prompts := []string{"Token (or use --oauth)"}
	if c.Kind == mcpcall.OverStdio {
		prompts = mcpcall.SecretVariables(*c)
	}
	if !term.IsTerminal(int(a.stdin.Fd())) {
		prompts = prompts[:min(len(prompts), 1)] // All the lines come at once.
	}
	var lines []string
	for _, prompt := range prompts {
		line, err := a.secret(fmt.Sprintf("%s for %s: ", prompt, c.Name))
		if err != nil {
			return "", err
		}
		lines = append(lines, line)
	}
	return c.CheckSecret(credential.Secret(strings.Join(lines, "\n")))
}

// oauthFlags say how to sign in to an MCP server.
type oauthFlags struct {
	use      bool
	clientID string
	scopes   []string
	port     int
}

func (f *oauthFlags) given() bool { return f.use || f.clientID != "" || f.port != 0 || f.scopes != nil }

func (f *oauthFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.use, "oauth", false, "sign in to the MCP server in your browser, instead of giving a token")
	cmd.Flags().StringVar(&f.clientID, "client-id", "", "sign in as the OAuth app `ID`, where the issuer lets none register itself")
	cmd.Flags().IntVar(&f.port, "callback-port", 0, "have the browser return to http://127.0.0.1:`PORT`/callback")
}

func (a *app) signInToServer(ctx context.Context, c *credential.Credential, f oauthFlags) (_ credential.Secret, err error) {
	signIn := mcpcall.SignIn{ClientID: f.clientID, Port: f.port, Scopes: strings.Fields(strings.Join(f.scopes, " ")), Open: func(address string) {
		a.note("Sign in to %s at this address, in a browser on this machine:\n\n  %s\n", c.Name, address)
		browse(address)
	}}
	if f.clientID != "" {
		if signIn.ClientSecret, err = a.secret("The app's secret (Enter for none): "); err != nil {
			return "", err
		}
		signIn.ClientSecret = strings.TrimSpace(signIn.ClientSecret)
	}
	secret, err := signIn.Run(ctx, c)
	if err != nil {
		return "", fmt.Errorf("signing in to %s: %w", c.Name, err)
	}
	if c.Options[mcpcall.TokenURLOption] == "" {
		a.note("The issuer gave no refresh token. When this sign-in ends, renew it with `yett credential rotate %s --oauth`.", c.Name)
	}
	return secret, nil
}

// rotateMCPServer is `credential rotate` for an MCP server. One that was signed in to is
// signed in to again, and its issuer may have moved meanwhile.
func (a *app) rotateMCPServer(ctx context.Context, held credential.Credential, oauth oauthFlags) error {
	c := held
	if oauth.use = oauth.use || c.Options[mcpcall.TokenURLOption] != ""; oauth.use && c.Kind != mcpcall.OverHTTP {
		return usagef("--oauth is for an MCP server that has a URL")
	}
	secret, err := a.readMCPSecret(ctx, &c, oauth)
	if err == nil && !maps.Equal(c.Options, held.Options) {
		err = change(ctx, a, wire.EditCredential, c)
	}
	if err == nil {
		err = change(ctx, a, wire.RotateCredential, wire.Rotation{Name: c.Name, Secret: secret})
	}
	if err != nil {
		return err
	}
	return a.reportCredential(ctx, "Rotated", c.Name, false)
}
