// Package action is Yett's vocabulary: what an agent asks for, how much say a
// person has in it, and what comes back.
package action

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Channel is the way in which an action reaches its target.
type Channel string

// HTTP, SSH and Sign use a credential. The others are questions for a person, which
// share the cards and the log but reach no outside system.
const (
	HTTP Channel = "http"
	SSH  Channel = "ssh"
	// Sign has an SSH key sign one of git's objects.
	Sign Channel = "sign"
	// MCP calls a tool of an upstream server, with that server's credential.
	MCP Channel = "mcp"
	// Change is a change to Yett's configuration, proposed without a proof.
	Change Channel = "change"
	// Provide asks a person to add a credential for the target URL.
	Provide Channel = "provide"
	// Review asks whether a guarded app should let one request through.
	Review Channel = "review"
	// Grant is what a session card approves. No agent can ask for it.
	Grant Channel = "grant"
)

// An Action is one thing that an agent wants done.
type Action struct {
	Channel Channel `json:"channel"`
	// Target is an absolute URL. For SSH it is USER@HOST:PORT, though an agent
	// may name a credential or a host and leave the rest to the gateway.
	Target string `json:"target"`
	// Operation is the HTTP method or the SSH command.
	Operation string      `json:"operation"`
	Header    http.Header `json:"headers,omitempty"`
	Body      Body        `json:"body,omitzero"`
}

// Body stands for an HTTP body or an SSH command's standard input.
type Body struct {
	Size   int64  `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Streamed is set when the body was not read before the decision, and so
	// is outside the digest.
	Streamed bool `json:"streamed,omitempty"`
}

// BodyOf describes content. Empty content is the zero Body.
func BodyOf(content []byte) Body {
	if len(content) == 0 {
		return Body{}
	}
	sum := sha256.Sum256(content)
	return Body{Size: int64(len(content)), SHA256: hex.EncodeToString(sum[:])}
}

// Digest identifies a exactly, as asked by one session and bound to one version
// of one credential. Receipts commit to it, so its encoding is a stored format:
// SHA-256 over fields that each follow their length as 8 big-endian bytes.
func (a Action) Digest(session, credential string, version int) string {
	buf := make([]byte, 0, 512)
	add := func(fields ...string) {
		for _, f := range fields {
			buf = binary.BigEndian.AppendUint64(buf, uint64(len(f)))
			buf = append(buf, f...)
		}
	}
	add("yett action 1", session, credential, strconv.Itoa(version),
		string(a.Channel), a.Target, a.Operation,
		strconv.FormatInt(a.Body.Size, 10), a.Body.SHA256, strconv.FormatBool(a.Body.Streamed))
	for _, name := range slices.Sorted(maps.Keys(a.Header)) {
		for _, value := range a.Header[name] {
			add(name, value)
		}
	}
	sum := sha256.Sum256(buf)
	return hex.EncodeToString(sum[:])
}

// IsText reports whether a is all UTF-8, and so comes through JSON unchanged.
func (a Action) IsText() bool {
	for name, values := range a.Header {
		if !utf8.ValidString(name) || slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) }) {
			return false
		}
	}
	return utf8.ValidString(string(a.Channel)) && utf8.ValidString(a.Target) && utf8.ValidString(a.Operation)
}

// Line is a on one line. It holds the agent's text: pass it through Visible
// before showing it.
func (a Action) Line() string {
	switch a.Channel {
	case SSH:
		return "ssh " + a.Target + " " + a.Operation
	case MCP:
		return "mcp " + a.Target + " " + a.Operation
	case Provide:
		return "add a credential for " + a.Target
	case Change, Grant:
		return a.Operation
	default:
		return a.Operation + " " + a.Target
	}
}

// GitStep says which part of git's protocol an action is.
type GitStep string

// The steps of git that Yett tells apart.
const (
	GitFetch GitStep = "fetch"
	// GitListing is the list of refs that precedes a push. It moves nothing.
	GitListing GitStep = "listing"
	GitPush    GitStep = "push"
)

// Git is what the gateway read from an action that speaks git's protocol.
type Git struct {
	Step       GitStep     `json:"step"`
	Repository string      `json:"repository"`
	Refs       []RefUpdate `json:"refs,omitempty"`
	// Options are those of git push -o.
	Options []string `json:"options,omitempty"`
}

// A RefUpdate is one ref that a push would move. Old is empty when the ref is
// created, and New when it is deleted.
type RefUpdate struct {
	Name string `json:"name"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
	// PossiblyForced is set unless the pack's commits lead from New to Old.
	PossiblyForced bool `json:"possibly_forced,omitempty"`
}

// Destructive reports whether a push deletes a ref or may rewrite one.
func (g *Git) Destructive() bool {
	return g != nil && slices.ContainsFunc(g.Refs, func(r RefUpdate) bool {
		return r.New == "" || r.PossiblyForced
	})
}
