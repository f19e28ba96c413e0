// Package ladder decides what becomes of an action. It is pure: the gateway
// gathers the facts, and records and carries out the verdict.
package ladder

import (
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// Facts are all that a verdict depends on. The zero Facts refuse.
type Facts struct {
	VaultOpen bool
	// NoWayToUnlock: every slot is biometric, and the sensor is locked out.
	NoWayToUnlock bool
	SessionLive   bool
	Bound         bool
	Terms         action.Terms
	HasPurpose    bool
	// Approved: a person approved this very action. Granted: a person granted
	// this session this service, with this credential.
	Approved, Granted bool
	// GrantedSimilar: a person granted this session calls like this one.
	GrantedSimilar bool
	HasOwner       bool
}

// Step is what the gateway does next.
type Step int

// The steps.
const (
	Refuse Step = iota
	AskForCall
	AskForSession
	Run
)

// A Verdict is a Step and, for a refusal, what the agent is told.
type Verdict struct {
	Step     Step
	Status   action.Status
	Reason   action.Reason
	Next     action.Next
	Recovery string
}

// Decide climbs the ladder. Its last step, the durable record, is the gateway's.
func Decide(f Facts) Verdict {
	switch {
	case !f.VaultOpen && f.NoWayToUnlock:
		return deny(action.VaultAuthUnavailable, action.Resubmit,
			"The vault is locked, nothing has started, and the fingerprint sensor that opens it is locked out. Ask the user to restore the sensor and unlock the vault, then make a new request.")
	case !f.VaultOpen:
		return Verdict{Status: action.AwaitingUnlock, Next: action.Resubmit,
			Recovery: "The vault is locked. Nothing ran and nothing is queued. Ask the user to run `yett unlock`, then make a new request."}
	case !f.SessionLive:
		return deny(action.SessionRevoked, action.Stop, "A person denied or revoked this session, and it stays so. Tell the user; do not try another way.")
	case !f.Bound:
		return deny(action.NoCredential, action.Stop, "No credential is bound to this target. A person adds one with `yett credential add`; over MCP, access_list shows what is bound and credential_request asks for one.")
	case f.Terms.Rule != action.Session && f.Terms.Rule != action.PerCall:
		return deny(action.IsProhibited, action.Stop, strings.TrimSpace("This action is prohibited for agents, and nobody can approve it. "+f.Terms.Impact)+" Tell the user; do not try another way.")
	case f.Terms.NeedsPurpose && !f.HasPurpose:
		return deny(action.InvalidRequest, action.Resubmit, "This service needs a purpose: say in at least three words what the action is for (the purpose argument, --purpose, or a Yett-Purpose header).")
	case f.Terms.Rule == action.PerCall && f.Approved, f.Terms.Rule == action.Session && f.Granted,
		f.Terms.Rule == action.PerCall && f.Terms.Risk == action.Bounded && !f.Terms.TwoPeople && f.GrantedSimilar:
		return Verdict{Step: Run}
	case !f.HasOwner && f.Terms.TwoPeople:
		return deny(action.NoOwner, action.Stop, "This action needs two people with a role in its service, other than the requester, and fewer are on call. Tell the user: an admin can fix the service's roles.")
	case !f.HasOwner:
		return deny(action.NoOwner, action.Stop, "Nobody is on call for this service, so nobody can approve. Tell the user: an admin can fix the service's roles or open an exception.")
	case f.Terms.Rule == action.PerCall:
		return Verdict{Step: AskForCall}
	default:
		return Verdict{Step: AskForSession}
	}
}

func deny(reason action.Reason, next action.Next, recovery string) Verdict {
	return Verdict{Status: action.Denied, Reason: reason, Next: next, Recovery: recovery}
}

// Tighten adds what a credential demands to a service's terms. It never
// loosens them. A preliminary step, which moves nothing, is all that a per-call
// credential leaves to a session grant.
func Tighten(t action.Terms, c credential.Credential, preliminary bool) action.Terms {
	if c.PerCall && t.Rule == action.Session && !preliminary {
		t.Rule = action.PerCall
		if t.Risk == action.Routine {
			t.Risk = action.HighImpact
		}
	}
	if c.Confirm != action.Click {
		t.Confirm = c.Confirm
	}
	return t
}

// OffersSimilar reports whether a call card on these terms may also offer a grant for
// similar calls. Nothing irreversible runs on a grant.
func OffersSimilar(t action.Terms, c credential.Credential) bool {
	return !t.TwoPeople && t.Rule == action.PerCall && t.Risk == action.Bounded && !c.PerCall
}
