package credential

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Plugin is a kubeconfig's exec plugin: a program that prints a short-lived token or
// client certificate. The gateway runs it.
type Plugin struct {
	// Command starts with an absolute path.
	Command []string `json:"command"`
	// Env are NAME=VALUE variables. Those that are secret, and such flags, are the credential's Secret.
	Env        []string `json:"env,omitempty"`
	APIVersion string   `json:"api_version"`
	// ClusterInfo is set if the plugin is to be told the server's address and CA.
	ClusterInfo bool `json:"cluster_info,omitempty"`
}

// secretSetting matches a variable or flag with a secret for its value. A plugin's
// Secret can hold no other, so it cannot hide from a reviewer what is run.
var secretSetting = regexp.MustCompile(`(?i)^[\w-]*(?:secret|password|token|key)=(\S{8,})$`)

// IsSecretSetting reports whether NAME=VALUE or --FLAG=VALUE belongs in a plugin's Secret.
func IsSecretSetting(setting string) bool { return secretSetting.MatchString(setting) }

func (p *Plugin) check() error {
	switch {
	case p == nil:
		return errors.New("an exec credential comes from a kubeconfig: give --kubeconfig FILE")
	case len(p.Command) == 0 || !filepath.IsAbs(p.Command[0]):
		return errors.New("a plugin's command starts with an absolute path")
	case !strings.HasPrefix(p.APIVersion, "client.authentication.k8s.io/"):
		return errors.New("a plugin's apiVersion starts with client.authentication.k8s.io/")
	case slices.ContainsFunc(slices.Concat(p.Command, p.Env), func(s string) bool { return strings.ContainsFunc(s, isControl) }):
		return errors.New("the plugin's command or variables have a control character")
	}
	return nil
}

// PluginSettings splits a secret of kind Exec into flags and variables.
func (s Secret) PluginSettings() (flags, env []string) {
	for setting := range strings.FieldsSeq(string(s)) {
		if strings.HasPrefix(setting, "-") {
			flags = append(flags, setting)
		} else {
			env = append(env, setting)
		}
	}
	return flags, env
}

func checkPluginSecret(s Secret) (Secret, error) {
	settings := strings.Fields(string(s))
	if !allMatch(secretSetting, settings) {
		return "", errors.New("a plugin's secret is lines such as AWS_SECRET_ACCESS_KEY=VALUE or --client-secret=VALUE")
	}
	return Secret(strings.Join(settings, "\n")), nil
}
