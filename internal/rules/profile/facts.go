package profile

import (
	"slices"
	"strconv"

	"github.com/segmentio/encoding/json"

	"example.com/yett/internal/rules/httpmatch"
)

// Facts returns what was learned under a key, or "". A fact comes from a target's
// answer, and never from what an agent says.
type Facts func(key string) string

// Learn remembers a fact.
type Learn func(key, value string)

// A Lesson takes facts from the answer to one call.
type Lesson struct {
	// Limit is how many bytes of the answer's body it needs at most.
	Limit int
	learn func(answer []byte, learn Learn)
}

// Read takes the start of the body of a successful answer.
func (l *Lesson) Read(answer []byte, learn Learn) { l.learn(answer, learn) }

// maxAnswer is the size of the largest JSON from which facts are taken.
const maxAnswer = 1 << 20

func jsonLesson(read func(answer any, learn Learn)) *Lesson {
	return &Lesson{Limit: maxAnswer, learn: func(body []byte, learn Learn) {
		var answer any
		if json.Unmarshal(body, &answer) == nil {
			read(answer, learn)
		}
	}}
}

// A source is a kind of answer that describes objects: one, a list, or a list under "data".
type source struct {
	From []string `yaml:"from"`
	// ID is the member by which later calls name an object, and Keep those to remember.
	ID   string   `yaml:"id"`
	Keep []string `yaml:"keep"`
	// Scope is the member that names the object's scope, if the path does not.
	Scope string `yaml:"scope"`
	// DefaultBranch is the member that names the default branch of that scope.
	DefaultBranch string `yaml:"default_branch"`
}

// keeps reports whether p remembers a member of that name.
func (p *Profile) keeps(name string) bool {
	return slices.Contains(p.GraphQL.Keep, name) || slices.ContainsFunc(p.Learn, func(s source) bool { return slices.Contains(s.Keep, name) })
}

// learnFrom sets the lesson of a call that is plainly for one of the profile's sources.
func (c *classing) learnFrom(request *httpmatch.Request) {
	if len(c.Profile.Learn) == 0 || len(request.Methods) > 1 || request.Variants() > 1 || request.Irregular {
		return
	}
	m := c.rules.sources.Match(request, request.Methods)[0]
	if m.Pattern == nil {
		return
	}
	from := m.Value.source
	c.Lesson = jsonLesson(func(answer any, learn Learn) {
		for _, object := range objects(answer) {
			kept := map[string]string{"scope": scalar(member(object, from.Scope))}
			if from.Scope == "" {
				kept["scope"] = c.values(m.Value, m.Segments).scope(c.Profile.Scope)
			}
			for _, name := range from.Keep {
				kept[name] = scalar(member(object, name))
			}
			c.learnObject(learn, scalar(member(object, from.ID)), kept)
			if branch := scalar(member(object, from.DefaultBranch)); branch != "" && kept["scope"] != "" {
				learn(c.defaultBranchKey(kept["scope"]), branch)
			}
		}
	})
}

func objects(answer any) []any {
	if list, ok := answer.([]any); ok {
		return list
	}
	if list, ok := member(answer, "data").([]any); ok {
		return list
	}
	return []any{answer}
}

func member(object any, name string) any {
	members, _ := object.(map[string]any)
	return members[name]
}

// scalar returns a string or a number as text, and "" for anything else or anything long.
func scalar(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	if text, _ := value.(string); len(text) <= maxWord {
		return text
	}
	return ""
}

func (s *Site) learnObject(learn Learn, id string, members map[string]string) {
	for name, value := range members {
		if id != "" && value != "" {
			learn(s.name+" "+name+" of "+id, value)
		}
	}
}

func (c *classing) fact(id, name string) string {
	if c.Facts == nil || id == "" {
		return ""
	}
	return c.Facts(c.name + " " + name + " of " + id)
}

func (s *Site) defaultBranchKey(scope string) string {
	return s.name + " default-branch of " + s.foldScope(scope)
}

func (c *classing) defaultBranch(scope string) string {
	return c.fact(c.foldScope(scope), "default-branch")
}
