package profile

import (
	"net/url"
	"slices"

	"example.com/yett/internal/action"
)

// A Class says how dangerous a call is.
type Class string

// The classes.
const (
	// Routine calls run on a session's grant.
	Routine Class = "routine"
	// Bounded calls get a card, which also offers similar calls.
	Bounded Class = "bounded"
	// HighImpact calls get a card every time.
	HighImpact Class = "high_impact"
	// Prohibited calls are refused.
	Prohibited Class = "prohibited"
)

// classes runs from the loosest to the strictest.
var classes = []Class{Routine, Bounded, HighImpact, Prohibited}

// Stricter reports whether c asks for more than other.
func (c Class) Stricter(other Class) bool {
	return slices.Index(classes, c) > slices.Index(classes, other)
}

// Terms are those on which a's calls run where nothing else is configured.
func (a *Action) Terms() action.Terms {
	t := action.Terms{Name: a.Name, Rule: action.PerCall, Risk: action.HighImpact, Confirm: action.Click, Impact: a.Impact}
	switch a.Class {
	case Routine:
		t.Rule, t.Risk = action.Session, action.Routine
	case Bounded:
		t.Risk = action.Bounded
	case Prohibited:
		t.Rule = action.Prohibited
	}
	return t
}

// Writes reports whether a's calls may change something.
func (a *Action) Writes() bool { return a.Class != Routine && !a.Reads }

// The actions of the calls that no profile names.
var (
	unnamedRead   = &Action{Class: Routine}
	unnamedChange = &Action{Class: Bounded, Impact: "Yett does not know what this call does."}
	unnamedDanger = &Action{Class: HighImpact, Impact: "Yett does not know what this call does, and it may not be possible to undo it."}
)

// unreadableCall hides from Yett which operation it is, and that may be a prohibited one.
var unreadableCall = &Action{Class: HighImpact, Opaque: true, Impact: "Yett cannot read this request, so it does not know what it does."}

// A Call is an HTTP action, as the gateway has read it.
type Call struct {
	Action action.Action
	URL    *url.URL
	// Git is set if the action speaks git's protocol.
	Git *action.Git
	// Body is the body, if it is all at hand.
	Body []byte
	// AWSService and AWSRegion are those for which the call will be signed. AWS
	// refuses a signature for another service, so it cannot be misstated.
	AWSService, AWSRegion string
	// Facts may be nil.
	Facts Facts
}

// whole reports whether all of the body is at hand.
func (c *Call) whole() bool {
	return !c.Action.Body.Streamed && int64(len(c.Body)) >= c.Action.Body.Size
}

// A Verdict is what a Site makes of a call.
type Verdict struct {
	// Action is the strictest of Actions, which are all that a server might take the
	// call for. One with no name stands for a call that no profile names.
	Action  *Action
	Actions []*Action
	// Sentence says what the call does. It may be empty. It quotes names from the
	// request, so pass it through action.Visible before showing it.
	Sentence string
	// Scope is set only for a Bounded call, and not for every one.
	Scope Scope
	// Invalid says why the call cannot be made under any rule, if that is so.
	Invalid string
	// Kube is set for a call on a resource of Kubernetes.
	Kube *KubeRequest
	// NeedsBody is set if the verdict depends on the body.
	NeedsBody bool
	// Lesson is set if the answer may teach a fact.
	Lesson *Lesson
	// Lookup is a read whose answer would teach a fact that the verdict lacked.
	Lookup *action.Action
}

// A Scope is the reach of a grant for similar calls. Calls on one credential are
// similar if they have the same Key. Words describes them, after "Allow".
type Scope struct{ Key, Words string }

// add takes in one thing that the call may be. Among equals the first speaks for the
// call, and a scope survives only if all that are Bounded share it.
func (v *Verdict) add(a *Action, sentence string, scope Scope) {
	if !slices.Contains(v.Actions, a) {
		v.Actions = append(v.Actions, a)
	}
	switch {
	case v.Action == nil || a.Class.Stricter(v.Action.Class):
		v.Action, v.Sentence, v.Scope = a, sentence, scope
	case a.Class == v.Action.Class && scope.Key != v.Scope.Key:
		v.Scope = Scope{}
	}
}

// VerdictOf is the verdict of a channel that classes an action itself. Similar counts
// only if a is Bounded.
func VerdictOf(a *Action, similar Scope) Verdict {
	return Verdict{Action: a, Actions: []*Action{a}, Scope: similar}
}
