package mcpcall

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/wire"
)

func forms() []wire.CredentialForm {
	return []wire.CredentialForm{{
		Label: "MCP server, by URL", Preset: credential.Credential{Kind: OverHTTP},
		Settings: slices.Concat([]wire.Input{
			{Name: "target", Label: "URL", Placeholder: "https://mcp.example.com/mcp", Hint: "To sign in with OAuth, use `yett credential add NAME --mcp URL --oauth`."},
			{Name: "options." + HeaderOption, Label: "Header", Optional: true, Folded: true, Hint: "For a token that is not sent as a bearer."},
		}, wire.ApprovalInputs, []wire.Input{wire.CAInput}),
		Secret: []wire.Input{{Name: "token", Label: "Token"}},
	}, {
		Label: "MCP server, by command", Preset: credential.Credential{Kind: OverStdio},
		Settings: slices.Concat([]wire.Input{
			{Name: "target", Label: "Command", Placeholder: "npx -y some-mcp-server", Hint: "It runs on the gateway’s machine, in a sandbox."},
			{Name: "options." + SecretsOption, Label: "Secret variables", Placeholder: "API_KEY", Optional: true},
			{Name: "options." + EnvOption, Label: "Other variables", Placeholder: "REGION=eu", Optional: true, Folded: true},
			{Name: "options." + AllowOption, Label: "Paths that it may change", Optional: true, Folded: true},
			{Name: "options." + PathOption, Label: "PATH", Placeholder: usualPath, Optional: true, Folded: true},
		}, wire.ApprovalInputs),
		Secret: []wire.Input{{Name: "values", Label: "Their values, one on each line", Type: wire.AreaInput, Optional: true}},
	}}
}

// check gives a new server with a token its tools, and shows them in the notes. Any
// other is asked only once it is stored, by ListTools.
func check(ctx context.Context, c *credential.Credential, secret credential.Secret) (notes []string, err error) {
	if err := c.Normalize(); err != nil || len(c.Tools) > 0 {
		return nil, err
	}
	if asHTTP(*c).Kind == credential.OAuth2 || c.Kind == OverStdio || secret == "" {
		return []string{"It has no tools yet: " + reviewAdvice(c.Name) + "."}, nil
	}
	if secret, err = c.CheckSecret(secret); err != nil {
		return nil, err
	}
	trial, call := New(channel.Host{Log: slog.New(slog.DiscardHandler)}), &channel.Call{Mask: mask.NewIndex(mask.Of(c.Kind, secret)).Masker()}
	defer trial.Reset()
	call.Credential = *c
	conn, err := trial.connect(ctx, ctx, call, secret)
	if err != nil {
		return nil, call.Mask.Error(err)
	}
	c.Tools = conn.offered()
	notes = []string{"The server wrote what follows, and your agents will read it. One card for a session covers the read-only tools."}
	for _, t := range c.Tools {
		notes = append(notes, fmt.Sprintf("%s (%s): %s", t.Name, ClassWords(t), t.Description))
	}
	return notes, checkTools(c.Tools)
}
