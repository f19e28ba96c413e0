package profile

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/lazyregexp"
)

// The actions of git, on a host whose profile does not have them.
var (
	gitRead       = &Action{Name: "read", Class: Routine}
	pushBranch    = &Action{Name: "push_branch", Class: Bounded, Similar: parseTemplate("pushes to work branches of {scope}")}
	pushProtected = &Action{Name: "push_protected", Class: HighImpact, Impact: "Others may build on it, or deploy it, at once."}
)

// ClassifyGit is Classify for git over SSH. The repository is USER@HOST:PORT:PATH.
func ClassifyGit(git *action.Git, facts Facts) Verdict {
	c := &classing{Site: &Site{name: "ssh"}, Call: Call{Git: git, Facts: facts}}
	c.gitStep(git.Repository)
	return c.Verdict
}

func (c *classing) git() {
	path := strings.TrimPrefix(c.Git.Repository, c.URL.Scheme+"://"+c.URL.Host)
	c.gitStep(c.repository(path))
}

// repository returns the scope of the repository at a path.
func (c *classing) repository(path string) string {
	if c.Profile == nil || !c.Profile.Git {
		return c.URL.Host + strings.TrimSuffix(path, ".git")
	}
	for _, base := range c.bases {
		if name, ok := strings.CutPrefix(path, base+"/"); ok {
			return strings.TrimSuffix(name, ".git")
		}
	}
	return path
}

// gitAction returns the profile's action of the same name, if it has one.
func (c *classing) gitAction(a *Action) *Action {
	if c.Profile != nil && c.Profile.Git && c.Profile.Action(a.Name) != nil {
		return c.Profile.Action(a.Name)
	}
	return a
}

func (c *classing) gitStep(repository string) {
	shown := quote(repository)
	switch c.Git.Step {
	case action.GitFetch:
		c.add(c.gitAction(gitRead), "Fetch "+shown, Scope{})
		c.Lesson = &Lesson{Limit: maxAdvertisement, learn: func(answer []byte, learn Learn) {
			if m := headSymref().FindSubmatch(answer); m != nil {
				learn(c.defaultBranchKey(repository), string(m[1]))
			}
		}}
	case action.GitListing:
		c.add(c.gitAction(gitRead), "List the branches of "+shown+", before a push", Scope{})
	default:
		c.push(repository)
	}
}

// maxAdvertisement is enough for a server's first ref, which is HEAD, with its capabilities.
const maxAdvertisement = 2 << 10

// headSymref finds what HEAD points to in the first packet of refs, in version 0 of
// the protocol or in version 2. A pack, whose content anyone can choose, starts otherwise.
var headSymref = lazyregexp.New(`^(?:001e# service=git-upload-pack\n0000)?[0-9a-f]{4}(?:[0-9a-f]{40,64}|unborn) HEAD(?:\x00[^\n]*\bsymref=HEAD:| symref-target:)refs/heads/(\S+)\s`)

func (c *classing) push(repository string) {
	refs := c.Git.Refs
	if len(refs) == 0 {
		c.add(c.gitAction(pushProtected), "Push to "+quote(repository), Scope{})
		return
	}
	known := c.defaultBranch(repository)
	for _, ref := range refs {
		sentence, work := describeRef(ref, quote(repository), known)
		if len(refs) > 1 {
			sentence += fmt.Sprintf(", in a push of %d refs", len(refs))
		}
		if !work {
			c.add(c.gitAction(pushProtected), sentence, Scope{})
			continue
		}
		a := c.gitAction(pushBranch)
		c.add(a, sentence, c.scopeOf(a, repository))
	}
	// GitLab can be told to merge by an option.
	if i := slices.IndexFunc(c.Git.Options, func(option string) bool { return !harmlessOption.MatchString(option) }); i >= 0 {
		c.Sentence += ", with the option " + quote(c.Git.Options[i])
		c.add(c.gitAction(pushProtected), c.Sentence, Scope{})
	}
	moves := func(ref action.RefUpdate) bool { return ref.Old != "" && ref.New != "" && !ref.PossiblyForced }
	if known == "" && c.URL != nil && slices.ContainsFunc(refs, moves) {
		c.Lookup = &action.Action{Channel: action.HTTP, Operation: http.MethodGet, Target: c.Git.Repository + "/info/refs?service=git-upload-pack"}
	}
}

var harmlessOption = regexp.MustCompile(`^(ci\.skip|merge_request\.(create|draft|remove_source_branch|(target|title|label|assign)=.*))$`)

// describeRef says what a push does to one ref, and whether that is ordinary work on a branch.
func describeRef(ref action.RefUpdate, repository, defaultBranch string) (sentence string, work bool) {
	branch, isBranch := strings.CutPrefix(ref.Name, "refs/heads/")
	name := quote(ref.Name)
	if tag, isTag := strings.CutPrefix(ref.Name, "refs/tags/"); isTag {
		name = "the tag " + quote(tag)
	} else if isBranch && strings.EqualFold(branch, defaultBranch) {
		name = "the default branch " + quote(branch)
	} else if isBranch {
		name = "the branch " + quote(branch)
	}
	switch {
	case ref.New == "":
		return "Delete " + name + " of " + repository, false
	case ref.PossiblyForced:
		return "Push " + name + " to " + repository + ", perhaps overwriting its history", false
	case isBranch && strings.EqualFold(branch, defaultBranch):
		return "Push to " + quote(branch) + ", the default branch of " + repository, false
	case !isBranch || isProtected(branch, defaultBranch):
		return "Push " + name + " to " + repository, false
	case ref.Old == "": // The server refuses this if the branch exists, as the default one does.
		return "Push the new branch " + quote(branch) + " to " + repository, true
	case defaultBranch == "":
		return "Push to " + quote(branch) + ", which may be the default branch of " + repository, false
	}
	return "Push " + name + " to " + repository, true
}

// isProtected takes main and master for more than work branches, even if the default is another.
func isProtected(branch, defaultBranch string) bool {
	return slices.ContainsFunc([]string{defaultBranch, "main", "master", "HEAD"}, func(name string) bool { return strings.EqualFold(branch, name) })
}

var lfsPath = regexp.MustCompile(`^((?:/[\w-][\w.-]*)+)\.git/info/lfs/(objects/batch|locks/verify)$`)

// gitLFS classes the calls with which Git LFS begins a transfer, and reports whether this is one.
func (c *classing) gitLFS() bool {
	if c.Call.Action.Operation != http.MethodPost || !strings.Contains(c.URL.Path, "/info/lfs/") || c.URL.RawQuery != "" {
		return false
	}
	m := lfsPath.FindStringSubmatch(c.URL.EscapedPath())
	request := c.read(c.URL)
	if m == nil || request == nil || len(request.Methods) > 1 || request.Variants() > 1 {
		return false
	}
	// On a profile's API, this is the path of something else.
	if c.rules != nil && c.rules.http.plain.Match(request, c.methods)[0].Pattern != nil {
		return false
	}
	repository := c.repository(m[1])
	if operation := c.values(nil, nil).field("operation"); operation == "download" || m[2] == "locks/verify" && !c.fields.partial {
		c.add(c.gitAction(gitRead), "Fetch large files or locks of "+quote(repository), Scope{})
		return true
	}
	a := c.gitAction(pushBranch)
	c.add(a, "Upload large files to "+quote(repository), c.scopeOf(a, repository))
	return true
}
