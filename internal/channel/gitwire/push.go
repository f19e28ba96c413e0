package gitwire

import (
	"bufio"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/httpnorm"
)

// A Push is the refs that a request to git-receive-pack would move, and its options.
type Push struct {
	Refs    []action.RefUpdate
	Options []string
}

// ReadPush reads a request to git-receive-pack.
// header is nil over SSH. It stops reading as soon as it knows the answer.
//
// A ref is PossiblyForced unless commits in the pack lead from New to Old. So a
// pack that is damaged, or past a limit, is no error: it just proves nothing.
// A tag that moves always is, as git has it.
// A body of one flush gives no refs; it is how git probes a server.
func ReadPush(body io.Reader, header http.Header) (Push, error) {
	body, err := decode(body, header)
	if err != nil {
		return Push{}, err
	}
	r := bufio.NewReader(body)
	c, err := readCommands(r)
	if err != nil {
		return Push{}, err
	}
	refs := c.refs
	next, err := r.Peek(len(packSignature))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return Push{}, fmt.Errorf("reading the push: %w", err)
	case len(next) == 0:
		return Push{refs, c.options}, nil
	case len(refs) == 0 || string(next) != packSignature:
		return Push{}, errors.New("the push has something other than a pack after its ref commands")
	}
	if slices.ContainsFunc(refs, func(r action.RefUpdate) bool { return r.PossiblyForced }) {
		newHash := sha1.New
		if slices.Contains(c.capabilities, "object-format=sha256") {
			newHash = sha256.New
		}
		history := readHistory(r, newHash, refs)
		for i, ref := range refs {
			refs[i].PossiblyForced = ref.PossiblyForced && (strings.HasPrefix(ref.Name, "refs/tags/") || !history.leads(ref.New, ref.Old))
		}
	}
	return Push{refs, c.options}, nil
}

// decode undoes gzip. A server that ignores the header sees no packet in gzip's
// first bytes, so there is no body that the two of them read differently.
func decode(body io.Reader, header http.Header) (io.Reader, error) {
	switch strings.ToLower(strings.Join(httpnorm.Header(header, "Content-Encoding"), ",")) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, fmt.Errorf("reading the push: %w", err)
		}
		return unzipped, nil
	default:
		return nil, errors.New("the push has a Content-Encoding other than gzip")
	}
}
