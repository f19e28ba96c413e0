package state

import (
	"time"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
)

// A Person is an approver, from their invitation on.
type Person struct {
	approver.Approver
	Added time.Time `json:"added"`
	// FirstRecord is the index of their invitation's record. Version 1 kept none.
	FirstRecord uint64    `json:"first_record,omitempty"`
	Keyholder   bool      `json:"keyholder,omitempty"`
	Auditor     bool      `json:"auditor,omitempty"`
	SSO         SSOLink   `json:"sso,omitzero"`
	Recovered   time.Time `json:"recovered,omitzero"`
	// Account is the system user whose local agents ask in this person's name.
	Account string `json:"account,omitempty"`
	// Invite is the hash of an invite that has not been redeemed.
	Invite         string    `json:"invite,omitempty"`
	InviteExpires  time.Time `json:"invite_expires,omitzero"`
	Route          *Route    `json:"route,omitempty"`
	RouteConfirmed time.Time `json:"route_confirmed,omitzero"`
	// RouteProblem is why the latest notification failed, if it did.
	RouteProblem string `json:"route_problem,omitempty"`
}

// Joined reports whether p has redeemed their invite.
func (p Person) Joined() bool { return p.Invite == "" }

// MayAddSlots reports whether p may hold a way to open the vault.
func (p Person) MayAddSlots() bool { return p.Admin || p.Keyholder }

// SSOTrust is how long the issuer's word on a person holds. It leaves a minute
// for their grants to be ended within the fifteen that are promised.
const SSOTrust = 14 * time.Minute

// An SSOLink ties a person to their account at the issuer. The zero value is
// that of someone who joined by invite.
type SSOLink struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
	// RefreshToken is how the issuer is asked about them.
	RefreshToken secret.Sealed[credential.Secret] `json:"refresh_token,omitzero"`
	// AuthTime is their last login by the issuer's clock, and SignedIn by Yett's.
	AuthTime time.Time `json:"auth_time"`
	SignedIn time.Time `json:"signed_in"`
	// Confirmed is when the issuer last vouched for them, and Problem is why it
	// could not be asked since.
	Confirmed time.Time `json:"confirmed"`
	Problem   string    `json:"problem,omitempty"`
	// Suspended says why they may do nothing for now. Refused is set if that is
	// the issuer's word, and not its silence.
	Suspended string `json:"suspended,omitempty"`
	Refused   bool   `json:"refused,omitempty"`
}

// Active reports whether p's sign-ins and devices may be used.
func (p Person) Active(now time.Time) bool {
	return p.SSO.Subject == "" || p.SSO.Suspended == "" && now.Sub(p.SSO.Confirmed).Abs() < SSOTrust
}

// MayDecide reports whether p can hold a role, and so be asked.
func (p Person) MayDecide() bool { return p.Joined() && !p.Auditor && p.SSO.Suspended == "" }

// IsDecider reports whether there is a person of that name who may decide.
func (snap Snapshot) IsDecider(name string) bool {
	p, ok := People.Get(snap.State, name)
	return ok && p.MayDecide()
}

// ReadsAll reports whether c may see every service's cards and records.
func (c Caller) ReadsAll() bool { return c.Admin || c.Auditor }
