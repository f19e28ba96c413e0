package profile

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/channel/grpcwire"
)

// The words of a method's name that decide its class.
var (
	grpcRead   = regexp.MustCompile(`^(Get|BatchGet|List|Describe|Search|Lookup|Count|Watch)([A-Z0-9_]|$)`)
	grpcDanger = strings.Fields("delete remove destroy drop purge truncate erase wipe revoke terminate secret token password credential key apikey")
	// camelWord takes Key from both APIKey and api_key.
	camelWord = regexp.MustCompile(`[A-Z]?[a-z]+`)
)

// grpc classes SERVICE/METHOD by its name, since Yett has no schema that could say more.
func (c *classing) grpc(method string) {
	name := path.Base(method)
	has := func(list ...string) bool {
		return slices.ContainsFunc(camelWord.FindAllString(name, -1), func(word string) bool {
			return slices.Contains(list, strings.TrimSuffix(strings.ToLower(word), "s"))
		})
	}
	switch sentence := "Call " + method + " on " + c.URL.Host; {
	case grpcwire.IsReflection(method), strings.HasPrefix(method, "grpc.health."):
		c.add(unnamedRead, sentence, Scope{})
	case has(grpcDanger...):
		c.add(unnamedDanger, sentence, Scope{})
	case grpcRead.MatchString(name) && !has("and", "or"):
		c.add(unnamedRead, sentence, Scope{})
	default:
		key := "call of " + method + " on " + c.URL.Host
		c.add(unnamedChange, sentence, Scope{Key: key, Words: "any " + key})
	}
}
