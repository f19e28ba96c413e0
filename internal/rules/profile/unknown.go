package profile

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/channel/grpcwire"
)

// unknownHost classes a call on a host with no profile, by its method.
func (c *classing) unknownHost() {
	request := c.read(c.URL)
	method := c.Call.Action.Operation
	switch {
	case request != nil && c.onlyReads():
		c.add(unnamedRead, "", Scope{})
	case request == nil || len(c.methods) > 1 || !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, method):
		c.add(unnamedDanger, "", Scope{})
	case request.Irregular || request.Variants() > 1 || c.hidesMethod():
		c.add(unnamedChange, "", Scope{})
	case grpcwire.MethodOf(c.Call.Action, c.URL) != "":
		c.grpc(grpcwire.MethodOf(c.Call.Action, c.URL))
	default:
		c.add(unnamedChange, "", c.samePath())
	}
}

// samePath is the scope of calls with this one's method and path, whatever their ids.
func (c *classing) samePath() Scope {
	segments := strings.Split(c.URL.EscapedPath(), "/")
	for i, s := range segments {
		if s == "*" { // It would pass for a wildcard.
			return Scope{}
		}
		if identifier.MatchString(s) && strings.ContainsAny(s, "0123456789") {
			segments[i] = "*"
		}
	}
	key := c.Call.Action.Operation + " " + c.URL.Scheme + "://" + c.URL.Host + strings.Join(segments, "/")
	// One path serves all of a GraphQL API, so there the operation counts too.
	if strings.Contains(strings.ToLower(segments[len(segments)-1]), "graphql") {
		operations := c.operations()
		if operations == nil {
			return Scope{}
		}
		key += " with the " + strings.Join(operations, " and the ")
	}
	return Scope{Key: key, Words: "any " + key}
}

// identifier matches a number, a UUID or hash, a prefixed id such as cus_9s6X, or a
// long random one. It must also have a digit.
var identifier = regexp.MustCompile(`^(\d+|[[:xdigit:]-]{8,}|[A-Za-z]{1,8}_[A-Za-z0-9]*[0-9A-Z][A-Za-z0-9]*|[A-Z][A-Z0-9]*-\d+|[A-Z0-9]{7,}|[A-Za-z0-9]{20,})$`)
