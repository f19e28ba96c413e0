package profile

import (
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// collect returns the fields of selection sets, with those of their fragments.
func (r graphQLRequest) collect(sets ...ast.SelectionSet) (found []*ast.Field) {
	var spread map[string]bool
	for len(sets) > 0 {
		set := sets[0]
		sets = sets[1:]
		for _, selection := range set {
			switch s := selection.(type) {
			case *ast.Field:
				found = append(found, s)
			case *ast.InlineFragment:
				sets = append(sets, s.SelectionSet)
			case *ast.FragmentSpread:
				if spread[s.Name] {
					continue
				}
				if spread == nil {
					spread = map[string]bool{}
				}
				spread[s.Name] = true
				for _, fragment := range r.document.Fragments {
					if fragment.Name == s.Name {
						sets = append(sets, fragment.SelectionSet)
					}
				}
			}
		}
	}
	return found
}

// arguments returns every value that a field's arguments may have, whether written in
// place, in a variable or as its default. Those inside "input" count as the field's own.
func (r graphQLRequest) arguments(op *ast.OperationDefinition, f *ast.Field) *fields {
	// Some servers take variables as a string of JSON.
	text, certain := r.fields.get("variables")
	out := &fields{parsed: true, partial: text != "" || !certain}
	var add func(name string, value *ast.Value, constant bool)
	add = func(name string, value *ast.Value, constant bool) {
		switch {
		case value == nil || value.Kind == ast.NullValue || out.partial:
		case value.Kind == ast.Variable && constant:
			out.partial = true
		case value.Kind == ast.Variable:
			variable := "variables." + value.Raw
			for _, given := range r.fields.list {
				if under(given.name, variable) {
					doubtful := given.doubtful || !strings.HasPrefix(given.name, variable)
					out.add(field{join(name, strings.TrimPrefix(given.name[len(variable):], ".")), given.value, doubtful})
				}
			}
			for _, definition := range op.VariableDefinitions {
				if definition.Variable == value.Raw {
					add(name, definition.DefaultValue, true)
				}
			}
		case value.Kind == ast.ListValue || value.Kind == ast.ObjectValue:
			for _, child := range value.Children {
				add(join(name, child.Name), child.Value, constant)
			}
		default:
			out.add(field{name: name, value: value.Raw})
		}
	}
	for _, argument := range f.Arguments {
		if argument.Name == "input" {
			add("", argument.Value, false)
		} else {
			add(argument.Name, argument.Value, false)
		}
	}
	return out
}

// A rootField is a field of an operation whose answer lies in one scope.
type rootField struct {
	*ast.Field
	scope string
	// isEntry is set if the answer is the scope itself, such as a repository.
	isEntry bool
}

// learnFromGraphQL reads an answer by the request's own field names. An agent chooses the
// keys of the answer, so it could otherwise pass a title off as an id.
func (c *classing) learnFromGraphQL(r graphQLRequest, roots []rootField) {
	c.Lesson = jsonLesson(func(answer any, learn Learn) {
		data := member(answer, "data")
		for key, same := range byKey(r.collect(r.operations[0].SelectionSet)) {
			at := slices.IndexFunc(roots, func(root rootField) bool { return root.Field == same[0] })
			if at >= 0 && len(same) == 1 && roots[at].scope != "" {
				reader := graphQLReader{c, r, roots[at].scope, learn}
				reader.object(member(data, key), same, roots[at].isEntry)
			}
		}
	})
}

// byKey groups fields by their key in the answer. It leaves out a key that stands for different fields.
func byKey(all []*ast.Field) map[string][]*ast.Field {
	groups := map[string][]*ast.Field{}
	for _, f := range all {
		groups[f.Alias] = append(groups[f.Alias], f)
	}
	for key, group := range groups {
		if slices.ContainsFunc(group, func(f *ast.Field) bool { return f.Name != group[0].Name }) {
			delete(groups, key)
		}
	}
	return groups
}

// A graphQLReader learns from the part of an answer that lies in one scope.
type graphQLReader struct {
	*classing
	request graphQLRequest
	scope   string
	learn   Learn
}

// object reads value, which is the answer to the given fields, or a list of such answers.
func (g graphQLReader) object(value any, asked []*ast.Field, isEntry bool) {
	api := g.Profile.GraphQL
	keys := g.keysBelow(asked)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		var id string
		kept := map[string]string{"scope": g.scope}
		for key, same := range keys {
			switch name, child := same[0].Name, member(item, key); {
			case child == nil:
			case name == "id":
				id = scalar(child)
			case slices.Contains(api.Keep, name):
				kept[name] = scalar(child)
			case slices.Contains(api.Inside, name):
				g.object(child, same, false)
			case isEntry && name == api.DefaultBranch:
				g.branch(child, same)
			}
		}
		g.learnObject(g.learn, id, kept)
	}
}

func (g graphQLReader) branch(ref any, asked []*ast.Field) {
	for key, same := range g.keysBelow(asked) {
		if name := scalar(member(ref, key)); same[0].Name == "name" && name != "" {
			g.learn(g.defaultBranchKey(g.scope), name)
		}
	}
}

func (g graphQLReader) keysBelow(asked []*ast.Field) map[string][]*ast.Field {
	sets := make([]ast.SelectionSet, len(asked))
	for i, f := range asked {
		sets[i] = f.SelectionSet
	}
	return byKey(g.request.collect(sets...))
}
