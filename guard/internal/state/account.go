package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/yett/internal/action"
)

// Limits on one account.
const (
	maxLive    = 10
	maxTickets = 32
	maxGrants  = 32
)

// ErrFull refuses a new ticket while too many are live.
var ErrFull = errors.New("too many requests are waiting for a person")

// An Account holds one user's tickets and grants. They are one document, so that a
// revocation or a denial changes both at once.
type Account struct {
	Tickets []*Ticket `json:"tickets,omitempty"` // the oldest first
	Grants  []Grant   `json:"grants,omitempty"`
}

// A Grant lets one client use one scope for a user, until a stated time.
type Grant struct {
	Client string    `json:"client"`
	Scope  string    `json:"scope"`
	Until  time.Time `json:"until"`
}

// LoadAccount returns a user's account, without what has lapsed.
func LoadAccount(ctx context.Context, s Store, subject string) (*Account, error) {
	a, err := Load[Account](ctx, s, Key("account", subject))
	a.prune()
	return a, err
}

// UpdateAccount changes a user's account atomically. Change may run more than once.
func UpdateAccount(ctx context.Context, s Store, subject string, change func(*Account)) error {
	return Update(ctx, s, Key("account", subject), func(a *Account) time.Time {
		a.prune()
		change(a)
		var ends []time.Time
		for _, t := range a.Tickets {
			ends = append(ends, t.Until.Add(KeptFor))
		}
		for _, g := range a.Grants {
			ends = append(ends, g.Until)
		}
		return slices.MaxFunc(append(ends, time.Time{}), time.Time.Compare)
	})
}

func (a *Account) prune() {
	a.Tickets = slices.DeleteFunc(a.Tickets, func(t *Ticket) bool { return time.Since(t.Until) > KeptFor })
	a.Grants = slices.DeleteFunc(a.Grants, func(g Grant) bool { return !time.Now().Before(g.Until) })
}

// Ticket returns the ticket with this id, or nil.
func (a *Account) Ticket(id string) *Ticket {
	if i := slices.IndexFunc(a.Tickets, func(t *Ticket) bool { return t.ID == id }); i >= 0 {
		return a.Tickets[i]
	}
	return nil
}

// HasLiveTickets reports whether any ticket would answer for a repeat of its request.
func (a *Account) HasLiveTickets() bool { return slices.ContainsFunc(a.Tickets, (*Ticket).live) }

// Grant returns the grant of scope to client.
func (a *Account) Grant(client, scope string) (Grant, bool) {
	if i := slices.IndexFunc(a.Grants, func(g Grant) bool { return g.Client == client && g.Scope == scope }); i >= 0 {
		return a.Grants[i], true
	}
	return Grant{}, false
}

// Redeem reports whether the request that asked describes may go ahead, by an
// approval or a grant, and returns the ticket that answers for it, if any. A
// denial outranks a grant. A ticket that goes ahead is used up.
func (a *Account) Redeem(asked Ticket) (t *Ticket, ahead bool) {
	_, granted := a.Grant(asked.Client, asked.Scope)
	granted = granted && !asked.Review
	i := slices.IndexFunc(a.Tickets, func(t *Ticket) bool { return t.Digest == asked.Digest && t.live() })
	if i < 0 {
		return nil, granted
	}
	switch t = a.Tickets[i]; {
	case t.Result.Reason == action.Rejected, t.Waiting() && !granted:
		return t, false
	case t.ByGrant && !granted:
		t.cancel()
		return nil, false
	}
	t.ByGrant = t.ByGrant || t.Waiting()
	t.Set(action.Result{Status: action.Running, ActionStarted: true, Next: action.Wait})
	return t, true
}

// Open adds a ticket. It returns the id of an old one that made room for it, if any.
func (a *Account) Open(t *Ticket) (dropped string, err error) {
	over := slices.DeleteFunc(slices.Clone(a.Tickets), (*Ticket).live)
	if len(a.Tickets)-len(over) >= maxLive {
		return "", ErrFull
	}
	if len(a.Tickets) >= maxTickets {
		dropped = over[0].ID
		a.Tickets = slices.DeleteFunc(a.Tickets, func(old *Ticket) bool { return old == over[0] })
	}
	a.Tickets = append(a.Tickets, t)
	return dropped, nil
}

// AddGrant replaces any grant for the same client and scope, and approves the
// waiting requests that g covers. It does nothing if there is no room.
func (a *Account) AddGrant(g Grant) {
	a.Grants = slices.DeleteFunc(a.Grants, func(old Grant) bool { return old.Client == g.Client && old.Scope == g.Scope })
	if len(a.Grants) >= maxGrants {
		return
	}
	a.Grants = append(a.Grants, g)
	for _, t := range a.Tickets {
		if t.Waiting() && !t.Review && t.Client == g.Client && t.Scope == g.Scope {
			t.ByGrant = true
			t.Approve()
			t.Result.ExpiresAt, t.Until = g.Until, slices.MinFunc([]time.Time{t.Until, g.Until}, time.Time.Compare)
		}
	}
}

// EndGrants ends the grant of scope to client, or with no scope all of the
// client's, and the approvals that came of them. It returns the grants.
func (a *Account) EndGrants(client, scope string) (ended []Grant) {
	a.Grants = slices.DeleteFunc(a.Grants, func(g Grant) bool {
		meant := g.Client == client && (scope == "" || g.Scope == scope)
		if meant {
			ended = append(ended, g)
		}
		return meant
	})
	a.withdraw(func(t *Ticket) bool { return t.ByGrant && t.Client == client && (scope == "" || t.Scope == scope) })
	return ended
}

// Revoke is EndGrants, and also cancels every one-time approval that client has not used.
func (a *Account) Revoke(client, scope string) (ended []Grant) {
	a.withdraw(func(t *Ticket) bool { return !t.ByGrant && t.Client == client })
	return a.EndGrants(client, scope)
}

func (a *Account) withdraw(meant func(*Ticket) bool) {
	for _, t := range a.Tickets {
		switch {
		case !meant(t):
		case t.Usable():
			t.cancel()
		case t.Result.Status == action.Running:
			t.Revoked = true
		}
	}
}
