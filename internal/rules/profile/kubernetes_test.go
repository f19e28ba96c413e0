package profile

import (
	"net/url"
	"testing"

	"example.com/yett/internal/rules/credential"
)

func TestKubernetes(t *testing.T) {
	const (
		prod     = "https://k.test/c/1/api/v1/namespaces/prod"
		apps     = "https://k.test/c/1/apis/apps/v1/namespaces/prod"
		json     = "\nContent-Type: application/json\n\n"
		protobuf = "\nContent-Type: application/vnd.kubernetes.protobuf\n\nk8s\x00\xff"
		socket   = "\nUpgrade: websocket"
		scope    = "k.test/c/1 prod"
	)
	cluster := credential.Credential{Profile: Kubernetes, URLs: []string{"https://k.test/c/1"}}
	for _, e := range []example{
		{"GET https://k.test/c/1/apis?timeout=32s", Routine, "", ""},
		{"GET " + prod + "/pods?watch=true", Routine, "Watch pods in the namespace prod", ""},
		{"GET " + prod + "/pods/web/log?follow=true", Routine, "Read the log of the pod web in the namespace prod", ""},
		{"GET https://k.test/c/1/apis/rbac.authorization.k8s.io/v1/clusterroles/system%3Anode", Routine, "", ""},
		{"POST https://k.test/c/1/apis/authorization.k8s.io/v1/selfsubjectaccessreviews" + protobuf, Routine, "", ""},
		{"GET " + prod + "/secrets/db", HighImpact, "Read the Secret db in the namespace prod", ""},
		{"GET https://k.test/c/1/api/v1/watch/secrets/", HighImpact, "Read the Secrets of every namespace", ""},
		{"GET " + prod + "/%53ecrets", HighImpact, "", ""},
		{"GET " + prod + "//secrets", Prohibited, "", ""},
		{"GET " + prod + "%2Fsecrets", Prohibited, "", ""},
		{"GET " + prod + "/pods/../secrets", Prohibited, "", ""},
		{"POST " + apps + "/deployments" + json + `{"metadata": {"name": "web"}}`, Bounded, "Create deployments.apps/web in the namespace prod", scope},
		{"POST " + apps + "/deployments" + protobuf, Bounded, "Create deployments.apps in the namespace prod", scope},
		{"POST " + prod + "/configmaps\n\nk8s\x00\x12\x09\n\x07\n\x05flags", Bounded, "Create configmaps/flags in the namespace prod", scope},
		{"PATCH " + apps + "/deployments/web/scale" + json + `{"spec": {"replicas": 3}}`, Bounded, "Scale deployments.apps/web to 3 in the namespace prod", scope},
		{"PATCH " + apps + "/deployments/web?dryRun=All" + json + "{}", Routine, "", ""},
		{"PATCH " + prod + "/secrets/db?dryRun=All" + json + "{}", HighImpact, "", ""},
		{"DELETE " + prod + "/pods/web?dryRun=All" + json + "{}", HighImpact, "Delete pods/web in the namespace prod", ""},
		{"PATCH https://k.test/c/1/api/v1/namespaces/kube-system/configmaps/aws-auth" + json + "{}", HighImpact, "Change configmaps/aws-auth in the namespace kube-system", ""},
		{"POST https://k.test/c/1/apis/example.com/v1/namespaces/prod/pods" + json + "{}", HighImpact, "create pods.example.com in the namespace prod", ""},
		{"DELETE " + prod + "/pods", HighImpact, "Delete all pods in the namespace prod", ""},
		{"DELETE " + prod, HighImpact, "Delete the namespace prod, and everything in it", ""},
		{"GET " + prod + "/pods/web/exec?command=sh&command=-c&command=rm+-r+/data&stdin=true" + socket, HighImpact,
			`Run "sh -c 'rm -r /data'" in the pod web, in the namespace prod, with unseen input`, ""},
		{"POST " + prod + "/pods/web/exec?command=ls", Prohibited, "", ""},
		{"GET " + prod + "/pods/web/portforward" + socket, HighImpact, "Forward ports of the pod web in the namespace prod", ""},
		{"GET https://k.test/c/1/api/v1/nodes/a/proxy/pods", HighImpact, "", ""},
		{"GET https://k.test/c/1/apis/subresources.kubevirt.io/v1/namespaces/prod/virtualmachineinstances/a/console" + socket, HighImpact, "", ""},
		{"GET " + prod + "/pods\nImpersonate-User: eve", HighImpact, "List pods in the namespace prod, on the account eve", ""},
		{"POST https://k.test/c/1/apis/rbac.authorization.k8s.io/v1/clusterrolebindings" + protobuf, HighImpact, "", ""},
		{"POST " + prod + "/secrets" + protobuf, HighImpact, "Write the Secret in the namespace prod", ""},
		{"POST " + prod + "/secrets" + json + `{"type": "kubernetes.io/service-account-token"}`, Prohibited, "", ""},
		{"POST " + prod + "/serviceaccounts/default/token" + protobuf, Prohibited, "", ""},
	} {
		_, call := request(t, e.call)
		e.check(t, For(cluster, call.URL).Classify(call))
	}
}

func TestClustersBehindOneHostShareNoScope(t *testing.T) {
	both := credential.Credential{Profile: Kubernetes, URLs: []string{"https://k.test/c/1", "https://k.test/c/2"}}
	if a, b := For(both, &url.URL{Host: "k.test", Path: "/c/1/api"}), For(both, &url.URL{Host: "k.test", Path: "/c/2/api"}); a.name == b.name {
		t.Errorf("both are %s", a.name)
	}
}
