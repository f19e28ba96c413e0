package httpcall

import (
	"errors"
	"net/url"
	"path"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/rules/match"
)

var grpcSyntax = match.Syntax{Usage: "grpc SERVICE/METHOD", Check: func(words []string) error {
	if name := strings.TrimSuffix(words[0], "*"); name == words[0] && grpcwire.Method("/"+name) == "" || strings.HasPrefix(name, "/") {
		return errors.New(`name the service with its package, and then the method, as in "grpc shop.Orders/Create*"`)
	}
	return nil
}}

// grpcWords gives the subject of a gRPC call. Any other request whose path ends as a
// method's does gets that as a spelling, since gRPC-Web, Connect or Twirp may serve it.
func grpcWords(a action.Action, u *url.URL) (words, spellings [][]string) {
	if method := grpcwire.MethodOf(a, u); method != "" {
		return [][]string{{"grpc", method}}, nil
	}
	dir, name := path.Split(path.Clean(u.Path))
	if service := path.Base(dir); strings.Contains(service, ".") || strings.HasPrefix(a.Header.Get("Content-Type"), "application/grpc") {
		return [][]string{{"http"}}, [][]string{{"grpc", service + "/" + name}}
	}
	return nil, nil
}

// planGRPC lets a stream that stays open go without its messages on a card, but only
// where that card could also allow every call of the method.
func planGRPC(p *channel.Plan, method string, perCall bool) error {
	reflects := grpcwire.IsReflection(method)
	if reflects {
		p.Preliminary = "list gRPC services"
	}
	p.Conversation = p.Action.Header.Get(grpcwire.OpenStreamHeader) != ""
	if p.Conversation && perCall && !reflects && p.Similar.Key == "" {
		return errors.New("a gRPC stream that stays open cannot be approved per call, since no card can show what it will carry. Send all of its messages at once, or have a service file give the method the rule session")
	}
	return nil
}

// grpcBlocks show a call's messages. There are none if those are not plain protobuf.
func grpcBlocks(p channel.Plan, body []byte) []card.Block {
	if p.Conversation && p.Action.Body.Streamed {
		return []card.Block{card.Notice("This is a stream. Its messages are sent after the decision, so this card does not cover them.")}
	}
	lines := grpcwire.Show(body)
	if lines == nil || len(body) > shownMessages {
		return nil
	}
	return []card.Block{card.Quote("Messages", strings.Join(lines, "\n")), card.Body("Bytes", p.Action.Body, card.ShowNone)}
}

// shownMessages is the size of the largest body whose messages a card spells out.
const shownMessages = 16 << 10
