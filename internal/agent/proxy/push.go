package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net/http"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/gitwire"
)

// A push is what git asks of a server. After an HTTP error git drops the reason and
// prints "Everything up-to-date", so a push is refused in git's own protocol.
type push struct {
	refs         []action.RefUpdate
	capabilities []string
}

// peekAtPush reads the start of a push from git itself, and leaves r's body whole.
// Anything else has no refs. The gateway reads the body for itself.
func peekAtPush(r *http.Request) (p push) {
	if !fromGit(r) || r.Header.Get("Content-Type") != "application/x-git-receive-pack-request" {
		return p
	}
	var start bytes.Buffer
	_, p.refs, p.capabilities, _ = gitwire.ReadCommands(bufio.NewReader(io.TeeReader(r.Body, &start)))
	r.Body = io.NopCloser(io.MultiReader(&start, r.Body))
	return p
}

func (a *reply) refusePush(result action.Result) {
	why := "yett: " + result.Summary()
	answer := gitwire.Refusal(a.push.refs, a.push.capabilities, why)
	if result.Status == action.OutcomeUnknown {
		answer = gitwire.NoVerdict(a.push.capabilities, why)
	}
	a.whole(http.StatusOK, http.Header{"Content-Type": {"application/x-git-receive-pack-result"}, statusHeader: {string(result.Status)}}, answer)
}
