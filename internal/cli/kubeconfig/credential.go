package kubeconfig

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
)

// Credential gives c the server, CA, namespace and way of signing in of the named context,
// and returns its secret. A CA that c has already is kept.
func (f *File) Credential(name string, c *credential.Credential) (credential.Secret, error) {
	context, err := f.context(name)
	if err != nil {
		return "", err
	}
	cluster := f.cluster(context.Cluster)
	switch {
	case cluster.Server == "":
		return "", errors.New("the context's cluster has no server")
	case cluster.Insecure && c.CA == "":
		return "", errors.New("it skips TLS verification, which Yett never does: give the cluster's CA with --ca")
	case cluster.ProxyURL != "":
		return "", errors.New("it has a proxy-url: start the gateway with HTTPS_PROXY, and import a copy without that line")
	case cluster.ServerName != "":
		return "", errors.New("it has a tls-server-name, and Yett checks a certificate only against the server's own name")
	}
	if c.CA == "" {
		if c.CA, err = f.content(cluster.CAData, cluster.CAFile); err != nil {
			return "", err
		}
	}
	c.Profile, c.URLs, c.Namespace = profile.Kubernetes, []string{cluster.Server}, context.Namespace
	return f.signIn(f.user(context.User), c)
}

func (f *File) signIn(u user, c *credential.Credential) (secret credential.Secret, err error) {
	cert, certErr := f.content(u.CertData, u.CertFile)
	key, keyErr := f.content(u.KeyData, u.KeyFile)
	token, tokenErr := f.content("", u.TokenFile)
	if err := cmp.Or(certErr, keyErr, tokenErr); err != nil {
		return "", err
	}
	switch token = cmp.Or(token, u.Token); {
	case u.As != "":
		return "", errors.New("its user impersonates another, and without that Yett would have more rights than you meant: import a user with no `as`")
	case token == "REDACTED" || credential.IsPlaceholder(token):
		return "", errors.New("it has no real token: import the file itself, or the output of `kubectl config view --raw`")
	case token != "":
		c.Kind, secret = credential.Bearer, credential.Secret(token)
	case u.Username != "":
		c.Kind, secret = credential.Basic, credential.Secret(u.Username+":"+u.Password)
	case cert != "":
		c.Kind = credential.Certificate
	case u.Exec != nil:
		return f.plugin(u.Exec, c)
	case u.AuthProvider != nil:
		return "", errors.New("its user has an auth-provider, which Kubernetes has replaced with exec plugins such as kubelogin")
	default:
		return "", errors.New("the context's user has no token, client certificate or exec plugin")
	}
	if c.ClientCert = cert != ""; c.ClientCert {
		_, certificate := credential.Secret(cert + "\n" + key).CutCertificate(c.Kind)
		secret = secret.WithCertificate(certificate)
	}
	return secret, nil
}

// content returns what is given in base64, or else in a file, or else nothing.
func (f *File) content(data, file string) (string, error) {
	if data == "" && file != "" {
		content, err := os.ReadFile(f.path(file))
		return string(content), err
	}
	content, err := base64.StdEncoding.DecodeString(data)
	if err != nil || data != "" && !strings.Contains(string(content), "-----BEGIN ") {
		return "", errors.New("a certificate or key is not PEM in base64: import the file itself, or the output of `kubectl config view --raw`")
	}
	return string(content), nil
}

func (f *File) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.dir, name)
}

// plugin sets c's plugin, and returns the secrets among its flags and variables.
func (f *File) plugin(from *plugin, c *credential.Credential) (credential.Secret, error) {
	if from.Interactive == "Always" {
		return "", errors.New("its plugin needs a terminal, and the gateway has none")
	}
	program, err := f.program(from.Command)
	if err != nil {
		return "", err
	}
	// A plugin often runs other programs, and a service's PATH is bare.
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	p := &credential.Plugin{
		Command: []string{program}, Env: []string{"PATH=" + strings.Join(folders, ":")},
		APIVersion: from.APIVersion, ClusterInfo: from.ClusterInfo,
	}
	var secrets []string
	for args := from.Args; len(args) > 0; args = args[1:] {
		switch isFlag := strings.HasPrefix(args[0], "-"); {
		case isFlag && credential.IsSecretSetting(args[0]):
			secrets = append(secrets, args[0])
		case isFlag && len(args) > 1 && !strings.HasPrefix(args[1], "-") && credential.IsSecretSetting(args[0]+"="+args[1]):
			secrets, args = append(secrets, args[0]+"="+args[1]), args[1:]
		default:
			p.Command = append(p.Command, args[0])
		}
	}
	for _, variable := range from.Env {
		if setting := variable.Name + "=" + variable.Value; credential.IsSecretSetting(setting) {
			secrets = append(secrets, setting)
		} else {
			p.Env = append(p.Env, setting)
		}
	}
	c.Kind, c.Plugin = credential.Exec, p
	return credential.Secret(strings.Join(secrets, "\n")), nil
}

// program finds a plugin. The gateway runs it outside any sandbox, so it must lie where
// a sandboxed agent cannot write: on PATH, or in a folder that is not the user's.
func (f *File) program(command string) (string, error) {
	if strings.Contains(command, "/") {
		command = f.path(command)
	}
	program, err := exec.LookPath(command)
	if err != nil {
		return "", fmt.Errorf("its plugin cannot be run: %w", err)
	}
	dir := filepath.Dir(program)
	onPath := slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(entry string) bool { return filepath.Clean(entry) == dir })
	if !onPath && unix.Access(dir, unix.W_OK) == nil {
		return "", fmt.Errorf("its plugin is in %s, where an agent might change it: move it to a folder on PATH", dir)
	}
	return program, nil
}
