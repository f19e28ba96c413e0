package sshcall

import (
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/profile"
)

// gitExtra matches the commands of `git archive --remote` and of Git LFS.
var gitExtra = regexp.MustCompile(`^(?:git-upload-archive '([\w~/.][\w@%+=:,./~-]*)'|git-lfs-(?:authenticate|transfer) ([\w~/.][\w@%+=:,./~-]*) (download|upload))$`)

// classifyGit classes a command of git's, and reports false for any other.
func classifyGit(p *channel.Plan, r channel.Request) (v profile.Verdict, ok bool) {
	if extra := gitExtra.FindStringSubmatch(p.Action.Operation); extra != nil {
		git := &action.Git{Step: action.GitFetch, Repository: p.Action.Target + ":" + extra[1] + extra[2]}
		if p.Conversation = true; extra[3] != "upload" {
			return profile.VerdictOf(profile.ClassifyGit(git, nil).Action, profile.Scope{}), true
		}
		// Large files move no ref, so they go with a push to a work branch.
		git.Step, git.Refs = action.GitPush, []action.RefUpdate{{Name: "refs/heads/work", New: "new"}}
		v = profile.ClassifyGit(git, nil)
		v.Sentence = "Upload large files to " + git.Repository
		return v, true
	}
	switch {
	case p.Git == nil:
		return v, false
	case !gitwire.Plain(p.Action): // It may push, and may do anything else as well.
		return profile.VerdictOf(&profile.Action{Class: profile.HighImpact}, profile.Scope{}), true
	}
	p.Conversation = p.Git.Step == action.GitFetch
	unknown := false
	v = profile.ClassifyGit(p.Git, func(key string) string {
		unknown = r.Fact(key) == ""
		return r.Fact(key)
	})
	// Only a fetch's list of refs says which branch is the default.
	if unknown && slices.ContainsFunc(p.Git.Refs, func(ref action.RefUpdate) bool { return ref.Old != "" }) && !p.Git.Destructive() {
		listing := strings.Replace(p.Action.Operation, "receive-pack", "upload-pack", 1)
		p.Lookup = &channel.Lookup{Action: action.Action{Channel: action.SSH, Target: p.Credential.Name, Operation: listing}, Body: []byte("0000")}
	}
	return v, true
}
