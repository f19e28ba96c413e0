//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"example.com/yett/internal/testenv"
)

func kubectl(r *rig) {
	testenv.Program(r, "kubectl", "conda-forge's kubernetes-client")
	cluster, n := testenv.Kubernetes(r), r.node()
	n.person("", "credential", "add", "cluster", "--kubeconfig", cluster.Kubeconfig)
	var manifests strings.Builder
	for i := range 500 {
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: map-%d}, data: {text: %q}}\n", i, strings.Repeat("setting: value\n", 600))
	}
	check(os.WriteFile(filepath.Join(r.work, "maps.yaml"), []byte(manifests.String()), 0o600))
	p := n.pair()
	p.without.run("export KUBECONFIG=" + cluster.Kubeconfig + "; kubectl create --validate=false -f maps.yaml")
	p.compare("kubectl: get one ConfigMap", "", "kubectl get configmap map-1")
	p.compare("kubectl: get 500, which are 5 MB", "", "kubectl get configmaps -o name")
}
