package guard

// A Requirement is what a request had to show. Where it had to show several
// things, it is the first that it lacked, or else the last.
type Requirement string

// The requirements.
const (
	NeedNothing       Requirement = "none"
	NeedCredential    Requirement = "credential"
	NeedSubject       Requirement = "subject"
	NeedScope         Requirement = "scope"
	NeedReauth        Requirement = "reauth"
	NeedExplicitScope Requirement = "explicit_scope"
	NeedConfirmation  Requirement = "user_confirmation"
	NeedReview        Requirement = "review"
)

// facts is all that a decision rests on.
type facts struct {
	rule       *rule
	credential *Credential
	ownsTarget bool // its subject may act on the resource
	recent     bool // its user authenticated lately
	granted    bool // its user gave its client a standing grant of the rule's scope
	actor      Actor
}

// decide says what the request needs, and whether it has it.
func decide(f facts) (need Requirement, met bool) {
	switch {
	case f.rule.open():
		return NeedNothing, true
	case f.credential == nil:
		return NeedCredential, false
	case !f.ownsTarget:
		return NeedSubject, false
	}
	scoped, high := f.credential.holds(f.rule.Scope), f.rule.Tier == High
	switch {
	case f.rule.Review && (!scoped || f.rule.Scope == ""):
		return NeedReview, false
	case high && f.granted:
		return NeedConfirmation, true
	case high && !scoped && f.delegated():
		return NeedConfirmation, false // only a person makes good a scope
	case !scoped:
		return NeedScope, false
	case !high:
		return NeedNothing, true
	}
	return stepUp(f)
}

// stepUp chooses the check for a request that is already authorised.
func stepUp(f facts) (need Requirement, met bool) {
	switch {
	case f.actor.Class != AgentClass, f.actor.Basis == Inferred && (f.recent || f.rule.Consequential):
		return NeedReauth, f.recent
	case f.delegated() && f.rule.dedicated:
		return NeedExplicitScope, true
	}
	return NeedConfirmation, false
}

func (f facts) delegated() bool {
	return f.actor.Class == AgentClass && f.actor.Basis == Verified && f.credential.Type == OAuthToken
}
