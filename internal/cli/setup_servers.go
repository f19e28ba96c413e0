package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"example.com/yett/internal/agent/knownclient"
	"example.com/yett/internal/channel/mcpcall"
	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// offerServers offers to move into Yett each MCP server that holds a secret, from the
// settings of the clients that now have Yett's tools.
func (a *app) offerServers(ctx context.Context, connected []string) (failures error) {
	home, homeErr := os.UserHomeDir()
	if err := errors.Join(homeErr, a.shield()); err != nil {
		return err
	}
	// The same server is often in several clients, and no command can compare a stored secret.
	moved := map[string]wire.NewCredential{}
	for _, name := range connected {
		c := knownclient.Find(name)
		for _, s := range c.Servers(home) {
			if err := a.offerServer(ctx, c, home, s, moved); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s's MCP server %s was not moved: %w", c.Title, s.Name, err))
			}
		}
	}
	return failures
}

func (a *app) offerServer(ctx context.Context, c *knownclient.Client, home string, s knownclient.Server, moved map[string]wire.NewCredential) error {
	in, movable := a.credentialOfServer(s)
	if !movable {
		return nil
	}
	removal, err := c.RemoveServer(home, s)
	if err != nil {
		return err
	}
	if same := moved[in.Name]; same.Target != in.Target || same.Secret != in.Secret || !maps.Equal(same.Options, in.Options) {
		if _, err := a.credential(ctx, in.Name); err == nil {
			in.Name += "-" + c.Name
		}
		if _, err := a.credential(ctx, in.Name); err == nil {
			return nil
		}
		a.note("\n%s's MCP server %s has a secret that agents can read, in %s. It is:\n  %s", c.Title, s.Name, removal.Path, strings.TrimSpace(in.Options[mcpcall.EnvOption]+" "+in.Target))
		if s.Project != "" {
			a.note("It is set up for %s. In Yett, every project will have it.", s.Project)
		}
		if yes, err := a.offer("Move it into Yett, as %s?", in.Name); !yes {
			return err
		}
		if _, err := a.addAndPin(ctx, in); err != nil {
			return err
		}
		moved[in.Name] = in
	}
	yes, err := a.offer("Take %s out of %s? Its tools are now Yett's, as %s__TOOL. The vault never gives a secret back.", s.Name, removal.Path, in.Name)
	if !yes {
		return err
	}
	// The client may have written its file meanwhile.
	if removal, err = c.RemoveServer(home, s); err != nil {
		return err
	}
	return writeChange(removal)
}

var (
	secretName  = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|key|credentials?|authorization|(^|[_-])(pat|auth|dsn))$|(token|secret|key)_`)
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:[^/@\s]+@`)
	// expanded is how clients put one of their own variables, or a file, into a setting.
	expanded    = regexp.MustCompile(`\$\{|^\$\w+$|\{(env|file):`)
	unnameable  = regexp.MustCompile(`^[^A-Za-z0-9]+|[^A-Za-z0-9._-]+`)
	bearerValue = regexp.MustCompile(`(?i)^bearer +`)
)

func holdsSecret(name, value string) bool {
	isPath := strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~/")
	return (secretName.MatchString(name) && !isPath || urlPassword.MatchString(value)) && dotenv.IsSecret(value) && len(value) >= credential.MinSecret
}

// credentialOfServer describes a server whose settings hold a secret, unless Yett could
// not run it as they say, or would have to show a part of its secret.
func (a *app) credentialOfServer(s knownclient.Server) (in wire.NewCredential, movable bool) {
	values := slices.Concat(s.Command, []string{s.URL}, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Headers)))
	if slices.ContainsFunc(values, expanded.MatchString) || slices.ContainsFunc(append(s.Command, s.URL), urlPassword.MatchString) {
		return in, false
	}
	name := strings.Trim(unnameable.ReplaceAllString(s.Name, "-"), "-")
	var names, secrets, plain []string
	if len(s.Command) > 0 {
		for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
			if value := s.Env[variable]; holdsSecret(variable, value) {
				names, secrets = append(names, variable), append(secrets, value)
			} else {
				plain = append(plain, variable+"="+value)
			}
		}
		var err error
		if in.Credential, err = a.stdioServer(name, s.Command, nil, false); err != nil {
			return in, false
		}
		in.Options[mcpcall.SecretsOption], in.Options[mcpcall.EnvOption] = strings.Join(names, " "), shellquote.Join(plain...)
	} else if len(s.Headers) == 1 {
		in.Credential = credential.Credential{Name: name, Kind: mcpcall.OverHTTP, Target: s.URL}
		for header, value := range s.Headers {
			token := bearerValue.ReplaceAllString(value, "")
			if !strings.EqualFold(header, "Authorization") || token == value {
				token, in.Options = value, map[string]string{mcpcall.HeaderOption: header}
			}
			if holdsSecret(header, token) {
				secrets = []string{token}
			}
		}
	}
	if len(secrets) == 0 || in.Normalize() != nil {
		return in, false
	}
	secret, err := in.CheckSecret(credential.Secret(strings.Join(secrets, "\n")))
	in.Secret = secret
	return in, err == nil
}
