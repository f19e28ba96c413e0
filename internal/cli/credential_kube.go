package cli

import (
	"errors"
	"fmt"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli/kubeconfig"
	"example.com/yett/internal/rules/credential"
)

// fromKubeconfig completes c from the kubeconfig that f names, and returns its secret.
func (a *app) fromKubeconfig(f secretFlags, c *credential.Credential) (credential.Secret, error) {
	if err := a.shield(); err != nil {
		return "", err
	}
	file, err := kubeconfig.Read(f.kubeconfig)
	if err != nil {
		return "", err
	}
	secret, err := file.Credential(f.kubeContext, c)
	if err != nil {
		return "", fmt.Errorf("%s: %w", f.kubeconfig, err)
	}
	return secret, nil
}

// kubeSecret returns the secret of c's context, which must still be c's own server and kind.
func (a *app) kubeSecret(f secretFlags, c credential.Credential) (credential.Secret, error) {
	now := credential.Credential{Name: c.Name, CA: c.CA}
	secret, err := a.fromKubeconfig(f, &now)
	if err != nil {
		return "", err
	}
	if err := now.Normalize(); err != nil {
		return "", err
	}
	if now.Kind != c.Kind || len(c.URLs) == 0 || now.URLs[0] != c.URLs[0] {
		return "", fmt.Errorf("that context has a %s for %s, unlike %s: choose another with --context, or add it anew", now.Kind, now.URLs[0], c.Name)
	}
	return c.CheckSecret(secret)
}

// confirmPlugin has the person agree to what the gateway will run.
func (a *app) confirmPlugin(p *credential.Plugin) error {
	var question strings.Builder
	question.WriteString("To get each token, the gateway will run this, as its own user and outside any sandbox:\n")
	for _, line := range append(p.Env[1:len(p.Env):len(p.Env)], strings.Join(p.Command, " ")) { // The first variable is the person's own PATH.
		question.WriteString("  " + action.Visible(line) + "\n")
	}
	yes, err := a.confirm(question.String() + "Do you trust it?")
	if err == nil && !yes {
		err = errors.New("the plugin was not confirmed, so nothing was changed")
	}
	return err
}
