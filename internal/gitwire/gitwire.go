// Package gitwire reads enough of git's wire protocol to say what a fetch or a
// push would do, and to refuse a push in words that git prints.
package gitwire

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// Recognise returns the step of git's protocol that a is, without its refs, or
// nil. Over HTTP anything that a server might take for a push is one. A fetch
// and a listing get looser rules, so they must be spelt just as git spells them.
func Recognise(a action.Action) *action.Git {
	switch a.Channel {
	case action.SSH:
		return overSSH(a)
	case action.HTTP:
		if u, err := url.Parse(a.Target); err == nil {
			return overHTTP(a, u)
		}
	}
	return nil
}

// The path is a plain word, or is quoted and holds nothing that a server which
// splits the line by other rules than a shell's would act on.
var sshCommand = regexp.MustCompile(`^git[- ](upload|receive)-pack (?:([\w~/.][\w@%+=:,./~-]*)|'([\pL\pN_~/.][\pL\pM\pN_@%+=:,./~ -]*)'|"([\w~/.][\w@%+=:,./~ -]*)")$`)

func overSSH(a action.Action) *action.Git {
	parts := sshCommand.FindStringSubmatch(a.Operation)
	if parts == nil {
		return nil
	}
	git := &action.Git{Step: action.GitPush, Repository: a.Target + ":" + parts[2] + parts[3] + parts[4]}
	if parts[1] == "upload" {
		git.Step = action.GitFetch
	}
	return git
}

var plainPath = regexp.MustCompile(`^(/(?:[\w~+@.-]|%20|%[89A-Fa-f][[:xdigit:]])+)*$`)

func overHTTP(a action.Action, u *url.URL) *action.Git {
	found := func(step action.GitStep, path string) *action.Git {
		return &action.Git{Step: step, Repository: u.Scheme + "://" + u.Host + path}
	}
	path := u.EscapedPath()
	if plainPath.MatchString(path) && !strings.Contains(path+"/", "./") && !redirected(a.Header) {
		repository, advertises := strings.CutSuffix(path, "/info/refs")
		advertises = advertises && a.Operation == http.MethodGet && a.Body == action.Body{}
		switch {
		case advertises && u.RawQuery == "service="+uploadPack:
			return found(action.GitFetch, repository)
		case advertises && u.RawQuery == "service="+receivePack:
			return found(action.GitListing, repository)
		}
		repository, uploads := strings.CutSuffix(path, "/"+uploadPack)
		if uploads && a.Operation == http.MethodPost && u.RawQuery == "" && slices.Equal(contentTypes(a.Header), []string{requestType(uploadPack)}) {
			return found(action.GitFetch, repository)
		}
	}
	if repository, pushes := strings.CutSuffix(path, "/"+receivePack); pushes && mayPost(a) {
		return found(action.GitPush, repository)
	}
	if mayPost(a) && (namesReceivePack(u.Path) || slices.ContainsFunc(contentTypes(a.Header), func(t string) bool { return strings.Contains(t, requestType(receivePack)) })) {
		return found(action.GitPush, path)
	}
	return nil
}

func requestType(service string) string { return "application/x-" + service + "-request" }

func contentTypes(header http.Header) (types []string) {
	for name, values := range header {
		if strings.EqualFold(name, "Content-Type") {
			for _, value := range values {
				types = append(types, strings.ToLower(value))
			}
		}
	}
	return types
}

// mayPost reports whether a could deliver ref commands.
func mayPost(a action.Action) bool {
	return strings.EqualFold(a.Operation, http.MethodPost) || a.Body != action.Body{}
}

var receivePackSegment = regexp.MustCompile(`(?i)[/\\]\s*git-receive-pack[\s./\\]*($|[;?#\x00])`)

func namesReceivePack(path string) bool {
	for range 3 { // a proxy may decode the path before the server does
		if receivePackSegment.MatchString(path) {
			return true
		}
		path, _ = url.PathUnescape(path)
	}
	return false
}

var redirecting = regexp.MustCompile(`(?i)^(host|forwarded)$|^x.*(method|original|rewrite|forwarded|host)`)

// redirected reports whether a header may ask for another method, host or path.
func redirected(header http.Header) bool {
	for name := range header {
		if redirecting.MatchString(name) {
			return true
		}
	}
	return false
}

// Describe puts g on one line, naming every ref. It holds the agent's text: pass
// it through action.Visible before showing it.
func Describe(g *action.Git) string {
	switch {
	case g.Step == action.GitFetch:
		return "git fetch " + g.Repository
	case g.Step == action.GitListing:
		return "git push " + g.Repository + ": list refs"
	case len(g.Refs) == 0:
		return "git push " + g.Repository
	}
	updates := make([]string, len(g.Refs))
	for i, ref := range g.Refs {
		updates[i] = describeUpdate(ref)
	}
	return "git push " + g.Repository + ": " + strings.Join(updates, ", ")
}

func describeUpdate(ref action.RefUpdate) string {
	name := ref.Name
	// A branch may itself be called refs/tags/v1; it must not pass for the tag.
	if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok && !strings.HasPrefix(branch, "refs/") {
		name = branch
	}
	switch {
	case ref.New == "" && ref.Old == "":
		return name + " (deleted)"
	case ref.New == "":
		return fmt.Sprintf("%s %.7s (deleted)", name, ref.Old)
	case ref.Old == "":
		return fmt.Sprintf("%s → %.7s (created)", name, ref.New)
	case ref.PossiblyForced:
		return fmt.Sprintf("%s %.7s → %.7s (possibly forced)", name, ref.Old, ref.New)
	default:
		return fmt.Sprintf("%s %.7s → %.7s", name, ref.Old, ref.New)
	}
}
