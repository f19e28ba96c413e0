package wire

import (
	"encoding/json"
	"time"

	"example.com/yett/internal/oncall/notify"
)

// Routes of people and their machines.
var (
	SignIn       = Route[SignInProof, SignedIn]{"sign-in", Anyone}
	SignOut      = Route[None, None]{"sign-out", Auditors}
	Join         = Route[Joining, SignedIn]{"join", Anyone}
	NewChallenge = Route[ChallengeFor, Challenge]{"challenge", Anyone}

	ChangePassphrase   = Route[PassphraseChange, PassphraseSet]{"passphrase", Auditors}
	GeneratePassphrase = Route[None, string]{"passphrase/generate", Anyone}
	Recover            = Route[Recovery, PassphraseSet]{"recover", Anyone}

	ListApprovers  = Route[None, []Approver]{"approvers", Auditors}
	AddApprover    = Route[NewApprover, Invite]{"approvers/add", Admins}
	RemoveApprover = Route[Named, KeyChange]{"approvers/remove", Admins}
	EditApprover   = Route[ApproverEdit, EditedApprover]{"approvers/edit", Admins}
	AddPasskey     = Route[NewPasskey, Passkey]{"passkeys/add", Auditors}
	RemovePasskey  = Route[PasskeyRemoval, KeyChange]{"passkeys/remove", Auditors}
	// SetRoute sets the caller's own notification route; no URL removes it.
	SetRoute = Route[notify.Route, None]{"notifications/set", Auditors}
	// ConfirmRoute sends the caller a notification, and records that it went.
	ConfirmRoute = Route[None, None]{"notifications/confirm", Auditors}

	// Enrol is called until it answers that the device is enrolled.
	Enrol         = Route[Enrolling, Enrolment]{"enrol", Anyone}
	ConfirmDevice = Route[DeviceCode, Device]{"devices/confirm", Approvers}
	ListDevices   = Route[None, []Device]{"devices", Auditors}
	RevokeDevice  = Route[Named, None]{"devices/revoke", Approvers}
	RenameDevice  = Route[DeviceName, Device]{"devices/rename", Approvers}
	// LeaveDevice revokes the device whose key calls it.
	LeaveDevice = Route[None, None]{"devices/leave", Agents}
	AddRunner   = Route[NewRunner, RunnerToken]{"devices/token", Admins}
)

// A SignInProof is a passphrase or an assertion. With a passphrase, an empty
// Approver means the first admin.
type SignInProof struct {
	Approver   string     `json:"approver,omitempty"`
	Passphrase string     `json:"passphrase,omitempty"`
	Assertion  *Assertion `json:"assertion,omitempty"`
	// Brief asks for a token that lasts for one command, not a working day.
	Brief bool `json:"brief,omitempty"`
}

// SignedIn holds a token, which also ends with a lock, a new passphrase or its
// holder's removal.
type SignedIn struct {
	Token     string    `json:"token"`
	Approver  Approver  `json:"approver"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Joining redeems an invite and sets the new approver's passphrase.
type Joining struct {
	Invite     string `json:"invite"`
	Passphrase string `json:"passphrase"`
}

// A PassphraseChange is vouched for by the present passphrase, or by an
// assertion ForEnrolment.
type PassphraseChange struct {
	Passphrase string     `json:"passphrase"`
	Proof      FreshProof `json:"proof"`
}

// A Recovery sets a new passphrase for whoever holds the recovery key.
type Recovery struct {
	RecoveryKey string `json:"recovery_key"`
	Passphrase  string `json:"passphrase"`
	Brief       bool   `json:"brief,omitempty"`
}

// PassphraseSet says what a new passphrase changed.
type PassphraseSet struct {
	Approver string `json:"approver"`
	// Token signs in the person who has recovered.
	Token string `json:"token,omitempty"`
	// Slot opens with the new passphrase. OtherSlots are the person's passphrase
	// slots that were left as they were.
	Slot            string   `json:"slot,omitempty"`
	OtherSlots      []string `json:"other_slots,omitempty"`
	PasskeysRemoved int      `json:"passkeys_removed,omitempty"`
	KeyChange
}

// Purpose says what a passkey's challenge is good for.
type Purpose string

// The purposes. All but ForSignIn need a signed-in approver.
const (
	ForSignIn Purpose = "sign-in"
	// ForApproval has a request's id as its subject.
	ForApproval Purpose = "approve"
	// ForCreation makes a new passkey, and ForEnrolment lets an existing one
	// vouch for a change to the approver's passkeys.
	ForCreation  Purpose = "create"
	ForEnrolment Purpose = "enrol"
	ForSlot      Purpose = "slot"
	// ForAdoption has a grant's id as its subject.
	ForAdoption  Purpose = "adopt"
	ForEmergency Purpose = "emergency"
)

// ChallengeFor asks for a challenge.
type ChallengeFor struct {
	// Extent is that of an approval, which the challenge then covers.
	Extent
	Purpose Purpose `json:"purpose"`
	Subject string  `json:"subject,omitempty"`
	// Passphrase, if given, is checked first, so that a wrong one makes no passkey.
	Passphrase string `json:"passphrase,omitempty"`
}

// A Challenge is good once, for two minutes. Options is WebAuthn's JSON form of
// creation options (ForCreation) or request options.
type Challenge struct {
	Ticket  string          `json:"ticket"`
	Options json.RawMessage `json:"options"`
}

// An Assertion answers a Challenge with the JSON form of a PublicKeyCredential.
type Assertion struct {
	Ticket   string          `json:"ticket"`
	Response json.RawMessage `json:"response"`
}

// An Approver is a person who may be asked.
type Approver struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
	Admin bool   `json:"admin"`
	// Auditor reads everything, and decides nothing.
	Auditor bool `json:"auditor,omitempty"`
	// SSO is set for someone whose role follows their groups at the issuer, and
	// Suspended then says why they may do nothing for now.
	SSO       bool   `json:"sso,omitempty"`
	Suspended string `json:"suspended,omitempty"`
	// OnCall lists what they answer for, as in "owner of billing". Only ListApprovers sets it.
	OnCall []string `json:"on_call,omitempty"`
	// Keyholder lets someone who is no admin add vault slots of their own.
	Keyholder bool `json:"keyholder,omitempty"`
	// Recovered is when they last used a recovery key to set their passphrase.
	Recovered time.Time `json:"recovered,omitzero"`
	// Joined is false until the invite is redeemed.
	Joined   bool      `json:"joined"`
	Passkeys []Passkey `json:"passkeys"`
	// Route is the kind and host of the person's notification route.
	Route string `json:"route,omitempty"`
	// RouteProblem is why the latest notification failed, if it did.
	RouteProblem string `json:"route_problem,omitempty"`
}

// A Passkey is an enrolled key. Usable is false if it is for another host name.
type Passkey struct {
	ID      []byte    `json:"id"`
	Label   string    `json:"label"`
	Created time.Time `json:"created"`
	Usable  bool      `json:"usable"`
}

// NewApprover invites a person, or renews the invite of one who has not joined.
type NewApprover struct {
	Name      string `json:"name"`
	Email     string `json:"email,omitempty"`
	Admin     bool   `json:"admin,omitempty"`
	Auditor   bool   `json:"auditor,omitempty"`
	Keyholder bool   `json:"keyholder,omitempty"`
}

// An ApproverEdit changes the fields that it sets.
type ApproverEdit struct {
	Name      string  `json:"name"`
	Email     *string `json:"email,omitempty"`
	Admin     *bool   `json:"admin,omitempty"`
	Auditor   *bool   `json:"auditor,omitempty"`
	Keyholder *bool   `json:"keyholder,omitempty"`
}

// An EditedApprover may have lost their slots with their role.
type EditedApprover struct {
	Approver
	KeyChange
}

// An Invite is good once.
type Invite struct {
	Invite    string    `json:"invite"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A FreshProof is given anew, beyond being signed in. It is an assertion
// ForEnrolment if the approver has a usable passkey, else their passphrase.
type FreshProof struct {
	Passphrase string     `json:"passphrase,omitempty"`
	Assertion  *Assertion `json:"assertion,omitempty"`
}

// NewPasskey enrols the key that answered a ForCreation challenge.
type NewPasskey struct {
	Label   string     `json:"label"`
	Created Assertion  `json:"created"`
	Proof   FreshProof `json:"proof"`
}

// PasskeyRemoval removes one of the caller's passkeys, given a fresh proof. An
// admin needs none to remove the lost key of the named approver, themselves
// excepted.
type PasskeyRemoval struct {
	Approver string     `json:"approver,omitempty"`
	ID       []byte     `json:"id"`
	Proof    FreshProof `json:"proof"`
}

// Enrolling asks that a machine be enrolled under the key that it made.
type Enrolling struct {
	Key  string `json:"key"`
	Name string `json:"name"`
	// Token is an admin's token for CI runners. Without one a person confirms.
	Token string `json:"token,omitempty"`
}

// An Enrolment has a Device once it is done, and until then the Code that the
// machine's owner types into the console at URL.
type Enrolment struct {
	Device    *Device   `json:"device,omitempty"`
	Code      string    `json:"code,omitempty"`
	URL       string    `json:"url,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// DeviceCode is the code that `yett login` shows.
type DeviceCode struct {
	Code string `json:"code"`
}

// DeviceName is a new name for a device.
type DeviceName struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// A Device is an enrolled machine. It may ask, in its Requester's name.
type Device struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Requester string    `json:"requester"`
	Enrolled  time.Time `json:"enrolled"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// NewRunner asks for a token with which CI runners enrol as requester ci:Name.
type NewRunner struct {
	Name      string    `json:"name"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A RunnerToken is listed and revoked, with its runners, as the device ID.
type RunnerToken struct {
	ID        string    `json:"id"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}
