// Package gitcall is what the HTTP and SSH channels share for git: planning a fetch or a
// push, and showing its refs. It touches no secret and no network.
package gitcall

import (
	"context"
	"io"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/gitwire"
)

// Plan adds to p what git's protocol says of its action, if that speaks it. A push is
// planned twice: before its refs have been read from its body, and after.
func Plan(p *channel.Plan, r channel.Request) {
	if p.Git = gitwire.Recognise(p.Action); p.Git == nil {
		return
	}
	if p.Git.Step == action.GitPush {
		planPush(p, r)
	}
	if p.Git.Step == action.GitListing {
		p.Preliminary = "list git refs"
	}
}

func planPush(p *channel.Plan, r channel.Request) {
	git, header := p.Git, p.Action.Header
	p.NeedsBody = true
	var push gitwire.Push
	found := r.Found(&push)
	switch git.Refs, git.Options = push.Refs, push.Options; {
	case !found:
		p.Inspect = func(_ context.Context, body io.Reader) (any, error) { return gitwire.ReadPush(body, header) }
	case len(git.Refs) > 0:
		p.Line, p.Sentence = gitwire.Describe(git), "Push to "+strings.TrimPrefix(git.Repository, "https://")
	case gitwire.Plain(p.Action):
		git.Step = action.GitListing // A push that names no refs only lists them.
	}
}

// Blocks shows the refs that a push would move, and then the body. A pack starts
// folded, since the refs say more.
func Blocks(p channel.Plan, bodyLabel string) []card.Block {
	if p.Git == nil || len(p.Git.Refs) == 0 {
		return []card.Block{card.Body(bodyLabel, p.Action.Body, card.ShowStart)}
	}
	return []card.Block{card.Refs(p.Git.Refs), card.List("Options", card.Code, p.Git.Options), card.Body("Pack", p.Action.Body, card.ShowNone)}
}
