package gateway

import (
	"fmt"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/state"
)

// announce tells deciders that r's card is theirs to decide. The desktop hears of it
// only if it is new to all of them.
func announce(t *state.Txn, r state.Request, a oncall.Authority, deciders []string) {
	title := "Approval needed: " + r.Service
	whom := action.OrList(deciders)
	if r.Terms.TwoPeople {
		whom = "two of " + action.JoinList(a.Between(-1, state.TopLevel), "and")
	}
	// A route may be a channel that a whole team reads, so the text says who is meant.
	text := fmt.Sprintf("An agent of %s asks for %s. It is for %s to decide, by %s.",
		action.Visible(r.Requester), gist(r), whom, r.State.Expires.Format("15:04:05 UTC"))
	t.Send(deciders, notify.Message{Event: "approval.pending", Title: title, Text: text, Link: t.Node.CardURL(r.ID), Urgent: true})
	if a.Incident.Reference != "" && !slices.Contains(deciders, a.Owner) {
		t.Tell([]string{a.Owner}, "incident.card", "Incident "+a.Incident.Reference+": "+action.OrList(deciders)+" is being asked", text, t.Node.CardURL(r.ID))
	}
	if slices.Equal(deciders, r.Card.Notified) {
		here := fmt.Sprintf("An agent of %s asks for %s. Decide by %s, at %s or with `yett watch`.",
			action.Visible(r.Requester), gist(r), r.State.Expires.Local().Format(time.TimeOnly), t.Node.Config.URL)
		t.AfterCommit(func() { t.Node.Notifier.Desktop(t.Node.Notifier.Cards, title, here) })
	}
}

// gist says what a card is about, in words that are safe to send out.
func gist(r state.Request) string {
	if r.Card.Offer != nil {
		return "a session"
	}
	return action.Visible(action.Clip(r.Card.Described.Gist, 300))
}

// notNotified names those who may decide c at a level, and have not heard of it.
func notNotified(c *state.Card, a oncall.Authority, level int) []string {
	return slices.DeleteFunc(a.Between(-1, level), func(name string) bool { return slices.Contains(c.Notified, name) })
}
