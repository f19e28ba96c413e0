package proxy

import (
	"slices"
	"strings"

	"example.com/yett/internal/cli/kubeconfig"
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
	files, err := kubeconfig.Write(p.dir.path, clusters, p.address(), caFile)
	return []string{"KUBECONFIG=" + files}, err
}
