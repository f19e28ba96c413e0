package profile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpmatch"
)

// A rule is one pattern of an action, with its alternatives spelt out.
type rule struct {
	action   *Action
	sentence template
	// only lists the fields that a call may have, if the pattern limits them.
	only []string
	// when is set if the rule applies to some of its calls only. Such a rule adds to
	// what other rules make of a call, and so can only tighten.
	when *condition

	// path is an HTTP pattern's segments, and name the pieces between a name's stars.
	path, name []string
	// source is set instead of action for a route whose answers teach facts.
	source *source
}

// graphQLRoute stands for the endpoint that takes GraphQL.
var graphQLRoute = new(rule)

// A condition holds if one of its fields is there, with a value that matches.
type condition struct {
	fields []string
	value  *regexp.Regexp // nil for any
	// protected makes it hold unless the field names a work branch.
	protected bool
}

// rules are a profile's patterns, indexed.
type rules struct {
	// refusal is every call's action if the patterns could not be compiled.
	refusal *Action

	http    routes
	sources httpmatch.Set[*rule]
	// always are conditional rules for every call.
	always []*rule

	query             *rule
	mutations, fields names
	// kube goes by "VERB RESOURCE".
	kube names

	// awsRoutes and awsNames go by service, or by "*".
	awsRoutes map[string]*routes
	awsNames  map[string]*names
}

// routes keeps conditional rules apart, so that they hide no other.
type routes struct{ plain, conditional httpmatch.Set[*rule] }

// names indexes rules by a name in lower case.
type names struct {
	exact map[string][]*rule
	globs []*rule
}

func compile(p *Profile, bases, roots []string) (*rules, error) {
	all := &rules{awsRoutes: map[string]*routes{"*": {}}, awsNames: map[string]*names{"*": {}}}
	for _, a := range p.Actions {
		for _, pattern := range a.Match {
			if err := all.add(rule{action: a, sentence: pattern.sentence}, pattern.Text, roots); err != nil {
				return nil, fmt.Errorf("%s: %w", pattern.Text, err)
			}
		}
	}
	for i, from := range p.Learn {
		for _, text := range expand(from.From...) {
			if err := addRoute(&all.sources, rule{source: &p.Learn[i]}, text, roots); err != nil {
				return nil, err
			}
		}
	}
	for _, base := range bases {
		for _, path := range p.GraphQL.Paths {
			for _, method := range []string{"GET ", "POST "} {
				pattern, err := httpmatch.Parse(method + base + path)
				if err != nil {
					return nil, err
				}
				all.http.plain.Add(pattern, graphQLRoute)
			}
		}
	}
	return all, nil
}

func (all *rules) add(r rule, text string, roots []string) error {
	text, err := r.takeClause(text)
	if err != nil {
		return err
	}
	for _, text := range expand(text) {
		switch kind, rest, _ := strings.Cut(text, " "); kind {
		case "any":
			all.always = append(all.always, &r)
		case "graphql":
			err = all.addGraphQL(r, rest)
		case "k8s":
			all.kube.add(r, rest)
		case "aws":
			err = all.addAWS(r, rest)
		default:
			err = all.http.add(r, text, roots)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeClause reads what may end a pattern: "only A,B", "if A,B[~REGEXP]" or
// "unless-work-branch A".
func (r *rule) takeClause(text string) (rest string, err error) {
	words := strings.Fields(text)
	if len(words) < 3 {
		return text, nil
	}
	list, value, hasValue := strings.Cut(words[len(words)-1], "~")
	fields := strings.Split(list, ",")
	switch words[len(words)-2] {
	case "only":
		r.only = fields
	case "unless-work-branch":
		r.when = &condition{fields: fields, protected: true}
	case "if":
		r.when = &condition{fields: fields}
		if hasValue {
			r.when.value, err = regexp.Compile(value)
		}
	default:
		return text, nil
	}
	return strings.Join(words[:len(words)-2], " "), err
}

// expand spells out each (a|b), and each final /..., which stands for a path and all below it.
func expand(texts ...string) (out []string) {
	for _, text := range texts {
		if before, after, found := strings.Cut(text, ")"); found {
			open := strings.LastIndexByte(before, '(')
			for choice := range strings.SplitSeq(before[open+1:], "|") {
				out = append(out, expand(before[:open]+choice+after)...)
			}
		} else if path, below := strings.CutSuffix(text, "/..."); below {
			out = append(out, path, path+"/")
		} else {
			out = append(out, text)
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}

func (all *rules) addGraphQL(r rule, text string) error {
	switch kind, name, _ := strings.Cut(text, " "); kind {
	case "query":
		all.query = &r
	case "mutation":
		all.mutations.add(r, name)
	case "field":
		all.fields.add(r, name)
	default:
		return errors.New("graphql is followed by query, mutation NAME or field NAME")
	}
	return nil
}

func (all *rules) addAWS(r rule, text string) error {
	service, rest, _ := strings.Cut(text, " ")
	if !strings.Contains(rest, "/") {
		all.awsNames[service] = cmp.Or(all.awsNames[service], new(names))
		all.awsNames[service].add(r, rest)
		return nil
	}
	all.awsRoutes[service] = cmp.Or(all.awsRoutes[service], new(routes))
	return all.awsRoutes[service].add(r, rest, []string{""})
}

func (set *routes) add(r rule, text string, roots []string) error {
	if r.when != nil {
		return addRoute(&set.conditional, r, text, roots)
	}
	return addRoute(&set.plain, r, text, roots)
}

func addRoute(set *httpmatch.Set[*rule], r rule, text string, roots []string) error {
	method, path, _ := strings.Cut(text, "/")
	for _, root := range roots {
		pattern, err := httpmatch.Parse(method + root + "/" + path)
		if err != nil {
			return err
		}
		under := r
		under.path = strings.Split(root+"/"+path, "/")[1:]
		set.Add(pattern, &under)
	}
	return nil
}

func (n *names) add(r rule, name string) {
	name = strings.ToLower(name)
	if r.name = strings.Split(name, "*"); len(r.name) > 1 {
		n.globs = append(n.globs, &r)
		return
	}
	if n.exact == nil {
		n.exact = map[string][]*rule{}
	}
	n.exact[name] = append(n.exact[name], &r)
}

// matching returns the rules for a name. One that spells it out, with no condition,
// overrides those with stars. It reports whether there was such a one.
func (n *names) matching(name string) (found []*rule, spelt bool) {
	if n == nil {
		return nil, false
	}
	name = strings.ToLower(name)
	found = slices.Clip(n.exact[name])
	spelt = slices.ContainsFunc(found, func(r *rule) bool { return r.when == nil })
	for _, r := range n.globs {
		if (!spelt || r.when != nil) && glob(r.name, name) {
			found = append(found, r)
		}
	}
	return found, spelt
}

// glob reports whether s is the pieces, with anything between them.
func glob(pieces []string, s string) bool {
	last := len(pieces) - 1
	s, ok := strings.CutPrefix(s, pieces[0])
	if !ok || last == 0 {
		return ok && s == ""
	}
	for _, piece := range pieces[1:last] {
		if _, s, ok = strings.Cut(s, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(s, pieces[last])
}
