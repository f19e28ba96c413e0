package action

import "time"

// Rule says how much approval an action needs.
type Rule string

// The rules, from the loosest to the strictest.
const (
	Session    Rule = "session"
	PerCall    Rule = "per_call"
	Prohibited Rule = "prohibited"
)

// Risk follows the target, never the verb.
type Risk string

// The risks, from the lowest to the highest.
const (
	Routine    Risk = "routine"
	Bounded    Risk = "bounded"
	HighImpact Risk = "high_impact"
)

// Confirm is the proof that a person gives with an approval.
type Confirm string

// The confirmations. Passkey and Biometric do not stand in for each other.
const (
	Click     Confirm = "click"
	Passkey   Confirm = "passkey"
	Biometric Confirm = "biometric"
)

// Accepts reports whether given satisfies a card that asks for c.
func (c Confirm) Accepts(given Confirm) bool {
	return given.Valid() && (c == Click || c == given)
}

// Valid reports whether c is one of the three confirmations.
func (c Confirm) Valid() bool { return c == Click || c == Passkey || c == Biometric }

// Terms are the conditions on which an action may run.
type Terms struct {
	// Name is the service's name for the action, if it has one.
	Name     string  `json:"name,omitempty"`
	Rule     Rule    `json:"rule"`
	Risk     Risk    `json:"risk"`
	Confirm  Confirm `json:"confirm"`
	Impact   string  `json:"impact,omitempty"`
	Rollback string  `json:"rollback,omitempty"`
	// TwoPeople asks for the approvals of two people, neither of them the requester.
	TwoPeople bool `json:"two_people,omitempty"`
	// Reads says that the action is known to change nothing. Only the record uses it.
	Reads bool `json:"reads,omitempty"`
	// Timeout is how long the card lasts; zero leaves it to the gateway.
	Timeout time.Duration `json:"timeout,omitempty"`
	// NeedsPurpose refuses the action unless the agent says what it is for.
	NeedsPurpose bool `json:"needs_purpose,omitempty"`
}
