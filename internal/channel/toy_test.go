package channel_test

// This file is a whole channel, and the tests of what the gateway gives any channel.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/identity/approver/approvertest"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func init() { channel.Register(lampDefinition) }

// A lamp takes the commands "look", "dim ROOM" and "smash ROOM". Its target is a credential's name.
var lampDefinition = channel.Definition{
	Name: "lamp",
	NewKinds: []credential.KindSpec{{Kind: "lamp", Normalize: func(c *credential.Credential) error {
		if c.Target == "" {
			return errors.New("a lamp needs a house")
		}
		return nil
	}}},
	Patterns: []match.Syntax{{Usage: "lamp VERB [ROOM]"}},
	New:      func(channel.Host) channel.Channel { return lamp{} },
}

type lamp struct{ config channel.Config }

var lampVerbs = map[string]*profile.Action{
	"look": {Class: profile.Routine}, "dim": {Class: profile.Bounded}, "smash": {Class: profile.HighImpact, Impact: "It stays dark."},
}

func (lamp) Bind(config channel.Config) channel.Planner { return lamp{config} }

func (l lamp) Plan(r channel.Request) (channel.Plan, error) {
	p := channel.Plan{Action: r.Action, Bound: l.config.Credentials[r.Action.Target], Covers: "look at the lamps"}
	verb, room, _ := strings.Cut(r.Action.Operation, " ")
	if lampVerbs[verb] == nil {
		return p, errors.New("no lamp does that")
	}
	if bulb := r.Fact("bulb"); verb == "smash" && bulb == "" {
		p.Lookup = &channel.Lookup{Action: action.Action{Channel: "lamp", Target: r.Action.Target, Operation: "look closely"}}
	} else if verb == "smash" {
		p.Sentence = "Smash the " + bulb + " bulb in the " + room
	}
	sub := service.Subject{Action: p.Action, Words: [][]string{{"lamp", verb, room}}}
	p.Classify(sub, nil, profile.VerdictOf(lampVerbs[verb], profile.Scope{Key: room, Words: "any dimming in the " + room}))
	return p, nil
}

func (lamp) Describe(p channel.Plan, agent string) card.Action {
	exact := card.Exact(card.Line{card.Strong.Of(p.Credential.Target), card.Plain.Of(": " + p.Action.Operation)}, "")
	return card.Action{Title: "Let " + agent + " touch a lamp?", Blocks: []card.Block{exact}, Gist: "a lamp"}
}

// openCables counts, by house, the connections that sessions keep.
var openCables = map[string]*atomic.Int32{"kept": {}}

type cable struct{ open *atomic.Int32 }

func (c cable) Close() error { c.open.Add(-1); return nil }

func (lamp) Perform(_ context.Context, call *channel.Call) error {
	key, err := call.Secret.Reveal()
	if err != nil {
		return channel.Unsent(err)
	}
	if open := openCables[call.Credential.Target]; open != nil {
		_, _ = channel.Keep(call, "cable", func() (cable, error) { open.Add(1); return cable{open}, nil })
	}
	if call.Action.Operation == "look closely" {
		call.Memory.Learn("bulb", "60 W")
	}
	_, err = fmt.Fprintf(call.Stdout(), "done, with %s", string(key))
	return err
}

const lampKey = "lamp-key-7Hq2xZ9pLw4vB8nT"

// A house is a gateway with one lamp credential, and an agent's session.
type house struct {
	*gatewaytest.Node
	t     *testing.T
	agent *client.Session
}

func newHouse(t *testing.T, c credential.Credential) house {
	t.Parallel()
	h := house{Node: gatewaytest.Start(t), t: t}
	c.Name, c.Kind, c.Target = "home", "lamp", cmp.Or(c.Target, "cottage")
	h.AddCredential(c, lampKey)
	h.agent = h.Local.Session(wire.MCP, 0)
	t.Cleanup(h.agent.Close)
	return h
}

func (h house) ask(command string) *gatewaytest.Call {
	return gatewaytest.Ask(h.t, h.agent, client.Call{Ask: wire.Ask{Action: action.Action{Channel: "lamp", Target: "home", Operation: command}}, Content: []byte("please")})
}

func (h house) approve(c *gatewaytest.Call, extent wire.Extent) error {
	_, err := client.Do(h.t.Context(), h.Admin, wire.Approve, wire.Approval{RequestID: c.ID, Digest: h.CardOf(c).Digest, Extent: extent})
	return err
}

// run asks, approves the card, and waits for the action to complete.
func (h house) run(command string, extent wire.Extent) *gatewaytest.Call {
	h.t.Helper()
	c := h.ask(command)
	if err := h.approve(c, extent); err != nil {
		h.t.Fatal(err)
	}
	return h.want(c, action.Completed)
}

func (h house) want(c *gatewaytest.Call, status action.Status) *gatewaytest.Call {
	h.t.Helper()
	if got := c.Result(h.t); got.Status != status {
		h.t.Fatalf("got %s, want %s", got.Summary(), status)
	}
	return c
}

// asks checks that a command raises a card, which it gives and withdraws.
func (h house) asks(command string) wire.Card {
	h.t.Helper()
	c := h.ask(command)
	defer h.want(c, action.Cancelled)
	defer c.Cancel()
	return h.CardOf(c)
}

func (h house) grants() []wire.Grant {
	return gatewaytest.Must(h.t, h.Admin, wire.Sessions, wire.None{})[0].Grants
}

func TestAChannelGetsCardsRecordsAndTheMask(t *testing.T) {
	h := newHouse(t, credential.Credential{})
	if title := h.asks("smash hall").Document.Title; !strings.HasSuffix(title, "touch a lamp?") {
		t.Errorf("with no grant to look under, the title is %q", title)
	}
	look := h.run("look", wire.Extent{})
	if out, masked := look.Output(t), look.Result(t).Response; strings.Contains(out, lampKey) || !strings.Contains(out, "YETTMASK") || masked.Masked != 1 {
		t.Errorf("the agent got %q, and %+v", out, masked)
	}

	smash := h.ask("smash hall")
	said := []string{"Smash the 60 W bulb in the hall?", "High impact", "It stays dark.", "cottage: smash hall"}
	drawn := termcard.View{Card: h.CardOf(smash)}.String()
	for _, words := range said {
		if !strings.Contains(drawn, words) {
			t.Errorf("the terminal's card lacks %q:\n%s", words, drawn)
		}
	}
	var recorded []string
	for _, e := range h.Log(wire.LogQuery{}) {
		if e.Event == audit.RequestCreated && e.Credential == "home" {
			recorded = append(recorded, e.Action)
		}
	}
	if got := fmt.Sprint(recorded); got != "[smash hall home look home look closely home smash hall home]" {
		t.Errorf("the log has %s", got)
	}

	tab := consoletest.Open(t, h.URL)
	tab.SignIn("", gatewaytest.Passphrase)
	tab.SeeIn(consoletest.Card(smash.ID), said...)
	tab.Approve(smash.ID)
	h.want(smash, action.Completed)

	dim := h.ask("dim hall")
	tab.Go("inbox/" + h.CardOf(dim).RequestID)
	tab.PressIn(consoletest.Card(dim.ID), "Allow similar calls")
	h.want(dim, action.Completed)
	tab.Go("sessions")
	tab.See("it may look at the lamps", "any dimming in the hall", "Revoke this grant")
}

func TestAChannelsPatternsWorkInAServiceFile(t *testing.T) {
	h := newHouse(t, credential.Credential{})
	file := service.File{Services: []*service.Service{{Name: "lights", ActiveOwner: gatewaytest.Admin, Credentials: []string{"home"}, Actions: []service.Action{
		{Name: "dim", Rule: action.PerCall, Risk: action.Bounded, Rollback: "Turn it up.", Match: []string{"lamp dim"}},
		{Name: "spare_the_nursery", Rule: action.Prohibited, Match: []string{"lamp * nurs*"}},
		{Name: "dim_the_porch", Rule: action.Session, Match: []string{"lamp dim porch"}},
	}}}}
	changes := gatewaytest.Must(t, h.Admin, wire.PlanServices, file).Changes
	gatewaytest.Must(t, h.Admin, wire.ApplyServices, wire.Application{File: file, Changes: changes})

	h.want(h.ask("dim Nursery"), action.Denied)
	if c := h.asks("dim porch"); c.Grant == nil {
		t.Errorf("the narrower pattern lost: %+v", c.Terms)
	}
	if c := h.asks("dim hall"); c.Terms.Name != "dim" || c.Similar != "" {
		t.Errorf("what a service calls per_call has the terms %+v, and offers %q", c.Terms, c.Similar)
	}
}

func TestSimilarCallsStayWithinTheirScope(t *testing.T) {
	h := newHouse(t, credential.Credential{})
	h.run("dim hall", wire.Extent{})
	first, second, elsewhere := h.ask("dim hall"), h.ask("dim hall"), h.ask("dim attic")
	if h.Cards(3); h.CardOf(first).Similar != "Allow any dimming in the hall for the rest of this session" {
		t.Errorf("the card offers %q", h.CardOf(first).Similar)
	}
	if err := h.approve(first, wire.Extent{Similar: true, Seconds: 600}); err != nil {
		t.Fatal(err)
	}
	h.want(first, action.Completed)
	h.want(second, action.Completed)
	h.want(h.ask("dim hall"), action.Completed)
	if left := h.Cards(1)[0]; left.RequestID != elsewhere.ID || h.asks("look").Grant == nil {
		t.Error("the grant reaches past its scope")
	}
	elsewhere.Cancel()

	smash := h.ask("smash hall")
	if h.approve(smash, wire.Extent{Similar: true}) == nil || h.approve(smash, wire.Extent{Seconds: 60}) == nil || smash.Ended() {
		t.Error("a call of high impact gave a grant")
	}
	smash.Cancel()
	h.Clock.Advance(11 * time.Minute)
	h.asks("dim hall")
}

func TestAPerCallCredentialOffersNothingSimilar(t *testing.T) {
	if h := newHouse(t, credential.Credential{PerCall: true}); h.asks("dim hall").Similar != "" {
		t.Error("similar calls are on offer")
	}
}

func TestRevokingOneGrantLeavesTheOthersAndClosesItsConnection(t *testing.T) {
	h := newHouse(t, credential.Credential{Target: "kept"})
	h.run("look", wire.Extent{})
	h.run("dim hall", wire.Extent{Similar: true})
	if open := openCables["kept"].Load(); open != 1 {
		t.Fatalf("%d connections are open", open)
	}
	gatewaytest.Must(t, h.Local, wire.Revoke, wire.Named{Name: h.grants()[0].ID})
	testenv.Eventually(t, "the connection to close", func() bool { return openCables["kept"].Load() == 0 })
	h.asks("look")
	h.want(h.ask("dim hall"), action.Completed)
	gatewaytest.Must(t, h.Local, wire.Lock, wire.None{})
	testenv.Eventually(t, "the lock to close the next", func() bool { return openCables["kept"].Load() == 0 })
}

func TestAPasskeySignsHowFarItsApprovalReaches(t *testing.T) {
	h := newHouse(t, credential.Credential{Confirm: action.Passkey})
	key := approvertest.New(h.URL)
	creation := gatewaytest.Must(t, h.Admin, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForCreation})
	gatewaytest.Must(t, h.Admin, wire.AddPasskey, wire.NewPasskey{
		Created: wire.Assertion{Ticket: creation.Ticket, Response: key.Create(creation.Options)}, Proof: wire.FreshProof{Passphrase: gatewaytest.Passphrase},
	})
	dim, wide := h.ask("dim hall"), wire.Extent{Similar: true}
	approve := func(signed wire.Extent) error {
		digest := h.CardOf(dim).Digest
		challenge := gatewaytest.Must(t, h.Admin, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForApproval, Subject: dim.ID, Extent: signed})
		assertion := &wire.Assertion{Ticket: challenge.Ticket, Response: key.Get(challenge.Options)}
		_, err := client.Do(t.Context(), h.Admin, wire.Approve, wire.Approval{RequestID: dim.ID, Digest: digest, Assertion: assertion, Extent: wide})
		return err
	}
	if err := approve(wire.Extent{}); !wire.Is(err, wire.WrongProof) {
		t.Fatalf("a signature for one call gave a grant: %v", err)
	}
	if err := approve(wide); err != nil {
		t.Fatal(err)
	}
	h.want(dim, action.Completed)
	receipt := gatewaytest.Must(t, h.Admin, wire.Receipt, wire.ReceiptQuery{Name: dim.ID})
	if _, err := receipt.Verify(); err != nil || !strings.Contains(receipt.Action.Operation, "any dimming in the hall") {
		t.Errorf("the receipt is for %q: %v", receipt.Action.Operation, err)
	}
}
