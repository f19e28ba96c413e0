package wire

import (
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/service"
)

// Routes of services, and of who answers for them.
var (
	ListServices  = Route[None, []Service]{"services", Auditors}
	PlanServices  = Route[service.File, Plan]{"services/plan", Locals}
	ApplyServices = Route[Application, Plan]{"services/apply", Admins}
	// RemoveService refuses while the service still owns a credential.
	RemoveService = Route[Named, None]{"services/remove", Admins}
	OnCall        = Route[OnCallQuery, Duty]{"services/oncall", Agents}
	Explain       = Route[Trial, Explanation]{"services/explain", Agents}

	// Shifts gives the services that the caller owns, backs or is next on.
	Shifts = Route[None, []Shift]{"shifts", Auditors}
	// OfferShift names an incoming owner ahead of the calendar; AcceptShift,
	// with the service's name, makes them the owner.
	OfferShift  = Route[Offer, None]{"shifts/offer", Approvers}
	AcceptShift = Route[Named, None]{"shifts/accept", Approvers}
	// EndOffer, with the service's name, withdraws or declines its offer.
	EndOffer   = Route[Named, None]{"shifts/end-offer", Approvers}
	AdoptGrant = Route[Adoption, None]{"shifts/adopt", Approvers}

	ListIncidents    = Route[None, []ListedIncident]{"incidents", Auditors}
	OpenIncident     = Route[NewIncident, Incident]{"incidents/open", Approvers}
	DelegateIncident = Route[Delegation, Incident]{"incidents/delegate", Approvers}
	CloseIncident    = Route[Named, None]{"incidents/close", Approvers}

	ListExceptions  = Route[None, []ListedException]{"exceptions", Auditors}
	OpenException   = Route[NewException, Exception]{"exceptions/open", Approvers}
	EndException    = Route[Named, None]{"exceptions/end", Approvers}
	ReviewException = Route[ExceptionReview, None]{"exceptions/review", Approvers}
)

// A Service is an applied service and who answers for it now.
type Service struct {
	Name        string         `json:"name"`
	Team        string         `json:"team,omitempty"`
	Credentials []string       `json:"credentials"`
	Rules       []service.Rule `json:"rules"`
	// Profile rules on what Rules do not name, if it is set.
	Profile string `json:"profile,omitempty"`
	Duty    Duty   `json:"duty"`
	// CanIntervene says whether the caller may open an incident or an exception for it.
	CanIntervene bool `json:"can_intervene"`
}

// A Plan says what a file would change, or what stands in its way.
type Plan struct {
	Problems []service.Problem `json:"problems"`
	Changes  []service.Change  `json:"changes"`
	// Warnings name calendar entries that match no approver.
	Warnings []string `json:"warnings"`
}

// An Application applies File, provided that Changes are still what it changes.
type Application struct {
	File    service.File     `json:"file"`
	Changes []service.Change `json:"changes"`
}

// An OnCallQuery names a service or a role. A zero At means now.
type OnCallQuery struct {
	Name string    `json:"name"`
	At   time.Time `json:"at,omitzero"`
}

// Duty says who holds each of a service's roles; null for nobody.
type Duty struct {
	Owner      *string    `json:"owner"`
	Backup     *string    `json:"backup"`
	Escalation *string    `json:"escalation"`
	Until      *time.Time `json:"until"`
	// Why says why there is no owner.
	Why string `json:"why,omitempty"`
}

// An Explanation says what would happen to an action, without asking for it.
type Explanation struct {
	Sentence   string        `json:"sentence"`
	Credential string        `json:"credential,omitempty"`
	Service    string        `json:"service,omitempty"`
	Terms      *action.Terms `json:"terms,omitempty"`
	Deciders   []Decider     `json:"deciders,omitempty"`
	// Does is the card's sentence, and Similar the grant that it also offers.
	Does    string `json:"does,omitempty"`
	Similar string `json:"similar,omitempty"`
}

// A Trial is an action to explain, with its body.
type Trial struct {
	action.Action
	Content string `json:"content,omitempty"`
}

// A Shift is what the outgoing and incoming owners of a service need to see.
type Shift struct {
	Service string `json:"service"`
	Duty    Duty   `json:"duty"`
	// Owner answers for the service now: the backup, if there is no active owner.
	Owner string `json:"owner"`
	// Next has whoever was offered the shift, and then the schedule's next owner.
	// Incoming and Offered are of the first of them.
	Next     []IncomingOwner `json:"next,omitempty"`
	Incoming string          `json:"incoming,omitempty"`
	Offered  bool            `json:"offered"`
	// Sessions show this service's grants and running actions alone.
	Sessions []Session `json:"sessions"`
	// ShiftGrants are the ids of the grants that end at a handover unless they are
	// adopted, and CanAdopt those of them that the caller can adopt.
	ShiftGrants []string `json:"shift_grants,omitempty"`
	CanAdopt    []string `json:"can_adopt,omitempty"`
	Cards       []Card   `json:"cards"`
}

// An IncomingOwner is someone who may be next to answer for a service.
type IncomingOwner struct {
	Name string `json:"name"`
	// Offered is set if they were offered the shift, and may accept it.
	Offered bool `json:"offered"`
	// RouteConfirmed is when they last tested their notifications. It is zero while
	// those fail, and RouteProblem then says why.
	RouteConfirmed time.Time `json:"route_confirmed,omitzero"`
	RouteProblem   string    `json:"route_problem,omitempty"`
}

// An Offer hands a shift to another approver until the schedule next changes
// hands, or until Until (12 hours from now if zero, 7 days at most).
type Offer struct {
	Service string    `json:"service"`
	To      string    `json:"to"`
	Until   time.Time `json:"until,omitzero"`
}

// An Adoption carries one grant over the coming handover. A grant that took a
// passkey takes one again, ForAdoption.
type Adoption struct {
	GrantID   string     `json:"grant_id"`
	Assertion *Assertion `json:"assertion,omitempty"`
}

// EveryAction has an incident cover named and unnamed actions alike.
const EveryAction = "*"

// An Incident puts some actions of some services under one commander.
type Incident struct {
	Reference string    `json:"reference"`
	Services  []string  `json:"services"`
	Actions   []string  `json:"actions"`
	Commander string    `json:"commander"`
	Delegate  string    `json:"delegate,omitempty"`
	OpenedBy  string    `json:"opened_by"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A ListedIncident says what the caller may do with an incident.
type ListedIncident struct {
	Incident
	CanClose bool `json:"can_close"`
}

// NewIncident defaults to the caller as commander, and to one hour. An admin
// with no role in a service adds an assertion ForEmergency.
type NewIncident struct {
	Incident
	Assertion *Assertion `json:"assertion,omitempty"`
}

// A Delegation names the commander's delegate; an empty To withdraws them.
type Delegation struct {
	Reference string `json:"reference"`
	To        string `json:"to"`
}

// An Exception lets one more approver decide for one service, for a time. It
// is listed until it has ended and been reviewed.
type Exception struct {
	ID       string    `json:"id"`
	Service  string    `json:"service"`
	Approver string    `json:"approver"`
	Reason   string    `json:"reason"`
	Until    time.Time `json:"until"`
	// ReviewBy keeps the offset with which it was given, and its date is read in that.
	ReviewBy time.Time `json:"review_by"`
	OpenedBy string    `json:"opened_by"`
	Ended    bool      `json:"ended"`
}

// A ListedException says what the caller may do with an exception now.
type ListedException struct {
	Exception
	CanEnd    bool `json:"can_end"`
	CanReview bool `json:"can_review"`
}

// NewException needs an assertion on the same terms as NewIncident.
type NewException struct {
	Exception
	Assertion *Assertion `json:"assertion,omitempty"`
}

// An ExceptionReview closes an exception that has ended.
type ExceptionReview struct {
	ID   string `json:"id"`
	Note string `json:"note"`
}
