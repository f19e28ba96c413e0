package profile

import (
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/segmentio/encoding/json"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"example.com/yett/internal/testenv"
)

// These tests hold the profiles to their providers' own descriptions of their APIs. What
// an operation does is judged from its name or summary, which no profile is told.

// A tally checks the operations of one description.
type tally struct {
	*testing.T
	total, named, changes, namedChanges int
}

// grave matches the name of an operation that deletes, pays, publishes or grants access.
var grave = regexp.MustCompile(`(?i)\b(delete|destroy|terminate|purge|revoke|merge|transfers?|pay|payouts?|refunds?|capture|purchase|publish|deploy|` +
	`invit\w+|grant|authorize|collaborators?|members?|membership|permissions?|policy|acl|tokens?|keys?|secrets?)\b`)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|[_/-]`)

func words(name string) string { return wordStart.ReplaceAllString(name, "$1 $2") }

func (t *tally) check(call, name string, changes bool) Verdict {
	v := memory{}.classify(t, call)
	switch class := v.Action.Class; {
	case changes && class == Routine:
		t.Errorf("%s changes something, and is routine: %s", name, call)
	case changes && class == Bounded && grave.MatchString(words(name)):
		t.Errorf("%s is only bounded: %s", name, call)
	}
	t.total++
	if changes {
		t.changes++
	}
	if v.Action.Name != "" {
		t.named++
		if changes {
			t.namedChanges++
		}
	}
	return v
}

// atLeast logs the share of operations that are named, which docs/reference/profiles.md states.
func (t *tally) atLeast(percent int) {
	t.Logf("names %d of %d operations (%d%%), and %d of the %d that change something", t.named, t.total, 100*t.named/max(t.total, 1), t.namedChanges, t.changes)
	if t.total == 0 || 100*t.named < percent*t.total {
		t.Errorf("that is under %d%%", percent)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var r io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		if r, err = gzip.NewReader(f); err != nil {
			t.Fatal(err)
		}
	}
	content, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	if err := json.Unmarshal(readFile(t, path), into); err != nil {
		t.Fatal(err)
	}
}

func inPackage(t *testing.T, pkg, path string) string {
	return filepath.Join(testenv.NodeModules(t, pkg), pkg, path)
}

var parameter = regexp.MustCompile(`\$?\{[^}]*\}`)

func TestGitHubsRESTDescription(t *testing.T) {
	var description struct {
		Paths map[string]map[string]struct{ Summary string }
	}
	readJSON(t, inPackage(t, "@octokit/openapi", "generated/api.github.com.json"), &description)
	postedReads := regexp.MustCompile(`^(Render a Markdown|Generate release notes content|List attestations)`)
	all := tally{T: t}
	for path, methods := range description.Paths {
		for method, op := range methods {
			all.check(strings.ToUpper(method)+" gh"+parameter.ReplaceAllString(path, "x1"), op.Summary, method != "get" && !postedReads.MatchString(op.Summary))
		}
	}
	all.atLeast(90)
}

func TestGitHubsGraphQLSchema(t *testing.T) {
	schema, err := parser.ParseSchema(&ast.Source{Input: string(readFile(t, inPackage(t, "@octokit/graphql-schema", "schema.graphql")))})
	if err != nil {
		t.Fatal(err)
	}
	api, all := Named("github").GraphQL, tally{T: t}
	for _, mutation := range schema.Definitions.ForName("Mutation").Fields {
		if v := all.check(graphQL("mutation {"+mutation.Name+" {x}}", "{}"), mutation.Name, true); v.Action.Class != Bounded {
			continue
		}
		// A grant could not be confined if the id that a mutation needs were overlooked.
		inputs := schema.Definitions.ForName(mutation.Arguments[0].Type.Name()).Fields
		at := slices.IndexFunc(inputs, func(f *ast.FieldDefinition) bool { return f.Type.String() == "ID!" && slices.Contains(api.IDs, f.Name) })
		if at < 0 && slices.ContainsFunc(inputs, func(f *ast.FieldDefinition) bool { return f.Type.String() == "ID!" }) {
			t.Errorf("%s names its target by an id that the profile does not list", mutation.Name)
		}
	}
	all.atLeast(70)
}

func TestStripesSDK(t *testing.T) {
	route := regexp.MustCompile("_makeRequest\\('(\\w+)', ['`]([^'`]+)")
	seen, all := map[string]bool{}, tally{T: t}
	err := filepath.WalkDir(inPackage(t, "stripe", "cjs/resources"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".js") {
			return err
		}
		for _, m := range route.FindAllStringSubmatch(string(readFile(t, path)), -1) {
			if call := m[1] + " st" + parameter.ReplaceAllString(m[2], "x1"); !seen[call] {
				seen[call] = true
				// With an amount, since an edit of the metadata alone moves no money.
				all.check(call+"?amount=1", call, m[1] != "GET" && !strings.HasSuffix(call, "preview"))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	all.atLeast(85)
}

// An awsModel is botocore's description of one service.
type awsModel struct {
	Metadata struct {
		SigningName, EndpointPrefix, TargetPrefix, Protocol string
		Protocols                                           []string
	}
	Operations map[string]struct {
		HTTP     struct{ Method, RequestURI string }
		Input    struct{ Shape string }
		Output   struct{ Shape string }
		Readonly bool
	}
	Shapes map[string]struct {
		Required []string
		Members  map[string]struct{ Shape, Location, LocationName string }
	}
}

// calls spells an operation in each protocol that its service speaks.
func (m *awsModel) calls(name string) (calls []string) {
	service := m.Metadata.SigningName
	if service == "" {
		service = m.Metadata.EndpointPrefix
	}
	start, op := "aws:"+service+" ", m.Operations[name]
	const host = " https://service.amazonaws.com"
	for _, protocol := range append(m.Metadata.Protocols, m.Metadata.Protocol) {
		switch protocol {
		case "json":
			calls = append(calls, start+"POST"+host+"/\nContent-Type: application/x-amz-json-1.1\nX-Amz-Target: "+m.Metadata.TargetPrefix+"."+name+"\n\n{}")
		case "query", "ec2":
			calls = append(calls, start+"POST"+host+"/\n\nAction="+name, start+"GET"+host+"/?Action="+name)
		case "smithy-rpc-v2-cbor":
			calls = append(calls, start+"POST"+host+"/service/S/operation/"+name)
		default:
			calls = append(calls, start+op.HTTP.Method+host+parameter.ReplaceAllString(op.HTTP.RequestURI, "x1"))
		}
	}
	return calls
}

// yields reports whether a shape has a member of that name, at the given depth at most.
func (m *awsModel) yields(shape string, name *regexp.Regexp, depth int) bool {
	for key, member := range m.Shapes[shape].Members {
		if name.MatchString(key) || depth > 1 && m.yields(member.Shape, name, depth-1) {
			return true
		}
	}
	return false
}

func TestBotocore(t *testing.T) {
	aws, _ := filepath.EvalSymlinks(testenv.Program(t, "aws", "conda-forge's awscli"))
	models, _ := filepath.Glob(filepath.Join(aws, "../../lib/python3.[0-9][0-9]/site-packages/awscli/botocore/data/*/*/service-2.json*"))
	if len(models) == 0 {
		testenv.Missing(t, "botocore's models are not beside "+aws+": they come with conda-forge's awscli")
	}
	var (
		reads = regexp.MustCompile(`^(Batch|Admin|Transact)?(Get|List|Describe|Search|Lookup|Head|Query|Scan|Export|Suggest|Check|Filter|Simulate|Select|Validate|Estimate)[A-Z0-9]|` +
			`^(Query|Scan|Search|Suggest|VerifySession|TestDNSAnswer|StartQuery|StopQuery|StartLiveTail|InvokeModel\w*|Converse\w*)$`)
		keys    = regexp.MustCompile(`(?i)^secretAccessKey$`)
		secrets = regexp.MustCompile(`(?i)^((access|auth|authorization|refresh|id)Token|(db)?Password|PasswordData|Secret(String|Binary|Key)|PrivateKey\w*|Plaintext|clientSecret)$`)
	)
	all := tally{T: t}
	for _, path := range models {
		var m awsModel
		readJSON(t, path, &m)
		for name, op := range m.Operations {
			calls := m.calls(name)
			v := all.check(calls[0], name, !op.Readonly && !reads.MatchString(name))
			for _, call := range calls[1:] {
				if other := (memory{}).classify(t, call); v.Action.Class.Stricter(other.Action.Class) {
					t.Errorf("%s is %s, but as %q it is %s", name, v.Action.Class, call, other.Action.Class)
				}
			}
			switch class := v.Action.Class; {
			case class != Prohibited && name != "GetBucketAccessKeys" && m.yields(op.Output.Shape, keys, 3):
				t.Errorf("%s gives AWS keys, and is %s: %s", name, class, calls[0])
			case class == Routine && name != "GetRandomPassword" && m.yields(op.Output.Shape, secrets, 1):
				t.Errorf("%s gives a secret, and is routine: %s", name, calls[0])
			}
		}
	}
	all.atLeast(55)
}
