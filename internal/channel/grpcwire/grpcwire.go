// Package grpcwire reads enough of gRPC to name a call, and to show its messages
// without their schema. It touches no secret, and both the gateway and the agent's side use it.
package grpcwire

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"example.com/yett/internal/action"
)

// OpenStreamHeader is added by `yett run` to a call whose client has paused with its
// side still open, as on a two-way stream. Such a body cannot be held for a card.
const OpenStreamHeader = "Yett-Open-Stream"

// PrefixSize is the length of what precedes a message: a byte that says whether it
// is compressed, and four of its length.
const PrefixSize = 5

// Is reports whether a request's or an answer's headers are gRPC's. Those of
// gRPC-Web, which is plain HTTP, are not.
func Is(header http.Header) bool {
	subtype, ok := strings.CutPrefix(header.Get("Content-Type"), "application/grpc")
	return ok && (subtype == "" || subtype[0] == '+' || subtype[0] == ';')
}

var methodPath = regexp.MustCompile(`^/([A-Za-z_][\w.]*/[A-Za-z_]\w*)$`)

// Method returns the SERVICE/METHOD of a request's path and query, or "" if that is
// not spelt as gRPC spells it.
func Method(requestURI string) string {
	if parts := methodPath.FindStringSubmatch(requestURI); parts != nil {
		return parts[1]
	}
	return ""
}

// MethodOf returns the SERVICE/METHOD that a calls at u, or "" if it is not gRPC.
func MethodOf(a action.Action, u *url.URL) string {
	if a.Operation != http.MethodPost || !Is(a.Header) {
		return ""
	}
	return Method(u.RequestURI())
}

// IsReflection reports whether a method is the one by which a client asks for a schema.
func IsReflection(method string) bool { return strings.HasPrefix(method, "grpc.reflection.") }
