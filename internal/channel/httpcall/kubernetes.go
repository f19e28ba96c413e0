package httpcall

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
)

var kubeSyntax = match.Syntax{Usage: "k8s VERB RESOURCE [NAMESPACE]", Check: func(words []string) error {
	verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "impersonate", "*"}
	if !slices.Contains(verbs, words[0]) {
		return errors.New("the verb is one of " + strings.Join(verbs, ", ") + `. An exec is "k8s create pods/exec"`)
	}
	return nil
}}

// broaderVerbs also cover the verbs that kubectl's commands of those names use.
var broaderVerbs = map[string]string{"list": "get", "watch": "get", "deletecollection": "delete"}

// kubeWords returns what a call does, as the patterns of kubeSyntax see it.
func kubeWords(k *profile.KubeRequest, header http.Header) (subjects, spellings [][]string) {
	sub := strings.TrimSuffix("/"+k.Subresource, "/")
	verb, resource := match.AnyOf(k.Verb, broaderVerbs[k.Verb]), match.AnyOf(k.Resource+sub, k.Resource+"."+k.Group+sub)
	subjects = [][]string{{"k8s", verb, resource, k.Namespace}}
	if k.Namespace == "" && k.Name == "" && k.Verb != "create" && k.Resource != "namespaces" && k.Resource != "nodes" {
		spellings = [][]string{{"k8s", verb, resource, match.Every}}
	}
	for name := range header {
		if strings.HasPrefix(fold(name), "Impersonate-") {
			return append(subjects, []string{"k8s", "impersonate", "users"}), spellings
		}
	}
	return subjects, spellings
}

// kubeBlocks spells out an object that kubectl sent as protobuf, or gives nil.
func kubeBlocks(p channel.Plan, object []byte) []card.Block {
	if len(object) > shownMessages {
		return nil
	}
	text, ok := grpcwire.ShowMessage(object)
	if !ok {
		return nil
	}
	return []card.Block{card.Quote("Object", text), card.Body("Bytes", p.Action.Body, card.ShowNone)}
}
