package mcpcall

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"example.com/yett/internal/channel/mcpcall/stdio"
	"example.com/yett/internal/rules/credential"
)

// The kinds of credential.
const (
	// OverHTTP has a URL as its Target. Its secret is a token, or after a sign-in with
	// OAuth, that of kind oauth2.
	OverHTTP credential.Kind = "mcp"
	// OverStdio has a command line as its Target. Its secret has a line for each variable.
	OverStdio credential.Kind = "mcp-stdio"
)

// The keys of Credential.Options.
const (
	// HeaderOption names the header that carries a token, if that is not a bearer.
	HeaderOption = "header"
	// TokenURLOption and ResourceOption are what discovery found of an OAuth issuer.
	TokenURLOption = "token_url"
	ResourceOption = "resource"

	// SecretsOption names the variables that hold the secret, with spaces between.
	SecretsOption = "secrets"
	// EnvOption has the other variables and AllowOption the paths, as words of shell.
	EnvOption   = "env"
	AllowOption = "allow"
	PathOption  = "path"
	// SandboxOption is "off" for a program that runs with no sandbox.
	SandboxOption = "sandbox"
	// installationOption names the copy of the code that was pinned with the tools.
	installationOption = "installation"
)

var kinds = []credential.KindSpec{
	{Kind: OverHTTP, Normalize: normalizeHTTP, CheckSecret: checkHTTPSecret, Hidden: hiddenOfHTTP},
	{Kind: OverStdio, Normalize: normalizeStdio, CheckSecret: checkStdioSecret, Hidden: func(s credential.Secret) []string {
		return strings.FieldsFunc(string(s), func(r rune) bool { return r == '\n' })
	}},
}

// normalizeCommon drops empty options, and refuses any but the known ones.
func normalizeCommon(c *credential.Credential, known ...string) error {
	c.Options = maps.Clone(c.Options)
	maps.DeleteFunc(c.Options, func(_, value string) bool { return value == "" })
	for name := range c.Options {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the option %.40q does not apply to a credential of kind %s", name, c.Kind)
		}
	}
	if len(c.Env) > 0 {
		return errors.New("an MCP server's credential sets no placeholder")
	}
	return checkTools(c.Tools)
}

func normalizeHTTP(c *credential.Credential) error {
	if err := normalizeCommon(c, HeaderOption, TokenURLOption, ResourceOption); err != nil {
		return err
	}
	u, err := credential.ParseURL(strings.TrimSpace(c.Target))
	if err != nil {
		return fmt.Errorf("the MCP server's URL: %w", err)
	}
	c.Target = u.String()
	plain := asHTTP(*c)
	return plain.Normalize()
}

// asHTTP is c as the HTTP channel takes it.
func asHTTP(c credential.Credential) credential.Credential {
	prefix, _, _ := strings.Cut(c.Target, "?")
	plain := credential.Credential{Name: c.Name, Kind: credential.Bearer, Version: c.Version, Binding: c.Binding, URLs: []string{prefix}, CA: c.CA}
	if plain.TokenURL = c.Options[TokenURLOption]; plain.TokenURL != "" {
		plain.Kind, plain.TokenParams = credential.OAuth2, []string{"resource=" + cmp.Or(c.Options[ResourceOption], c.Target)}
	} else if plain.Field = c.Options[HeaderOption]; plain.Field != "" {
		plain.Kind = credential.Header
	}
	return plain
}

func checkHTTPSecret(c credential.Credential, s credential.Secret) (credential.Secret, error) {
	return asHTTP(c).CheckSecret(s)
}

func hiddenOfHTTP(s credential.Secret) []string {
	if strings.Contains(string(s), "\n") {
		return s.Hidden(credential.OAuth2)
	}
	words := strings.Fields(string(s)) // A header's value may be "Token KEY".
	return slices.DeleteFunc(append(words, string(s)), func(part string) bool { return len(part) < credential.MinSecret })
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func normalizeStdio(c *credential.Credential) error {
	if err := normalizeCommon(c, SecretsOption, EnvOption, AllowOption, PathOption, SandboxOption, installationOption); err != nil {
		return err
	}
	p, err := programOf(*c)
	if err != nil {
		return err
	}
	names := SecretVariables(*c)
	for _, variable := range p.Env {
		name, _, hasValue := strings.Cut(variable, "=")
		if names = append(names, name); !hasValue {
			return errors.New("a variable that is no secret is written NAME=VALUE")
		}
	}
	switch {
	case len(p.Args) == 0:
		return errors.New("a stdio server needs a command: give it after --")
	case strings.Contains(p.Args[0], "/") && !filepath.IsAbs(p.Args[0]), slices.ContainsFunc(p.Allow, func(path string) bool { return !filepath.IsAbs(path) }):
		return errors.New("the gateway runs the server from no particular folder, so give whole paths")
	case slices.ContainsFunc(names, func(name string) bool { return !variableName.MatchString(name) }):
		return errors.New("a variable's name is letters, digits and underscores, such as API_TOKEN")
	case len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names):
		return errors.New("a variable is named twice")
	case c.Options[SandboxOption] != "" && !p.Unconfined, strings.ContainsAny(p.Installation, "/."):
		return errors.New("the sandbox option is off or absent, and the installation is Yett's to name")
	case c.CA != "":
		return errors.New("a stdio server makes its own connections: name its CA in a variable, such as NODE_EXTRA_CA_CERTS")
	}
	c.Target = shellquote.Join(p.Args...)
	return nil
}

// SecretVariables names the variables that take the lines of a stdio server's secret.
func SecretVariables(c credential.Credential) []string {
	return strings.Fields(c.Options[SecretsOption])
}

const usualPath = "/usr/local/bin:/usr/bin:/bin"

// programOf gives a stdio server's program, without its secret.
func programOf(c credential.Credential) (stdio.Program, error) {
	args, argsErr := shellquote.Split(c.Target)
	env, envErr := shellquote.Split(c.Options[EnvOption])
	allow, allowErr := shellquote.Split(c.Options[AllowOption])
	if errors.Join(argsErr, envErr, allowErr) != nil {
		return stdio.Program{}, errors.New("the command, its variables or its paths have a quote that is not closed")
	}
	return stdio.Program{
		Name: c.Name, Args: args, Env: env, Allow: allow, Path: cmp.Or(c.Options[PathOption], usualPath),
		Unconfined: c.Options[SandboxOption] == "off", Installation: c.Options[installationOption],
	}, nil
}

func checkStdioSecret(c credential.Credential, s credential.Secret) (credential.Secret, error) {
	var values []string
	for line := range strings.Lines(strings.TrimPrefix(string(s), "\ufeff")) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		value, err := credential.Credential{Kind: credential.Query}.CheckSecret(credential.Secret(line))
		if err != nil {
			return "", err
		}
		if strings.Contains(c.Target+c.Options[EnvOption], string(value)) {
			return "", errors.New("the secret is also in the command or in another variable, which anyone may see: leave it out there")
		}
		values = append(values, string(value))
	}
	if names := SecretVariables(c); len(values) != len(names) {
		return "", fmt.Errorf("the secret has %d line(s), and needs %d: a value for each --env that names a variable (%s)", len(values), len(names), strings.Join(names, ", "))
	}
	return credential.Secret(strings.Join(values, "\n")), nil
}
