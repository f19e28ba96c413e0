package question

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/service"
)

// Review asks a service's owner whether a guarded app should let one request through.
// Its body is the guard's account of that request.
var Review = channel.Definition{
	Name: action.Review,
	New:  func(channel.Host) channel.Channel { return review{} },
}

// maxQuotedBody is how much of the reviewed request's body the card repeats. The
// account, which the card also has, holds all of it.
const maxQuotedBody = 2000

type review struct{}

func (review) Bind(config channel.Config) channel.Planner {
	return planner(func(r channel.Request) (channel.Plan, error) {
		p, err := plan(r)
		p.Service, p.Terms.Risk, p.Terms.Timeout, p.Detail = cmp.Or(r.Service, service.Personal), action.HighImpact, 0, r.Body
		p.Requester = "a user of " + hostOf(p.Action.Target)
		if err == nil && p.Service != service.Personal && config.Services[p.Service] == nil {
			err = fmt.Errorf("there is no service named %s", action.Visible(action.Clip(p.Service, 100)))
		}
		return p, err
	})
}

// Perform has nothing to do: the guard hears of the approval, and lets the request through.
func (review) Perform(context.Context, *channel.Call) error { return nil }

func (review) Describe(p channel.Plan, _ string) card.Action {
	blocks := []card.Block{card.Exact(card.Address(p.Action.Operation, p.Action.Target), "")}
	var told account
	if json.Unmarshal(p.Detail.([]byte), &told) == nil && told.Actor.Class != "" {
		blocks = append(append(blocks, told.blocks()...), card.Body("As sent", p.Action.Body, card.ShowNone))
	} else {
		blocks = append(blocks, card.Notice("The guard's account is not in the usual form. Read it in full."), card.Body("As sent", p.Action.Body, card.ShowStart))
	}
	return card.Action{Kind: "Review", Title: "Let this request through?", Blocks: blocks, Gist: "a review of a call to " + hostOf(p.Action.Target)}
}

// An account is the part of a guard.Review that a card puts into words.
type account struct {
	Actor      actor
	Credential struct {
		Type, Subject, Client, Act string
		Scopes                     []string
	}
	RequestID     string `json:"request_id"`
	Resumed       bool
	Scope         string
	Consequential bool
	Headers       http.Header
	Body          string
	BodyBase64    []byte `json:"body_base64"`
	Similar       []struct {
		Time                                          time.Time
		Actor                                         actor
		Subject, Method, Path, Tool, Excerpt, Outcome string
	}
}

type actor struct{ Class, Basis, Name string }

func (a actor) String() string {
	return joined(strings.Replace(a.Class, "human_ai", "human with AI", 1), a.Name)
}

func (a account) blocks() []card.Block {
	basis, c := card.Warn, a.Credential
	if a.Actor.Basis == string(action.Verified) {
		basis = card.Good
	}
	blocks := []card.Block{
		oneLine("User", c.Subject),
		card.Styled("Actor", card.Plain.Of(a.Actor.String()+" "), basis.Of(a.Actor.Basis)),
		oneLine("Signed in by", joined(action.Words(c.Type), labelled("client", c.Client), labelled("used by", c.Act))),
		oneLine("Has scopes", cmp.Or(strings.Join(c.Scopes, ", "), "none")),
		oneLine("Lacks scope", a.Scope),
		card.Quote("Its body", action.Clip(a.Body+string(a.BodyBase64), maxQuotedBody)),
		card.Headers(a.Headers),
	}
	if a.Resumed { // Its first card took that id.
		blocks = append(blocks, oneLine("Agent's id", a.RequestID))
	}
	if a.Consequential {
		blocks = append(blocks, card.Notice("This route has consequences for a person. An inferred actor is no ground for denying it."))
	}
	past := card.Block{Form: card.ListForm, Label: "Before"}
	for _, r := range a.Similar {
		call := strings.TrimSpace(r.Method + " " + r.Path)
		past.Lines = append(past.Lines, card.Line{{At: r.Time}, card.Plain.Of(" · " + joined(r.Subject, r.Actor.String(), call, r.Tool, r.Excerpt, action.Words(r.Outcome)))})
	}
	if len(past.Lines) == 0 {
		past = card.Fact("Before", "No similar past requests.")
	}
	return append(blocks, past)
}

// oneLine is a fact whose text, being the app's, may not start a line of its own.
func oneLine(label, text string) card.Block { return card.Fact(label, action.Visible(text)) }

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + " " + text
}

// joined sets dots between the parts that are not empty.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
