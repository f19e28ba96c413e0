package profile

import (
	"bytes"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/httpnorm"
)

// graphQLAPI says where a provider takes GraphQL, and how its objects relate to scopes.
type graphQLAPI struct {
	Paths []string `yaml:"paths"`
	// Entry is the root field that reads one scope, and Scope names that by its arguments.
	Entry string   `yaml:"entry"`
	Scope template `yaml:"scope"`
	// Inside lists the fields that lead from an object to others in the same scope.
	Inside []string `yaml:"inside"`
	// Keep lists the fields that are remembered of each such object.
	Keep []string `yaml:"keep"`
	// DefaultBranch is the field of Entry whose name is the default branch.
	DefaultBranch string `yaml:"default_branch"`
	// IDs are the arguments by which a mutation names what it changes, and NamedBy
	// the one that states the scope itself.
	IDs     []string `yaml:"ids"`
	NamedBy string   `yaml:"named_by"`
}

// The limits past which GraphQL counts as unreadable.
const (
	maxTokens    = 20_000
	maxBatch     = 50
	maxMutations = 100
)

// A graphQLRequest is one request, or one member of a batch.
type graphQLRequest struct {
	document *ast.QueryDocument
	// operations are those that may run.
	operations ast.OperationList
	fields     *fields
}

// parseGraphQL returns nil unless every server would find just these requests in the call.
func (c *classing) parseGraphQL() (requests []graphQLRequest) {
	members := []*fields{&c.fields}
	if bytes.HasPrefix(bytes.TrimSpace(c.Body), []byte("[")) {
		var batch []json.RawMessage
		if c.fields.all(); c.fields.partial || json.Unmarshal(c.Body, &batch) != nil || len(batch) > maxBatch || c.URL.RawQuery != "" {
			return nil
		}
		members = nil
		for _, body := range batch {
			member := c.Call
			member.Body, member.Action.Body = body, action.Body{Size: int64(len(body))}
			members = append(members, &fields{call: &member})
		}
	}
	for _, f := range members {
		text, certain := f.get("query")
		if !certain || !f.within([]string{"query", "variables", "operationname"}) {
			return nil
		}
		document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
		if err != nil || len(document.Operations) == 0 {
			return nil
		}
		name, _ := f.get("operationName")
		requests = append(requests, graphQLRequest{document, selected(document, name), f})
	}
	return requests
}

// selected returns the operations of the given name, or else all.
func selected(document *ast.QueryDocument, name string) ast.OperationList {
	named := slices.DeleteFunc(slices.Clone(document.Operations), func(op *ast.OperationDefinition) bool { return name == "" || op.Name != name })
	if len(named) == 0 {
		return document.Operations
	}
	return named
}

// graphQL classes a call by its operations. Directives are not evaluated: a field that
// may be skipped counts as run.
func (c *classing) graphQL() {
	requests := c.parseGraphQL()
	if requests == nil || c.Call.Action.Header.Get("Upgrade") != "" {
		c.add(unreadableCall, "", Scope{})
		return
	}
	var sentences []string
	var roots []rootField
	for _, r := range requests {
		for _, op := range r.operations {
			fields := r.collect(op.SelectionSet)
			if op.Operation == ast.Subscription || len(fields) == 0 || len(sentences)+len(fields) > maxMutations && op.Operation == ast.Mutation {
				c.add(unreadableCall, "", Scope{})
				continue
			}
			if op.Operation == ast.Query {
				c.apply(c.rules.query, c.values(nil, nil))
			}
			for _, f := range fields {
				if op.Operation == ast.Mutation && f.Name != "__typename" {
					sentence, scope := c.mutation(f.Name, r.arguments(op, f))
					sentences, roots = append(sentences, sentence), append(roots, rootField{f, scope, false})
				} else if f.Name == c.Profile.GraphQL.Entry {
					v := &values{classing: c, from: r.arguments(op, f)}
					roots = append(roots, rootField{f, v.scope(c.Profile.GraphQL.Scope), true})
				}
			}
		}
		c.secretFields(r.document)
	}
	if c.Verdict.Action == nil {
		c.add(unreadableCall, "", Scope{})
	}
	if len(sentences) > 1 && c.Sentence != "" {
		c.Sentence = joinSentences(c.Sentence, sentences)
	}
	if len(requests) == 1 && len(requests[0].operations) == 1 && len(roots) > 0 {
		c.learnFromGraphQL(requests[0], roots)
	}
}

// joinSentences leads with the strictest of several mutations.
func joinSentences(first string, all []string) string {
	if at := slices.Index(all, first); at >= 0 {
		all = slices.Delete(all, at, at+1)
	}
	if len(all) > 3 {
		all = append(all[:3], "more")
	}
	return first + "; and also: " + strings.Join(all, "; ")
}

var unnamedMutation = parseTemplate("Run the mutation {mutation}[ in {scope}]")

// mutation classes one mutation, and returns its sentence and the name of its scope.
func (c *classing) mutation(name string, arguments *fields) (sentence, scope string) {
	whole := c.Verdict
	c.Verdict = Verdict{}
	v := &values{classing: c, from: arguments, given: map[string]string{"mutation": name}}
	if api := c.Profile.GraphQL; api.Entry != "" {
		v.given["scope"], v.given["target"] = c.target(arguments)
	}
	rules, _ := c.rules.mutations.matching(name)
	if !c.applyNamed(rules, v) {
		c.add(unnamedDanger, v.sentence(unnamedMutation), Scope{})
	}
	c.tighten(slices.Concat(rules, c.rules.always), v)
	one := c.Verdict
	if one.Sentence == "" {
		one.Sentence = v.sentence(unnamedMutation)
	}
	if arguments.partial {
		one.Scope = Scope{}
	}
	c.Verdict = whole
	c.add(one.Action, one.Sentence, one.Scope)
	for _, a := range one.Actions {
		c.add(a, one.Sentence, one.Scope)
	}
	return one.Sentence, v.given["scope"]
}

// target returns the scope that all of a mutation's ids lie in, if they are known to, and the first id.
func (c *classing) target(arguments *fields) (scope, id string) {
	api := c.Profile.GraphQL
	scopes := map[string]bool{}
	for _, f := range arguments.list {
		switch isName := func(name string) bool { return strings.EqualFold(name, f.name) }; {
		case f.value == "":
		case isName(api.NamedBy):
			scope = f.value
			scopes[c.foldScope(scope)] = true
		case slices.ContainsFunc(api.IDs, isName):
			if id == "" {
				id = f.value
			}
			scope = c.fact(f.value, "scope")
			scopes[c.foldScope(scope)] = true
		}
	}
	if len(scopes) != 1 || !isWord(scope) || arguments.partial {
		return "", ""
	}
	return scope, id
}

// secretFields applies the rules for fields, wherever in a document those are.
func (c *classing) secretFields(document *ast.QueryDocument) {
	var walk func(ast.SelectionSet)
	walk = func(set ast.SelectionSet) {
		for _, selection := range set {
			switch s := selection.(type) {
			case *ast.Field:
				if rules, _ := c.rules.fields.matching(s.Name); len(rules) > 0 {
					c.applyNamed(rules, c.values(nil, nil))
				}
				walk(s.SelectionSet)
			case *ast.InlineFragment:
				walk(s.SelectionSet)
			}
		}
	}
	for _, op := range document.Operations {
		walk(op.SelectionSet)
	}
	for _, fragment := range document.Fragments {
		walk(fragment.SelectionSet)
	}
}

// operations lists what a call's GraphQL does, as "query" and "mutation NAME", or gives nil.
func (c *classing) operations() []string {
	found := map[string]bool{}
	for _, r := range c.parseGraphQL() {
		for _, op := range r.operations {
			for _, f := range r.collect(op.SelectionSet) {
				if op.Operation == ast.Query {
					found["query"] = true
				} else {
					found[string(op.Operation)+" "+f.Name] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// ReadGraphQL reads a call on any host. It reports whether the call may be GraphQL, by its
// path, and whether it plainly is. The operations are nil if they cannot be read.
func ReadGraphQL(call Call) (operations []string, may, plain bool) {
	c := &classing{Site: new(Site), Call: call}
	c.fields.call = &c.Call
	request := c.read(call.URL)
	path := httpnorm.Fold(httpnorm.Unescape(httpnorm.Unescape(call.URL.Path)))
	if request != nil && request.Variants() == 1 && !strings.Contains(path, "graphql") {
		return nil, false, false
	}
	if text, certain := c.fields.get("query"); text == "" && certain && !c.fields.hasBody() && call.Action.Header.Get("Upgrade") == "" {
		return nil, false, false
	}
	plain = request != nil && request.Variants() == 1 && len(request.Methods) == 1 && graphQLPath.MatchString(call.URL.EscapedPath()) &&
		(call.Action.Operation == http.MethodPost || call.Action.Operation == http.MethodGet)
	return c.operations(), true, plain
}

var graphQLPath = regexp.MustCompile(`^(/api|/v\d+)*/graphql$`)
