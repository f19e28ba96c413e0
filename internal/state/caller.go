package state

import (
	"cmp"
	"strings"
	"time"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// ErrSignedOut refuses a caller whose sign-in is missing or has ended.
var ErrSignedOut = wire.Errorf(wire.Unauthenticated, "this needs a signed-in approver")

// A Caller is who is calling the API. The API's server fills in what the
// connection shows; only Identify can make an approver or a device of one.
type Caller struct {
	// Source is what guesses are slowed by.
	Source string
	// Flooding is set for a source that is over its limit of failed calls.
	Flooding bool
	// Local callers are on the socket, where the kernel names their Process.
	Local   bool
	Process process.ID

	// Approver is set for a caller who has signed in.
	Approver   string
	ApproverID string
	Admin      bool
	Auditor    bool
	DeviceKey  string
	// SignInKey is the key of the caller's row in SignIns.
	SignInKey string
}

// PersonOf gives the approver who is calling, unless they have since been
// removed or signed out.
func (snap Snapshot) PersonOf(c Caller) (Person, bool) {
	if c.SignInKey != "" {
		return snap.SignedIn(c.SignInKey)
	}
	p, ok := People.Get(snap.State, c.Approver)
	return p, ok && p.ID == c.ApproverID && p.Active(snap.Now)
}

// CallerFor is the approver in whose name an approved change is made.
func (snap Snapshot) CallerFor(name string) Caller {
	p, _ := People.Get(snap.State, name)
	return Caller{Approver: name, ApproverID: p.ID, Admin: p.Admin}
}

// NoProofNote is the record's note on something done with no proof.
func (c Caller) NoProofNote() string {
	if c.Approver != "" {
		return ""
	}
	return "on the local socket, by " + c.Source
}

// PersonNamed gives the approver of that name, or for no name the first admin.
func (snap Snapshot) PersonNamed(name string) Person {
	if admins := snap.Catalog().Admins; len(admins) > 0 {
		name = cmp.Or(strings.TrimSpace(name), admins[0])
	}
	p, _ := People.Get(snap.State, strings.ToLower(name))
	return p
}

// SignIns is a table like those in rows.go.
var SignIns = store.NewTable[SignIn]("sign_in", store.Live)

// A SignIn is what a token stands for. It ends when its time is up, its unlock period
// ends, its person is removed or suspended, or the clock steps back.
type SignIn struct {
	Name       string    `json:"name"`
	ID         string    `json:"id"`
	Period     string    `json:"term"`
	Expires    time.Time `json:"expires"`
	ClockSteps int       `json:"clock_steps,omitempty"`
}

// SignedIn gives the person whose sign-in is stored under key, if it still stands.
func (snap Snapshot) SignedIn(key string) (Person, bool) {
	in, ok := SignIns.Get(snap.State, key)
	if !ok || !snap.Unlocked() {
		return Person{}, false
	}
	issuer, live := UnlockPeriods.Get(snap.State, in.Period)
	steps, _ := Counters.Get(snap.State, ClockSteps)
	p, _ := People.Get(snap.State, in.Name)
	return p, live && issuer.Epoch == snap.Epoch() && snap.Now.Before(in.Expires) && in.ClockSteps == steps && p.ID == in.ID && p.Active(snap.Now)
}
