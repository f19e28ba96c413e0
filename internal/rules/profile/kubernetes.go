package profile

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Kubernetes is the name of the profile whose calls are read as an API server reads them.
const Kubernetes = "kubernetes"

// A KubeRequest is a call on a resource, in the words of Kubernetes' RBAC.
type KubeRequest struct {
	Verb string
	// Group is empty for the core group, and Namespace for a call on the whole cluster.
	Group, Resource, Subresource, Namespace, Name string
}

// qualified is the resource as kubectl spells it in full: deployments.apps.
func (k *KubeRequest) qualified() string { return join(k.Resource, k.Group) }

var kubeVerbs = map[string]string{
	http.MethodGet: "get", http.MethodHead: "get", http.MethodPost: "create",
	http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// streams are the subresources of a pod that open a connection into it.
var streams = []string{"exec", "attach", "portforward"}

// readKube reads the segments of a path. It gives nil if they name no resource, as in discovery.
func readKube(method string, parts []string, query url.Values) *KubeRequest {
	k := &KubeRequest{Verb: cmp.Or(kubeVerbs[method], strings.ToLower(method))}
	switch {
	case len(parts) > 2 && strings.EqualFold(parts[0], "api"):
		parts = parts[2:]
	case len(parts) > 3 && strings.EqualFold(parts[0], "apis"):
		k.Group, parts = strings.ToLower(parts[1]), parts[3:]
	default:
		return nil
	}
	watch := query.Has("watch") && query.Get("watch") != "0" && !strings.EqualFold(query.Get("watch"), "false")
	if len(parts) > 1 && strings.EqualFold(parts[0], "watch") { // the older spelling
		watch, parts = true, parts[1:]
	}
	if len(parts) > 1 && strings.EqualFold(parts[0], "namespaces") {
		if k.Namespace = parts[1]; len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
			parts = parts[2:]
		}
	}
	parts = append(slices.Clip(parts), "", "")
	k.Resource, k.Name, k.Subresource = strings.ToLower(parts[0]), parts[1], strings.ToLower(parts[2])
	switch {
	case slices.Contains(streams, k.Subresource):
		k.Verb = "create" // whether by a POST, or by a WebSocket's GET
	case k.Verb == "get" && watch && k.Subresource == "":
		k.Verb = "watch"
	case k.Verb == "get" && k.Name == "":
		k.Verb = "list"
	case k.Verb == "delete" && k.Name == "":
		k.Verb = "deletecollection"
	}
	return k
}

// kubePath returns the segments below the server's own path, or nil if servers could divide them otherwise.
func (c *classing) kubePath() []string {
	path := strings.TrimPrefix(c.URL.EscapedPath(), c.baseOf(c.URL))
	parts := strings.Split(strings.TrimSuffix(strings.TrimPrefix(path, "/"), "/"), "/")
	for i, part := range parts {
		part, err := url.PathUnescape(part)
		odd := strings.ContainsFunc(part, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`/\%;?#`, r) })
		if err != nil || odd || part == "." || part == ".." || part == "" && len(parts) > 1 {
			return nil
		}
		parts[i] = part
	}
	return parts
}

// A card for a stream over SPDY would lead nowhere, and might repeat one that has just been denied.
const notAWebSocket = "Yett carries exec, attach and port-forward only over a WebSocket, and not SPDY: use kubectl 1.31 or later"

func (c *classing) kubernetes() {
	a, parts := c.Call.Action, c.kubePath()
	if request := c.read(c.URL); parts == nil || request == nil || request.Variants() > 1 || len(request.Methods) > 1 {
		c.add(unreadable, "", Scope{})
		c.Invalid = "its path or method can be read in several ways: spell it plainly"
		return
	}
	query, queryErr := url.ParseQuery(c.URL.RawQuery)
	k := readKube(a.Operation, parts, query)
	if k == nil {
		c.route(c.URL, &c.rules.http)
		return
	}
	c.Kube = k
	upgrades := a.Header.Get("Upgrade") != ""
	if upgrades && k.Subresource != "" && k.Subresource != "log" {
		k.Verb = "create" // such as a virtual machine's console
	}
	v := c.values(nil, nil)
	v.given = map[string]string{
		"verb": k.Verb, "resource": k.qualified(), "subresource": k.Subresource, "namespace": k.Namespace, "name": k.Name,
		"command": shellWords(query["command"]), "container": query.Get("container"), "input": "",
	}
	if object := KubeObject(c.Body); object != nil {
		v.given["metadata.name"] = string(protobufField(protobufField(object, 1), 1))
	}
	if query.Has("stdin") && query.Get("stdin") != "false" {
		v.given["input"] = "input"
	}
	rules, _ := c.rules.kube.matching(strings.TrimSuffix(k.Verb+" "+k.qualified()+"/"+k.Subresource, "/"))
	if !c.applyNamed(rules, v) {
		c.add(unnamedDanger, v.sentence(unnamedKube), Scope{})
	}
	c.tighten(rules, v)
	switch {
	case slices.Contains(streams, k.Subresource) && !upgrades:
		c.add(unreadable, "", Scope{})
		c.Invalid = notAWebSocket
	case c.Verdict.Action.Class == Bounded && queryErr == nil && slices.Equal(query["dryRun"], []string{"All"}):
		// Only the built-in resources are bounded, and those are known to honour this.
		c.Verdict = Verdict{Kube: &KubeRequest{"get", k.Group, k.Resource, k.Subresource, k.Namespace, k.Name}}
		c.add(c.Profile.Action("read"), v.sentence(dryRun), Scope{})
	}
}

var (
	unnamedKube = parseTemplate("{verb} {resource}[/{name}][/{subresource}][ in the namespace {namespace}]")
	dryRun      = parseTemplate("Try to {verb} {resource}[/{name}][ in the namespace {namespace}], and save nothing")
)

// KubeObject returns the object in a body that is in Kubernetes' protobuf form, or else nil.
func KubeObject(body []byte) []byte {
	if envelope, ok := bytes.CutPrefix(body, []byte("k8s\x00")); ok {
		return protobufField(envelope, 2)
	}
	return nil
}

// protobufField returns a message's string or inner message of that number, if it has just one.
func protobufField(message []byte, number protowire.Number) (value []byte) {
	for len(message) > 0 {
		n, kind, size := protowire.ConsumeField(message)
		if size < 0 || n == number && (value != nil || kind != protowire.BytesType) {
			return nil
		}
		if n == number {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ = protowire.ConsumeBytes(message[tag:size])
		}
		message = message[size:]
	}
	return value
}

// shellWords joins a command's arguments, so that one can see where each ends.
func shellWords(args []string) string {
	args = slices.Clone(args)
	for i, arg := range args {
		if !isWord(arg) {
			args[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(args, " ")
}
