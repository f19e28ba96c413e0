// Package profile knows the providers that people commonly give an agent: where
// their keys go, and which of their calls are dangerous.
//
// A profile is one YAML file in data, which docs/reference/profiles.md describes. For finds
// the one that applies to a URL, and Site.Classify gives a call its class, a
// sentence for its card, and the scope of a grant for similar calls. The package
// does no I/O, and holds no secret.
package profile

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/rules/credential"
)

// A Profile is what Yett knows of one provider. It must not be changed.
type Profile struct {
	Name  string `yaml:"-" json:"name"`
	Title string `yaml:"title" json:"title"`
	// URLs are the prefixes to which a new credential is bound. AlsoOn are further
	// hosts of the provider's, on which a credential gets the profile's classes.
	URLs   []string `yaml:"urls" json:"urls,omitempty"`
	AlsoOn []string `yaml:"also_on" json:"also_on,omitempty"`
	// Root is the path below which the patterns lie, on the provider's own hosts.
	Root       string     `yaml:"root" json:"root,omitempty"`
	SelfHosted SelfHosted `yaml:"self_hosted" json:"self_hosted,omitzero"`

	// Kind is Header if there are Headers, and Bearer unless the file says otherwise.
	Kind    credential.Kind `yaml:"kind" json:"kind"`
	Headers []string        `yaml:"headers" json:"headers,omitempty"`
	// PathPrefix is what the key follows, if it goes in the path.
	PathPrefix string `yaml:"path_prefix" json:"path_prefix,omitempty"`
	// Scheme comes before the key in its header.
	Scheme string `yaml:"scheme" json:"-"`
	// AlsoSentAs names the headers and fields in which tools may repeat their key.
	AlsoSentAs []string `yaml:"also_sent_as" json:"-"`
	// Prefix is how real keys start.
	Prefix string `yaml:"prefix" json:"prefix,omitempty"`
	// Env are the variables in which tools look for the key, in order of precedence,
	// and SecondEnv those for the key of a second header.
	Env       []string `yaml:"env" json:"env"`
	SecondEnv []string `yaml:"second_env" json:"second_env,omitempty"`
	// Npmrc is set if tools look for the key in npm's settings.
	Npmrc  bool   `yaml:"npmrc" json:"-"`
	Import Import `yaml:"import" json:"-"`
	// Model marks a provider with which the agent itself may be thinking.
	Model bool `yaml:"model" json:"model,omitempty"`

	// ClassesOf names a profile whose Session and Actions this one shares.
	ClassesOf string `yaml:"classes_of" json:"-"`
	// Session says what the routine calls do.
	Session string `yaml:"session" json:"session,omitempty"`
	// Scope and Similar are the defaults of the actions.
	Scope   template `yaml:"scope" json:"-"`
	Similar template `yaml:"similar" json:"-"`
	Actions Actions  `yaml:"actions" json:"actions"`

	// Git is set if a repository's path in git's URLs is its scope, in any letter case.
	Git bool `yaml:"git" json:"-"`
	// SlashesInIDs is set if the provider routes before it decodes %2F.
	SlashesInIDs bool `yaml:"slashes_in_ids" json:"-"`
	// UnnamedReadsAsk is set if a GET may change something.
	UnnamedReadsAsk bool `yaml:"unnamed_reads_ask" json:"-"`
	// AccountHeaders choose another account than the key's own.
	AccountHeaders []string `yaml:"account_headers" json:"-"`
	// Decimals lists the currencies whose amounts are not in hundredths.
	Decimals map[int][]string `yaml:"decimals" json:"-"`
	GraphQL  graphQLAPI       `yaml:"graphql" json:"-"`
	AWS      awsAPI           `yaml:"aws" json:"-"`
	Learn    []source         `yaml:"learn" json:"-"`
}

// SelfHosted is how an install on someone's own server differs.
type SelfHosted struct {
	// Roots are the paths at which the API may lie.
	Roots []string `yaml:"roots" json:"roots,omitempty"`
	// Env are further variables, which tools read for such an install.
	Env []string `yaml:"env" json:"env,omitempty"`
}

// Import says how to tell, in a .env file, which server a key is for.
type Import struct {
	// Stems begin the names of variables, such as STEM_BASE_URL, that point a tool at
	// another server. Companions are those whose names follow no stem.
	Stems      []string `yaml:"stems"`
	Companions []string `yaml:"companions"`
	// Server says what to bind on such a server: given, origin, root, api_path or
	// api_host. If it is empty, it is unclear whose the key is.
	Server string `yaml:"server"`
	// Shared is set if the same variables serve other servers, which no companion names.
	Shared bool `yaml:"shared"`
}

// An Action is a group of calls that have one class. A service file can give it
// another rule, by its name.
type Action struct {
	Name  string `yaml:"-" json:"name"`
	Class Class  `yaml:"class" json:"class"`
	// Reads is set if the calls change nothing, though they are not routine.
	Reads  bool   `yaml:"reads" json:"reads,omitempty"`
	Impact string `yaml:"impact" json:"impact,omitempty"`
	// Opaque is set if Yett cannot read the calls. No setting lets a session cover those.
	Opaque bool `yaml:"-" json:"-"`
	// Scope is what a grant for similar calls is confined to, and Similar its words.
	Scope   template `yaml:"scope" json:"-"`
	Similar template `yaml:"similar" json:"-"`
	Match   Patterns `yaml:"match" json:"match"`
}

// A Pattern names calls, and has the sentence for them.
type Pattern struct {
	Text     string `json:"pattern"`
	sentence template
}

// Actions are a mapping in a file, whose order is kept.
type Actions []*Action

// Patterns are such a mapping too.
type Patterns []Pattern

// UnmarshalYAML reads a mapping from names to actions.
func (list *Actions) UnmarshalYAML(node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		a := &Action{Name: pair[0].Value}
		if err := pair[1].Decode(a); err != nil {
			return err
		}
		*list = append(*list, a)
	}
	return nil
}

// UnmarshalYAML reads a mapping from patterns to sentences.
func (list *Patterns) UnmarshalYAML(node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		*list = append(*list, Pattern{pair[0].Value, parseTemplate(pair[1].Value)})
	}
	return nil
}

//go:embed data/*.yaml
var files embed.FS

// All returns the profiles, by name.
func All() []*Profile { return all() }

var all = sync.OnceValue(func() []*Profile {
	profiles, err := load(files)
	if err != nil {
		panic(err) // The files are part of the binary, and a test loads them.
	}
	return profiles
})

// Named returns the profile of that name, in any letter case, or nil.
func Named(name string) *Profile { return find(All(), name) }

func find(profiles []*Profile, name string) *Profile {
	for _, p := range profiles {
		if strings.EqualFold(p.Name, name) {
			return p
		}
	}
	return nil
}

func load(from fs.FS) (profiles []*Profile, err error) {
	names, _ := fs.Glob(from, "data/*.yaml")
	for _, name := range names {
		p, err := read(from, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		profiles = append(profiles, p)
	}
	for _, p := range profiles {
		if p.ClassesOf == "" {
			continue
		}
		other := find(profiles, p.ClassesOf)
		if other == nil {
			return nil, fmt.Errorf("%s: there is no profile named %s", p.Name, p.ClassesOf)
		}
		p.Session, p.Actions = other.Session, other.Actions
	}
	return profiles, nil
}

func read(from fs.FS, name string) (*Profile, error) {
	content, err := fs.ReadFile(from, name)
	if err != nil {
		return nil, err
	}
	p := &Profile{Name: strings.TrimSuffix(path.Base(name), ".yaml"), Kind: credential.Bearer}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(p); err != nil {
		return nil, err
	}
	if len(p.Headers) > 0 {
		p.Kind = credential.Header
	}
	for _, a := range p.Actions {
		if a.Scope == nil {
			a.Scope, a.Similar = p.Scope, p.Similar
		}
		if !slices.Contains(classes, a.Class) {
			return nil, fmt.Errorf("%s: %q is no class", a.Name, a.Class)
		}
	}
	return p, nil
}

// Action returns the named action, or nil.
func (p *Profile) Action(name string) *Action {
	for _, a := range p.Actions {
		if a.Name == name {
			return a
		}
	}
	return nil
}
