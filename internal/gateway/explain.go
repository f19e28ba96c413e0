package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/gateway/ladder"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// hints leaves out feeds, which no agent can use.
func hints(snap state.Snapshot) (hints []wire.Hint) {
	for _, hint := range store.Hints[wire.Hint](state.Credentials, snap.State) {
		if held, open := state.Credentials.Get(snap.State, hint.Name); open {
			hint = held.PublicHint() // A hint that was stored in version 1 has no AWSKeyHash.
		}
		if len(hint.Targets()) > 0 {
			hints = append(hints, hint)
		}
	}
	return hints
}

// Hints tells a front door which targets have a credential.
func (g *Gateway) Hints(_ context.Context, _ state.Caller, in wire.Named) (wire.RoutingHints, error) {
	snap := g.View()
	c := snap.Catalog()
	c.HintsOnce.Do(func() {
		c.Hints.Hints, c.Hints.Console = hints(snap), g.Config.URL
		content, _ := json.Marshal(c.Hints) // Hints are plain data.
		c.Hints.Version = state.HashKey(string(content))[:16]
	})
	if in.Name == c.Hints.Version {
		return wire.RoutingHints{Version: in.Name}, nil
	}
	return c.Hints, nil
}

// AccessList tells an agent what it can ask for, and on which terms.
func (g *Gateway) AccessList(context.Context, state.Caller, wire.None) (wire.Accessible, error) {
	snap := g.View()
	list := wire.Accessible{Vault: wire.VaultLocked, Credentials: []wire.AccessibleEntry{}}
	if snap.Unlocked() {
		list.Vault = wire.VaultOpen
	}
	for _, hint := range hints(snap) {
		entry := wire.AccessibleEntry{Hint: hint}
		entry.Tools = nil // The agent has them in its own list.
		if b, ok := g.plannersOf(snap).config.Credentials[hint.Name]; ok {
			entry.Service = b.Service
			entry.Rules, entry.Default = g.advertise(b)
		}
		list.Credentials = append(list.Credentials, entry)
	}
	return list, nil
}

// advertise gives the named rules of a credential, and the rule of everything else.
func (g *Gateway) advertise(b channel.Bound) (named []service.Rule, otherwise action.Rule) {
	otherwise = action.PerCall
	if ch, ok := g.channels[channel.Of(b.Credential.Kind)].(channel.Advertiser); ok {
		named, otherwise = ch.Advertise(b)
	} else if b.Rules != nil {
		named = b.Rules.Rules()
	}
	for i, rule := range named {
		named[i].Terms = ladder.Tighten(rule.Terms, b.Credential, false)
	}
	return named, ladder.Tighten(action.Terms{Rule: otherwise}, b.Credential, false).Rule
}

// Explain says which rule an action meets, and who would be asked.
func (g *Gateway) Explain(ctx context.Context, _ state.Caller, in wire.Trial) (wire.Explanation, error) {
	snap := g.View()
	if !snap.Unlocked() {
		return wire.Explanation{}, state.ErrLocked
	}
	in.Body = action.BodyOf([]byte(in.Content))
	r := channel.Request{Action: in.Action, Body: []byte(in.Content)}
	p := g.makePlan(snap, r)
	if p.incomplete() && p.Inspect != nil {
		if found, err := p.Inspect(ctx, strings.NewReader(in.Content)); err == nil {
			r.Findings, _ = json.Marshal(found) // A call's are stored in that way.
			p = g.makePlan(snap, r)
		}
	}
	line := action.Visible(p.Line)
	if p.invalid != nil {
		return wire.Explanation{Sentence: fmt.Sprintf("%s would be refused: %v.", line, p.invalid)}, nil //nolint:nilerr // The refusal is the answer.
	}
	if !p.bound() {
		return wire.Explanation{Sentence: line + " has no credential, so the gateway would refuse it and `yett run` would send it on untouched."}, nil
	}
	a := oncall.WhoFor(snap, p.Service, p.Terms, "")
	out := wire.Explanation{Credential: p.Credential.Name, Service: p.Service, Terms: &p.Terms, Does: action.Visible(p.Sentence), Similar: action.Visible(p.Similar.Words)}
	out.Deciders, _ = a.Split(state.TopLevel, snap.Now, 0)

	what := "is " + p.Terms.Name + " in " + p.Service
	if p.Terms.Name == "" && p.Service == service.Personal {
		what = "is in the service personal"
	} else if p.Terms.Name == "" {
		what = "is not named by " + p.Service
	}
	asked := a.InOrder()
	switch {
	case p.Terms.Rule == action.Prohibited:
		asked = "prohibited, so nobody is asked"
	case asked == "" && p.Terms.TwoPeople:
		asked = "per_call, but it would be denied"
	case asked == "":
		asked = string(p.Terms.Rule) + ", but nobody is on call, so it would be denied"
	case p.Terms.TwoPeople:
		asked = fmt.Sprintf("per_call, so two of %s would be asked each time, by %s, and never the requester", action.JoinList(a.Between(-1, 0), "and"), p.Terms.Confirm)
	case p.Terms.Rule == action.Session:
		asked = fmt.Sprintf("session, so %s would be asked once for the session, by %s", asked, p.Terms.Confirm)
	default:
		asked = fmt.Sprintf("per_call, so %s would be asked each time, by %s", asked, p.Terms.Confirm)
	}
	out.Sentence = fmt.Sprintf("%s uses %s and %s: its rule is %s.", line, p.Credential.Name, what, asked)
	if out.Does != "" && p.Terms.Rule == action.PerCall {
		out.Sentence += " The card asks: " + action.Capital(out.Does) + "?"
	}
	if out.Similar != "" {
		out.Sentence += " It also offers to allow " + out.Similar + "."
	}
	if p.Terms.Rule != action.Session && p.Terms.Impact != "" {
		out.Sentence += " " + action.Visible(p.Terms.Impact)
	}
	if a.Why != "" {
		out.Sentence += " " + action.Visible(a.Why) + "."
	}
	return out, nil
}
