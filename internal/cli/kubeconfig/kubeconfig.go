// Package kubeconfig turns a context of a kubeconfig into a credential, and writes the
// kubeconfig with no secret that tools get under `yett run`.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/action"
)

// A File is the part of a kubeconfig that Yett reads and writes.
type File struct {
	APIVersion     string         `yaml:"apiVersion"`
	Kind           string         `yaml:"kind"`
	CurrentContext string         `yaml:"current-context,omitempty"`
	Clusters       []namedCluster `yaml:"clusters"`
	Users          []namedUser    `yaml:"users"`
	Contexts       []namedContext `yaml:"contexts"`

	// dir is where the file's relative paths start.
	dir string
}

type namedCluster struct {
	Name    string  `yaml:"name"`
	Cluster cluster `yaml:"cluster"`
}

type cluster struct {
	Server     string `yaml:"server"`
	CAFile     string `yaml:"certificate-authority,omitempty"`
	CAData     string `yaml:"certificate-authority-data,omitempty"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify,omitempty"`
	ServerName string `yaml:"tls-server-name,omitempty"`
	ProxyURL   string `yaml:"proxy-url,omitempty"`
}

type namedUser struct {
	Name string `yaml:"name"`
	User user   `yaml:"user"`
}

type user struct {
	Token     string `yaml:"token,omitempty"`
	TokenFile string `yaml:"tokenFile,omitempty"`
	CertFile  string `yaml:"client-certificate,omitempty"`
	CertData  string `yaml:"client-certificate-data,omitempty"`
	KeyFile   string `yaml:"client-key,omitempty"`
	KeyData   string `yaml:"client-key-data,omitempty"`
	Username  string `yaml:"username,omitempty"`
	Password  string `yaml:"password,omitempty"`
	As        string `yaml:"as,omitempty"`

	Exec         *plugin        `yaml:"exec,omitempty"`
	AuthProvider map[string]any `yaml:"auth-provider,omitempty"`
}

type plugin struct {
	APIVersion  string                         `yaml:"apiVersion"`
	Command     string                         `yaml:"command"`
	Args        []string                       `yaml:"args"`
	Env         []struct{ Name, Value string } `yaml:"env"`
	Interactive string                         `yaml:"interactiveMode"`
	ClusterInfo bool                           `yaml:"provideClusterInfo"`
}

type namedContext struct {
	Name    string  `yaml:"name"`
	Context context `yaml:"context"`
}

type context struct {
	Cluster   string `yaml:"cluster"`
	User      string `yaml:"user"`
	Namespace string `yaml:"namespace,omitempty"`
}

const maxFile = 16 << 20

// Read reads a kubeconfig, in YAML or JSON. Its errors quote nothing of the file.
func Read(path string) (*File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB: check that it is a kubeconfig", path, maxFile>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := new(File)
	if err := yaml.Unmarshal(content, f); err != nil {
		var line int
		if _, after, found := strings.Cut(err.Error(), "line "); found {
			_, _ = fmt.Sscanf(after, "%d", &line)
		}
		return nil, fmt.Errorf("%s:%d: this is not a kubeconfig as `kubectl config view` prints one", path, max(line, 1))
	}
	f.dir, err = filepath.Abs(filepath.Dir(path))
	return f, err
}

// context finds the named context. With no name it is the current one, or the only one.
func (f *File) context(name string) (context, error) {
	if name = cmp.Or(name, f.CurrentContext); name == "" && len(f.Contexts) == 1 {
		return f.Contexts[0].Context, nil
	}
	var names []string
	for _, c := range f.Contexts {
		if names = append(names, action.Visible(c.Name)); c.Name == name {
			return c.Context, nil
		}
	}
	if names == nil {
		return context{}, errors.New("it has no contexts")
	}
	return context{}, fmt.Errorf("choose one of its contexts with --context: %s", strings.Join(names, ", "))
}

func (f *File) cluster(name string) cluster {
	if at := slices.IndexFunc(f.Clusters, func(c namedCluster) bool { return c.Name == name }); at >= 0 {
		return f.Clusters[at].Cluster
	}
	return cluster{}
}

func (f *File) user(name string) user {
	if at := slices.IndexFunc(f.Users, func(u namedUser) bool { return u.Name == name }); at >= 0 {
		return f.Users[at].User
	}
	return user{}
}
