package httpcall

import (
	"context"
	"slices"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

// forms has one for each kind, and then one for each provider.
func forms() (all []wire.CredentialForm) {
	all = kindForms()
	for _, p := range profile.All() {
		form := all[slices.IndexFunc(all, func(f wire.CredentialForm) bool { return f.Preset.Kind == p.Kind })]
		form.Label, form.Preset = p.Title, credential.Credential{Name: p.Name, Profile: p.Name}
		if profile.Complete(&form.Preset) != nil { // It has no hosts of its own.
			form.Preset.Env = p.Env
		}
		form.Settings, form.Secret = slices.Clone(form.Settings), slices.Clone(form.Secret)
		for i := range form.Settings {
			form.Settings[i].Folded = form.Settings[i].Folded || form.Settings[i].Name != "urls" && form.Settings[i].Type != wire.TickInput
		}
		if len(p.Headers) > 1 {
			form.Secret[0].Label, form.Secret[1].Label, form.Secret[1].Folded = p.Headers[0], p.Headers[1], false
		}
		all = append(all, form)
	}
	return all
}

func kindForms() []wire.CredentialForm {
	type inputs = []wire.Input
	token, key := inputs{{Name: "token", Label: "Token"}}, inputs{{Name: "key", Label: "Key"}}
	field := func(label, placeholder string, optional bool) inputs {
		return inputs{{Name: "field", Label: label, Placeholder: placeholder, Optional: optional}}
	}
	return []wire.CredentialForm{
		formOf(credential.Bearer, "Bearer token", nil, token),
		formOf(credential.Header, "Key in a header",
			append(field("Header", "X-Api-Key", true), wire.Input{Name: "more_fields", Label: "Further headers", Type: wire.WordsInput, Optional: true, Folded: true}),
			append(key, wire.Input{Name: "more", Label: "Keys of further headers", Type: wire.AreaInput, Hint: "One on each line.", After: "\n", Optional: true, Folded: true})),
		formOf(credential.Query, "Key in the query", field("Parameter", "api_key", true), key),
		formOf(credential.Path, "Key in the path", field("Path before the key", "/bot", false), key),
		formOf(credential.Body, "Key in the body", field("Form field or JSON member", "api_key", false), key),
		formOf(credential.Basic, "User name and password", nil, inputs{{Name: "id", Label: "User name", Public: true}, {Name: "password", Label: "Password", After: ":"}}),
		formOf(credential.OAuth2, "OAuth 2 client", inputs{
			{Name: "token_url", Label: "Token URL"},
			{Name: "scopes", Label: "Scopes, if any", Type: wire.WordsInput, Optional: true},
			{Name: "token_params", Label: "Token parameters", Type: wire.LinesInput, Placeholder: "audience=https://api.example.com", Optional: true, Folded: true},
		}, inputs{
			{Name: "id", Label: "Client ID", Public: true},
			{Name: "password", Label: "Client secret", After: ":"},
			{Name: "token", Label: "Refresh token, if any", After: "\n", Optional: true},
		}),
		formOf(credential.SigV4, "AWS access key", inputs{
			{Name: "aws_region", Label: "Region", Placeholder: "Read from the host name", Optional: true},
			{Name: "aws_service", Label: "AWS service", Placeholder: "Read from the host name", Optional: true},
		}, inputs{
			{Name: "id", Label: "Access key ID", Public: true},
			{Name: "password", Label: "Secret access key", After: ":"},
			{Name: "token", Label: "Session token, if any", After: ":", Optional: true},
		}),
		formOf(credential.GitHub, "GitHub token", nil, token),
		formOf(credential.Certificate, "Client certificate", nil, nil),
		formOf(credential.Exec, "Kubernetes exec plugin", inputs{
			{Name: "plugin.command", Label: "Command", Type: wire.LinesInput, Hint: "The gateway runs it. Give an absolute path, then each argument on a line of its own."},
			{Name: "plugin.api_version", Label: "API version", Placeholder: "client.authentication.k8s.io/v1"},
			{Name: "plugin.env", Label: "The plugin’s variables", Type: wire.LinesInput, Placeholder: "NAME=VALUE", Optional: true, Folded: true},
		}, inputs{{Name: "settings", Label: "Secret variables and flags, if any", Type: wire.AreaInput, Hint: "One `NAME=VALUE` on each line.", Optional: true}}),
	}
}

// formOf adds what the kinds share.
func formOf(kind credential.Kind, label string, settings, secret []wire.Input) wire.CredentialForm {
	urls := wire.Input{
		Name: "urls", Label: "URL prefixes", Type: wire.WordsInput, Placeholder: "https://api.example.com/v1",
		Hint: "The secret goes only to URLs that start with one of these. Separate them with spaces.",
	}
	if kind == credential.GitHub {
		urls.Placeholder, urls.Optional = "GitHub’s own hosts", true
	}
	if kind != credential.Exec {
		secret = append(slices.Clip(secret), wire.Input{
			Name: "certificate", Label: "Client certificate and its key", Type: wire.AreaInput, Hint: "Both in PEM form.",
			After: "\n", Optional: len(secret) > 0, Folded: len(secret) > 0,
		})
	}
	return wire.CredentialForm{
		Label: label, Preset: credential.Credential{Kind: kind}, Secret: secret,
		Settings: slices.Concat([]wire.Input{urls}, settings, wire.ApprovalInputs, []wire.Input{
			{Name: "profile", Label: "Profile", Hint: "One of `yett profile list`. A provider’s own hosts have theirs anyway.", Optional: true, Folded: true},
			wire.EnvInput("a placeholder"), wire.CAInput,
			{Name: "sign", Label: "Sign calls with Web Bot Auth", Type: wire.TickInput, Folded: true},
		}),
	}
}

// complete fills in a new credential from its profile and its secret. It reaches no target.
func complete(_ context.Context, c *credential.Credential, secret credential.Secret) ([]string, error) {
	if c.Version > 0 {
		return nil, nil
	}
	_, certificate := secret.CutCertificate(c.Kind)
	c.ClientCert = certificate != ""
	return nil, profile.Complete(c)
}
