package audit

import (
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
)

// A Filter picks the entries that meet all of its conditions. The store's index
// covers every one of them. The zero value picks all.
type Filter struct {
	Request, Session, Service, Credential string
	// Person is an entry's requester, owner or approver.
	Person string
	Event  Event
	// Agent is a name or its AgentStem, in either letter case. It and Risk also pick
	// every entry that LacksAgent, since only other records can tell.
	Agent string
	Risk  action.Risk
	// Outcome and Kind pick only terminal entries.
	Outcome Outcome
	Kind    Kind
	// Outcomes leaves out a request's entries but for its terminal one, and
	// NoRequests leaves out all of them.
	Outcomes, NoRequests bool
	// Since and Until are both included.
	Since, Until time.Time
}

func is[T ~string](want, got T) bool { return want == "" || want == got }

// Picks reports whether e meets f.
func (f *Filter) Picks(e *Entry) bool {
	return is(f.Request, e.RequestID) && is(f.Session, e.SessionID) && is(f.Service, e.Service) &&
		is(f.Credential, e.Credential) && is(f.Event, e.Event) && is(f.Outcome, e.Outcome()) && is(f.Kind, e.Kind()) &&
		(is(f.Person, e.Requester) || is(f.Person, e.Owner) || is(f.Person, e.Approver)) &&
		(e.LacksAgent() || f.HasAgentAndRisk(e)) &&
		(e.RequestID == "" || !f.NoRequests && (!f.Outcomes || e.Event.Terminal())) &&
		(f.Since.IsZero() || !e.Time.Before(f.Since)) && (f.Until.IsZero() || !e.Time.After(f.Until))
}

// HasAgentAndRisk reports whether e names the agent and the risk that f asks for.
func (f *Filter) HasAgentAndRisk(e *Entry) bool {
	return (f.Agent == "" || strings.EqualFold(f.Agent, e.Agent) || strings.EqualFold(f.Agent, AgentStem(e.Agent))) && is(f.Risk, e.Risk)
}

// AgentStem is the first word of an agent's name, such as codex for codex.js.
func AgentStem(name string) string {
	if i := strings.IndexAny(name, ".- "); i > 0 {
		return name[:i]
	}
	return name
}

// LacksAgent reports whether e is of a session and does not name its agent, as in
// format 1. There, only session.started does, and only request.created has the risk.
func (e *Entry) LacksAgent() bool { return e.SessionID != "" && e.Agent == "" }

// An Outcome is the way in which a request ended.
type Outcome string

// A call that ran to its end Succeeded, unless it got an HTTP status from 400 up or
// an exit code other than 0.
const (
	Succeeded Outcome = "ok"
	Errored   Outcome = "error"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Succeeded, Errored, "unknown", "failed", "denied", "expired", "cancelled"}

// Outcome is empty unless e is terminal.
func (e *Entry) Outcome() Outcome {
	switch {
	case !e.Event.Terminal():
		return ""
	case e.Event == ActionUnknown:
		return "unknown"
	case e.Event != ActionFinished:
		_, name, _ := strings.Cut(string(e.Event), ".")
		return Outcome(name)
	case e.StatusCode >= 400 || e.ExitCode != nil && *e.ExitCode != 0:
		return Errored
	default:
		return Succeeded
	}
}

// A Kind is what a request came to.
type Kind string

// Whatever may have run, and is not known to only read, is a Change. A Refusal is
// any request that did not run.
const (
	Read    Kind = "read"
	Change  Kind = "change"
	Refusal Kind = "refusal"
)

// Kind is empty unless e is terminal.
func (e *Entry) Kind() Kind {
	switch {
	case !e.Event.Terminal():
		return ""
	case e.Event != ActionFinished && e.Event != ActionUnknown:
		return Refusal
	case e.Reads || e.LacksAgent() && readsByMethod(e.Action):
		return Read
	default:
		return Change
	}
}

// readsByMethod judges an action of format 1 by its line, which is all that is known.
func readsByMethod(line string) bool {
	method, target, _ := strings.Cut(line, " ")
	return slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, method) ||
		method == "POST" && strings.HasSuffix(target, "/git-upload-pack") && !strings.ContainsAny(target, "?#")
}
