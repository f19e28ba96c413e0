package e2e_test

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/testenv"
)

const manifests = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {level: info}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: app, image: app}]}
`

func TestKubernetes(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kubectl", "conda-forge's kubernetes-client")
	cluster := testenv.Kubernetes(t)
	original, err := os.ReadFile(cluster.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}

	t.Run("kubectl with a client certificate", func(t *testing.T) {
		h := newHome(t)
		h.ok("credential", "add", "prod", "--kubeconfig", h.write(".kube/config", string(original)))
		h.write("app.yaml", manifests)
		sh := h.agentShell()

		output, _ := sh.decided(h, "approve", "prod", "kubectl get namespaces")
		mentions(t, output, "kube-system")
		mentions(t, sh.ok("kubectl config current-context; kubectl --context prod auth whoami"), "test\n", "admin")
		sh.ok("kubectl apply --dry-run=server -f app.yaml; kubectl get configmaps --watch >watched & watcher=$!")

		_, card := sh.decided(h, "approve --similar", "Create configmaps/settings in the namespace default", "kubectl apply -f app.yaml")
		mentions(t, card.Similar, "in the namespace default")
		sh.ok("until grep -q settings watched; do sleep 0.1; done; kill $watcher")

		sh.asksEveryTime(h, "Read the Secrets in the namespace default", "kubectl get secrets")
		sh.asksEveryTime(h, "Create clusterrolebindings.rbac.authorization.k8s.io/all", "kubectl create clusterrolebinding all --clusterrole cluster-admin --user eve")
		sh.asksEveryTime(h, "on the account eve", "kubectl get --raw /api/v1/pods --as eve")
		output = sh.asksEveryTime(h, `Run "sh -c 'rm -r /data'" in the pod web`, "kubectl exec web -- sh -c 'rm -r /data'")
		mentions(t, output, "A person refused")
		wait := sh.begin("kubectl exec web -- ls")
		h.approveNext()
		mentions(t, sh.expect(false, wait), "does not have a host assigned")
		mentions(t, sh.fails("KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec web -- ls"), "SPDY")
		mentions(t, sh.fails("kubectl create token default"), "works without Yett")

		mentions(t, sh.asksEveryTime(h, "Delete configmaps/settings in the namespace default", "kubectl delete configmap settings"), "A person refused")
		sh.decided(h, "approve", "Delete configmaps/settings", "kubectl delete configmap settings")
		omits(t, sh.ok("kubectl get configmaps"), "settings")

		mentions(t, sh.ok("kubectl config use-context prod && kubectl config set-context --current --namespace stage && kubectl get pods"), "stage namespace")
		if h.contentOf(h.dir+"/.kube/config") != string(original) {
			t.Error("the user's kubeconfig was changed")
		}
	})

	t.Run("helm", func(t *testing.T) {
		testenv.Program(t, "helm", "conda-forge's kubernetes-helm")
		h := newHome(t)
		h.ok("credential", "add", "prod", "--kubeconfig", h.write(".kube/config", string(original)))
		h.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
		h.write("shop/templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {size: {{ .Values.size }} }}")
		sh := h.agentShell()

		sh.decided(h, "approve", "prod", "kubectl version")
		mentions(t, sh.asksEveryTime(h, "Read the Secrets with owner=helm in the namespace default", "helm list"), "A person refused")
		h.approving(t)
		mentions(t, sh.ok("helm install shop ./shop --set size=small && helm upgrade shop ./shop --set size=large && helm list"), "REVISION: 2", "shop-1.0.0")
		mentions(t, cluster.Get(t, "/api/v1/namespaces/default/configmaps/shop"), `"size":"large"`)
		sh.ok("helm uninstall shop")
		mentions(t, cluster.Get(t, "/api/v1/namespaces/default/configmaps/shop"), "NotFound")
	})

	t.Run("the guide", func(t *testing.T) {
		r := reader{h: newHome(t)}
		r.h.write(".kube/config", string(original))
		r.follow("docs/guides/cluster.md")
	})

	t.Run("the profile holds to discovery", func(t *testing.T) {
		holdToDiscovery(t, cluster)
	})

	t.Run("an exec plugin", func(t *testing.T) {
		for kind, status := range map[string]string{
			"token-user": fmt.Sprintf(`{"token": %q}`, cluster.Token),
			"admin":      fmt.Sprintf(`{"clientCertificateData": %q, "clientKeyData": %q}`, cluster.ClientCert, cluster.ClientKey),
		} {
			h := newHome(t)
			h.env = []string{"PATH=" + h.dir + "/bin:" + os.Getenv("PATH")}
			h.executable("bin/login", fmt.Sprintf("#!/bin/sh\n[ \"$*\" = 'get --client-secret=a-plugin-secret' ] && echo >>%s/runs && cat <<'EOF'\n{\"status\": %s}\nEOF\n", h.dir, status))
			start, _, _ := strings.Cut(string(original), "users:")
			_, end, _ := strings.Cut(string(original), "contexts:")
			file := h.write("kubeconfig", start+`users: [{name: admin, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: login,
  args: [get, --client-secret, a-plugin-secret]}}}]`+"\ncontexts:"+end)
			h.ok("credential", "add", "prod", "--kubeconfig", file)
			omits(t, h.ok("credential", "list", "--json"), "a-plugin-secret")

			output, _ := h.agentShell().decided(h, "approve", "prod", "kubectl auth whoami && kubectl get namespaces")
			mentions(t, output, kind, "kube-system")
			if runs, _ := os.ReadFile(h.dir + "/runs"); len(runs) != 1 {
				t.Errorf("the plugin ran %d times", len(runs))
			}
		}
	})
}

// holdToDiscovery classes every verb of every resource that the server has.
func holdToDiscovery(t *testing.T, cluster *testenv.Cluster) {
	type version struct{ GroupVersion string }
	groups := decode[struct {
		Groups []struct{ Versions []version }
	}](t, cluster.Get(t, "/apis")).Groups
	roots := []string{"/api/v1"}
	for _, group := range groups {
		for _, v := range group.Versions {
			roots = append(roots, "/apis/"+v.GroupVersion)
		}
	}
	methods := map[string]string{"get": "GET", "list": "GET", "watch": "GET", "create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE"}
	grave := regexp.MustCompile(`^delete|rbac|secrets|serviceaccounts|certificatesigning|/(exec|attach|portforward|proxy|eviction|token)`)
	checked := 0
	for _, root := range roots {
		type resource struct {
			Name       string
			Namespaced bool
			Verbs      []string
		}
		for _, r := range decode[struct{ Resources []resource }](t, cluster.Get(t, root)).Resources {
			for _, verb := range r.Verbs {
				name, sub, _ := strings.Cut(r.Name, "/")
				u := &url.URL{Scheme: "https", Host: "k.test", Path: root}
				if r.Namespaced {
					u = u.JoinPath("namespaces/prod")
				}
				if u = u.JoinPath(name); sub != "" || !slices.Contains([]string{"list", "watch", "create", "deletecollection"}, verb) {
					u = u.JoinPath("x", sub)
				}
				call := profile.Call{Action: action.Action{Operation: methods[verb]}, URL: u}
				class := profile.For(credential.Credential{Profile: profile.Kubernetes}, u).Classify(call).Action.Class
				changes := methods[verb] != "GET" && !strings.HasSuffix(name, "reviews")
				secret := name == "secrets" || slices.Contains([]string{"exec", "attach", "portforward", "proxy"}, sub)
				if checked++; changes && class == profile.Routine || (secret || changes && grave.MatchString(verb+" "+u.Path)) && profile.HighImpact.Stricter(class) {
					t.Errorf("%s %s is %s", verb, u.Path, class)
				}
			}
		}
	}
	if checked < 400 {
		t.Errorf("discovery has only %d operations", checked)
	}
}
