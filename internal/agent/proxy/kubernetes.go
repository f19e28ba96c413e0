package proxy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/yett/internal/cli/kubeconfig"
	"example.com/yett/internal/platform/sandbox/layout"
	"example.com/yett/internal/rules/profile"
)

// configureKubernetes gives kubectl and helm a kubeconfig with no secret, if any cluster has
// a credential. The user's own would trust only the cluster's CA, and so not the proxy.
func (p *Proxy) configureKubernetes(trustEnv []string) (env []string, err error) {
	var clusters []kubeconfig.Cluster
	for _, hint := range p.routes.last.Load().hints.Hints {
		if hint.Profile == profile.Kubernetes {
			clusters = append(clusters, kubeconfig.Cluster{Name: hint.Name, Server: hint.URLs[0], Namespace: hint.Namespace})
		}
	}
	if clusters == nil {
		return nil, nil
	}
	const roots = "SSL_CERT_FILE="
	caFile := trustEnv[slices.IndexFunc(trustEnv, func(variable string) bool { return strings.HasPrefix(variable, roots) })][len(roots):]
	if err := os.Mkdir(p.kubeDir(), 0o700); err != nil {
		return nil, err
	}
	p.kubeconfigs, err = kubeconfig.Write(p.kubeDir(), clusters, p.address(), caFile)
	return []string{kubeconfigVariable(p.kubeconfigs)}, err
}

// kubeDir holds files that the command may change, so Yett never reads them back.
func (p *Proxy) kubeDir() string { return filepath.Join(p.dir.path, "kube") }

func kubeconfigVariable(files []string) string {
	return "KUBECONFIG=" + strings.Join(files, string(filepath.ListSeparator))
}

// ConfineKubernetes lets kubectl change its context and keep its cache in a sandbox, and
// returns the variables for that. To change one of its files kubectl puts a lock beside
// each, so those that the sandbox hides are left out.
func (p *Proxy) ConfineKubernetes(files *layout.Layout) (env []string) {
	if p.kubeconfigs == nil {
		return nil
	}
	files.Share(p.kubeDir(), "the kubeconfig of this `yett run`")
	shown := slices.DeleteFunc(slices.Clone(p.kubeconfigs), func(path string) bool {
		path, _ = filepath.Abs(path)
		return files.Rules.For(path).Access == layout.Hidden
	})
	return []string{kubeconfigVariable(shown), "KUBECACHEDIR=" + filepath.Join(p.kubeDir(), "cache")}
}
