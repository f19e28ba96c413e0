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
	"example.com/yett/internal/platform/lazyregexp"
	"example.com/yett/internal/rules/httpnorm"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// Recognise returns the step of git's protocol that a is, without its refs, or
// nil. Anything that a server might take for a push is one. A fetch and a
// listing get looser rules, so they must be spelt just as git spells them.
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
var sshCommand = lazyregexp.New(`^git[- ](upload|receive)-pack (?:([\w~/.][\w@%+=:,./~-]*)|'([\pL\pN_~/.][\pL\pM\pN_@%+=:,./~ -]*)'|"([\w~/.][\w@%+=:,./~ -]*)")$`)

var (
	receivePackCall = regexp.MustCompile(`(?i)\breceive-pack\s+\S`)
	unquote         = strings.NewReplacer(`'`, "", `"`, "", `\`, "")
)

func overSSH(a action.Action) *action.Git {
	if git := plainSSH(a); git != nil || a.Body == (action.Body{}) || !receivePackCall.MatchString(unquote.Replace(a.Operation)) {
		return git
	}
	return &action.Git{Step: action.GitPush, Repository: a.Target + " " + a.Operation}
}

func plainSSH(a action.Action) *action.Git {
	parts := sshCommand().FindStringSubmatch(a.Operation)
	if parts == nil {
		return nil
	}
	git := &action.Git{Step: action.GitPush, Repository: a.Target + ":" + parts[2] + parts[3] + parts[4]}
	if parts[1] == "upload" {
		git.Step = action.GitFetch
	}
	return git
}

// ProtocolHeader carries over SSH what git would put in $GIT_PROTOCOL.
const ProtocolHeader = "Git-Protocol"

// AsksVersion2 reports whether a is a fetch whose only header asks for version 2 of
// the protocol. Without that, a server gives no commit or file by its id.
func AsksVersion2(a action.Action) bool {
	git := Recognise(a)
	return git != nil && git.Step == action.GitFetch && len(a.Header) == 1 && slices.Equal(a.Header[ProtocolHeader], []string{"version=2"})
}

var plainPath = regexp.MustCompile(`^(/(?:[\w~+@.-]|%20|%[89A-Fa-f][[:xdigit:]])+)*$`)

// Plain reports whether a is a step of git's protocol spelt just as git spells
// it. Any other request that Recognise takes for a push may be something else
// to its target, so being a push may tighten its terms and never loosen them.
// In particular it is no listing, even if it names no refs.
func Plain(a action.Action) bool {
	if a.Channel == action.SSH {
		return plainSSH(a) != nil
	}
	u, err := url.Parse(a.Target)
	return a.Channel == action.HTTP && err == nil && plainHTTP(a, u) != nil
}

func plainHTTP(a action.Action, u *url.URL) *action.Git {
	path := u.EscapedPath()
	if !plainPath.MatchString(path) || strings.Contains(path+"/", "./") || redirected(a.Header) {
		return nil
	}
	advertises := func(service string) bool {
		return a.Operation == http.MethodGet && a.Body == action.Body{} && u.RawQuery == "service="+service
	}
	posts := func(service string) bool {
		return a.Operation == http.MethodPost && u.RawQuery == "" &&
			slices.EqualFunc(httpnorm.Header(a.Header, "Content-Type"), []string{"application/x-" + service + "-request"}, strings.EqualFold)
	}
	for _, form := range []struct {
		step   action.GitStep
		suffix string
		fits   bool
	}{
		{action.GitFetch, "/info/refs", advertises(uploadPack)},
		{action.GitFetch, "/" + uploadPack, posts(uploadPack)},
		{action.GitListing, "/info/refs", advertises(receivePack)},
		{action.GitPush, "/" + receivePack, posts(receivePack)},
	} {
		if repository, ok := strings.CutSuffix(path, form.suffix); ok && form.fits {
			return &action.Git{Step: form.step, Repository: u.Scheme + "://" + u.Host + repository}
		}
	}
	return nil
}

func overHTTP(a action.Action, u *url.URL) *action.Git {
	if !strings.Contains(strings.ToLower(u.Path+u.RawQuery), "-pack") && !strings.Contains(u.Path+u.RawQuery, "%") {
		return nil // nearly every call
	}
	// A remote's URL may end in a query, to which git then adds its path.
	if git := plainHTTP(a, u); git != nil || !mayPost(a) || !namesReceivePack(u.Path) && !namesReceivePack(u.RawQuery) {
		return git
	}
	return &action.Git{Step: action.GitPush, Repository: u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/"+receivePack)}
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
