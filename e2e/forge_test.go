package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"example.com/yett/internal/testenv"
)

type object = map[string]any

// A forge stands in for a GitHub Enterprise Server with one repository, acme/app. Its git is
// git http-backend, and its GraphQL answers whatever fields a query selects.
type forge struct {
	*site
	mu sync.Mutex
	// changes lists the mutations, and the REST calls other than GET, that reached it.
	changes []string
	root    object
}

// newForge serves the repository of a gitHome.
func newForge(h *home) *forge {
	f := &forge{site: newSite(h.t)}
	owner := object{"id": "O_1", "login": "acme"}
	pull := object{
		"id": "PR_42", "number": 42, "title": "Fix", "state": "OPEN", "url": f.url + "/acme/app/pull/42", "baseRefName": "trunk",
		"headRefName": "fix", "headRepositoryOwner": owner, "mergeStateStatus": "CLEAN", "commits": object{"nodes": []any{}},
	}
	issue := object{"__typename": "Issue", "id": "I_7", "number": 7, "title": "Crash", "state": "OPEN", "url": f.url + "/acme/app/issues/7"}
	f.root = object{
		"viewer": object{"login": "sre-one"},
		"repository": object{
			"id": "R_1", "name": "app", "nameWithOwner": "acme/app", "owner": owner, "hasIssuesEnabled": true, "viewerPermission": "WRITE",
			"defaultBranchRef": object{"name": "trunk"}, "mergeCommitAllowed": true,
			"issues": object{"totalCount": 1, "nodes": []any{issue}}, "issueOrPullRequest": issue,
			"pullRequests": object{"nodes": []any{}}, "pullRequest": pull,
		},
		"createPullRequest": object{"pullRequest": pull},
		"addComment":        object{"commentEdge": object{"node": object{"url": f.url + "/acme/app/pull/42#comment"}}},
		"mergePullRequest":  object{},
	}
	h.start(h.program("sh", "-ec", "mkdir server/acme; mv server/app.git server/acme; git -C server/acme/app.git branch -m main trunk")).succeeds()
	backend := &cgi.Handler{
		Path: testenv.Program(h.t, "git", "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + h.dir + "/server", "GIT_HTTP_EXPORT_ALL=1"},
	}
	f.Handle("/acme/", f.signedIn(backend.ServeHTTP))
	f.Handle("POST /api/graphql", f.signedIn(f.graphQL))
	f.Handle("/api/v3/", f.signedIn(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			f.changed(r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api/v3"))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"installed_version": "3.17.0"}`)
	}))
	return f
}

// signedIn wants runToken as GitHub does: as git's password, and otherwise as a bearer.
func (f *forge) signedIn(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, token, _ := r.BasicAuth()
		if strings.HasPrefix(r.URL.Path, "/api/") {
			token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		if token != runToken {
			http.Error(w, "who is this?", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func (f *forge) changed(what string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changes = append(f.changes, what)
}

func (f *forge) allChanges() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.changes, ", ")
}

func (f *forge) graphQL(w http.ResponseWriter, r *http.Request) {
	var request struct{ Query string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	document, err := parser.ParseQuery(&ast.Source{Input: request.Query})
	if err != nil || len(document.Operations) != 1 {
		http.Error(w, "that is not one operation", http.StatusBadRequest)
		return
	}
	op := document.Operations[0]
	data := pick(document, op.SelectionSet, f.root)
	for name := range data.(object) {
		if op.Operation == ast.Mutation {
			f.changed(name)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"data": data})
}

// pick returns what a selection asks of a value.
func pick(document *ast.QueryDocument, set ast.SelectionSet, value any) any {
	if list, ok := value.([]any); ok {
		picked := []any{}
		for _, item := range list {
			picked = append(picked, pick(document, set, item))
		}
		return picked
	}
	from, ok := value.(object)
	if !ok {
		return value
	}
	picked := object{}
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			if member, has := from[s.Name]; has {
				picked[s.Alias] = pick(document, s.SelectionSet, member)
			}
		case *ast.InlineFragment:
			maps.Copy(picked, pick(document, s.SelectionSet, from).(object))
		case *ast.FragmentSpread:
			maps.Copy(picked, pick(document, document.Fragments.ForName(s.Name).SelectionSet, from).(object))
		}
	}
	return picked
}
