package inbox

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// Deny refuses a card. Denying a session card bars the session. It always works.
func (box *Inbox) Deny(_ context.Context, c state.Caller, in wire.Named) (wire.Withdrawn, error) {
	return box.gateway.Withdraw(c, func(snap state.Snapshot) (gateway.Withdrawal, error) {
		r, err := snap.OpenCard(in.Name)
		if err != nil {
			return gateway.Withdrawal{}, err
		}
		if r.Card.Offer == nil {
			return gateway.Withdrawal{Card: r.Card.Group}, nil
		}
		return gateway.Withdrawal{Card: r.Card.Group, Session: r.Session, State: state.SessionDenied}, nil
	})
}

// Revoke bars a session, or ends one of its grants.
func (box *Inbox) Revoke(_ context.Context, c state.Caller, in wire.Named) (wire.Withdrawn, error) {
	return box.gateway.Withdraw(c, func(snap state.Snapshot) (gateway.Withdrawal, error) {
		if _, i := snap.FindGrant(in.Name); i >= 0 {
			return gateway.Withdrawal{Grant: in.Name}, nil
		}
		if _, ok := state.Sessions.Get(snap.State, in.Name); !ok {
			return gateway.Withdrawal{}, wire.Errorf(wire.NotFound, "there is no session or grant %s: `yett sessions` lists them", action.Visible(in.Name))
		}
		return gateway.Withdrawal{Session: in.Name, State: state.SessionRevoked}, nil
	})
}
