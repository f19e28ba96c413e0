package profile

import (
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpnorm"
)

// values are what a rule's sentence, scope and condition can refer to.
type values struct {
	*classing
	// path is a pattern's segments, and segments the call's.
	path, segments []string
	// from is the call's fields, or a mutation's arguments. It is nil once they have
	// proved ambiguous.
	from *fields
	// given are names that stand for no field, such as an operation's.
	given map[string]string
	// ambiguous is set once a field had two values, or may have had.
	ambiguous bool
	// odd is set once a value was not a plain word.
	odd bool
}

func (c *classing) values(r *rule, segments []string) *values {
	v := &values{classing: c, segments: segments, from: &c.fields}
	if r != nil {
		v.path = r.path
	}
	return v
}

// get returns the value of the first of the names, divided by |, that has one.
func (v *values) get(names string) string {
	for name := range strings.SplitSeq(names, "|") {
		if value := v.lookup(name); value != "" {
			return value
		}
	}
	return ""
}

func (v *values) lookup(name string) string {
	if value, ok := v.given[name]; ok {
		return value
	}
	switch name {
	case "scope":
		return v.scope(v.Profile.Scope)
	case "service":
		return v.AWSService
	case "region":
		return v.AWSRegion
	}
	if value, ok := v.captured(name); ok {
		return value
	}
	if header, ok := strings.CutPrefix(name, "header:"); ok {
		return strings.Join(httpnorm.Header(v.Call.Action.Header, header), ",")
	}
	// ID.FIELD is a fact about what ID names, and no field may stand in for one.
	if id, about, ok := strings.Cut(name, "."); ok && v.Profile.keeps(about) {
		return v.fact(v.lookup(id), about)
	}
	return v.field(name)
}

func (v *values) captured(name string) (string, bool) {
	for i, part := range v.path {
		if len(part) < 2 || part[0] != '{' {
			continue
		}
		switch wildcard := part[1 : len(part)-1]; {
		case i >= len(v.segments):
		case wildcard == name:
			return v.segments[i], true
		case strings.TrimSuffix(wildcard, "...") == name:
			return strings.Join(v.segments[i:], "/"), true
		}
	}
	return "", false
}

func (v *values) field(name string) string {
	if v.from == nil {
		return ""
	}
	value, certain := v.from.get(name)
	if !certain {
		v.ambiguous = true
		return ""
	}
	return value
}

// sentence renders t. If the fields are ambiguous, it quotes none of them.
func (v *values) sentence(t template) string {
	text := t.render(v, quote)
	if !v.ambiguous {
		return text
	}
	without := *v
	without.from = nil
	return t.render(&without, quote)
}

// scope renders t, or gives "" if a value in it is missing, ambiguous or not a plain word.
func (v *values) scope(t template) string {
	if given, ok := v.given["scope"]; ok {
		return given
	}
	strict := *v
	strict.ambiguous = false
	text := t.render(&strict, func(value string) string {
		strict.odd = strict.odd || !isWord(value)
		return value
	})
	if strict.odd || strict.ambiguous {
		return ""
	}
	return text
}

// similar returns the reach of a grant for calls like this one of a's.
func (v *values) similar(a *Action) Scope {
	if v.hidesMethod() {
		return Scope{}
	}
	return v.scopeOf(a, v.scope(a.Scope))
}

func (c *classing) scopeOf(a *Action, name string) Scope {
	if name == "" {
		return Scope{}
	}
	words := a.Similar.render(&values{classing: c, given: map[string]string{"scope": name}}, func(s string) string { return s })
	return Scope{Key: c.name + " " + c.foldScope(name), Words: words}
}

func (s *Site) foldScope(name string) string {
	if s.Profile != nil && s.Profile.Git {
		return strings.ToLower(name)
	}
	return name
}

// holds reports whether a condition holds or may, and whether that is certain.
func (v *values) holds(when *condition) (holds, certain bool) {
	if when.protected {
		return !v.isWorkBranch(v.field(when.fields[0])), true
	}
	matches := func(value string) bool { return when.value == nil || when.value.MatchString(value) }
	var unseen bool
	for _, name := range when.fields {
		if given, ok := v.given[name]; ok {
			holds = matches(given)
		} else if name == "raw-body" {
			holds = matches(string(v.Body))
		} else if header, ok := strings.CutPrefix(name, "header:"); ok {
			pieces := strings.Split(header, "*")
			for key, list := range v.Call.Action.Header {
				holds = holds || glob(pieces, strings.ToLower(httpnorm.Dashed(key))) && slices.ContainsFunc(list, matches)
			}
		} else {
			holds = slices.ContainsFunc(v.from.all(), func(f field) bool { return under(f.name, name) && matches(f.value) })
			unseen = v.from.partial
		}
		if holds {
			return true, true
		}
	}
	return unseen, false
}

// isWorkBranch takes a branch's name, or its ref in full.
func (v *values) isWorkBranch(name string) bool {
	name = strings.TrimPrefix(name, "refs/heads/")
	if !isWord(name) || strings.HasPrefix(name, "refs/") || strings.HasPrefix(name, "heads/") || strings.HasPrefix(name, "tags/") {
		return false
	}
	known := v.defaultBranch(v.scope(v.Profile.Scope))
	return known != "" && !isProtected(name, known)
}
