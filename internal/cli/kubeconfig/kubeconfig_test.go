package kubeconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/rules/credential"
)

const twoClusters = `current-context: dev
clusters:
- {name: prod, cluster: {server: "https://Prod.test:443/"%s}}
- {name: dev, cluster: {server: "https://dev.test"}}
contexts:
- {name: live, context: {cluster: prod, user: me, namespace: shop}}
- {name: dev, context: {cluster: dev, user: me}}
users:
- {name: me, user: {%s}}
`

func save(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"config": text, "token": "a-token-in-a-file\n", "login": "#!/bin/sh\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "config")
}

func importFrom(path, context string) (c credential.Credential, secret credential.Secret, err error) {
	f, err := Read(path)
	if err != nil {
		return c, "", err
	}
	c.Name = "prod"
	if secret, err = f.Credential(context, &c); err != nil {
		return c, "", err
	}
	if err := c.Normalize(); err != nil {
		return c, "", err
	}
	secret, err = c.CheckSecret(secret)
	return c, secret, err
}

func TestImport(t *testing.T) {
	clean := fmt.Sprintf(twoClusters, "", "tokenFile: token")
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "\n\n"} {
		c, secret, err := importFrom(save(t, text), "live")
		if err != nil || secret != "a-token-in-a-file" || c.Kind != credential.Bearer || c.URLs[0] != "https://prod.test" || c.Namespace != "shop" {
			t.Errorf("%q gave %+v, %v", text, c, err)
		}
	}
}

func TestWhatCannotBeImportedSaysWhy(t *testing.T) {
	const exec = "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login"
	for _, c := range []struct{ cluster, user, context, want string }{
		{"", "token: a-real-token", "nope", "--context: live, dev"},
		{", insecure-skip-tls-verify: true", "token: a-real-token", "live", "--ca"},
		{"", "token: a-real-token, as: viewer", "live", "impersonates"},
		{"", "token: REDACTED", "live", "--raw"},
		{"", "client-certificate-data: DATA+OMITTED", "live", "--raw"},
		{"", "", "live", "no token"},
		{"", exec + "}", "live", "where an agent might change it"},
		{"", exec + ", interactiveMode: Always}", "live", "needs a terminal"},
		{"", "exec: a-real-token", "live", "config:9:"},
	} {
		_, _, err := importFrom(save(t, fmt.Sprintf(twoClusters, c.cluster, c.user)), c.context)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "a-real-") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAPluginsSecretsAreKeptApart(t *testing.T) {
	path := save(t, fmt.Sprintf(twoClusters, "", `exec: {apiVersion: client.authentication.k8s.io/v1, command: login,
    args: [get-token, --cluster-name, production, --oidc-client-secret, first-secret],
    env: [{name: AWS_PROFILE, value: production}, {name: AWS_SECRET_ACCESS_KEY, value: second-secret}]}`))
	t.Setenv("PATH", filepath.Dir(path))
	c, secret, err := importFrom(path, "live")
	if err != nil || !slices.Equal(secret.Hidden(c.Kind), []string{"first-secret", "second-secret"}) ||
		!slices.Equal(c.Plugin.Command[1:], []string{"get-token", "--cluster-name", "production"}) || c.Plugin.Env[1] != "AWS_PROFILE=production" {
		t.Errorf("got %+v and %q, %v", c.Plugin, string(secret), err)
	}
}

func TestWriteLeavesTheUsersCurrentClusterAlone(t *testing.T) {
	theirs := save(t, fmt.Sprintf(twoClusters, "", "token: a-real-token"))
	t.Setenv("KUBECONFIG", theirs)
	files, err := Write(t.TempDir(), []Cluster{{Name: "prod", Server: "https://prod.test"}}, "http://127.0.0.1:1", "/roots.pem")
	if err != nil || len(files) != 3 || files[1] != theirs {
		t.Fatalf("got %q, %v", files, err)
	}
	first, _ := Read(files[0])
	last, _ := Read(files[2])
	if first.CurrentContext != "" || last.CurrentContext != "prod" || !first.has("live") || first.has("dev") || first.user("yett").Token != credential.Placeholder {
		t.Errorf("wrote %+v and %+v", first, last)
	}
}
