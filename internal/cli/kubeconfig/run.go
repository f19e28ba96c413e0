package kubeconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/rules/credential"
)

// A Cluster is one that has a credential.
type Cluster struct{ Name, Server, Namespace string }

// Write puts kubeconfigs in dir that lead to the clusters through a proxy, and returns the
// files for KUBECONFIG.
//
// kubectl takes each setting from the first file that has it. So Yett's contexts come
// first, under the credentials' names and under the user's own names for those clusters.
// The user's files follow, if the command can read them. Last comes a current context,
// so that Yett never turns a command away from the cluster that the user has chosen.
func Write(dir string, clusters []Cluster, proxyURL, caFile string) ([]string, error) {
	const user = "yett"
	out := File{APIVersion: "v1", Kind: "Config", Users: []namedUser{{Name: user}}}
	out.Users[0].User.Token = credential.Placeholder // kubectl prompts if it has nothing.
	addContext := func(name string, c Cluster, namespace string) {
		if !out.has(name) {
			out.Contexts = append(out.Contexts, namedContext{name, context{"yett-" + c.Name, user, namespace}})
		}
	}
	var current string
	theirs := userFiles()
	for _, path := range theirs {
		f, err := Read(path)
		if err != nil {
			continue // kubectl says so, if it matters.
		}
		current = cmp.Or(current, f.CurrentContext)
		for _, own := range f.Contexts {
			server, err := credential.ParsePrefix(f.cluster(own.Context.Cluster).Server)
			if at := slices.IndexFunc(clusters, func(c Cluster) bool { return err == nil && c.Server == server.String() }); at >= 0 {
				addContext(own.Name, clusters[at], own.Context.Namespace)
			}
		}
	}
	for _, c := range clusters {
		out.Clusters = append(out.Clusters, namedCluster{"yett-" + c.Name, cluster{Server: c.Server, CAFile: caFile, ProxyURL: proxyURL}})
		addContext(c.Name, c, c.Namespace)
	}
	if !out.has(current) {
		current = clusters[0].Name
	}
	first, last := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "kubeconfig-default")
	err := cmp.Or(out.write(first), (&File{APIVersion: "v1", Kind: "Config", CurrentContext: current}).write(last))
	return slices.Concat([]string{first}, theirs, []string{last}), err
}

// userFiles are those that kubectl would read without Yett.
func userFiles() []string {
	home, _ := os.UserHomeDir()
	return filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(home, ".kube", "config")))
}

func (f *File) has(context string) bool {
	return slices.ContainsFunc(f.Contexts, func(c namedContext) bool { return c.Name == context })
}

func (f *File) write(path string) error {
	content, err := yaml.Marshal(f)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
