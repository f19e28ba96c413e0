package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/wire"
)

func shiftCommand(a *app) *cobra.Command {
	confirm := &cobra.Command{
		Use: "confirm", Short: "Show the outgoing owner that notifications reach you", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.confirmRoute(cmd.Context()) },
	}
	accept := a.byName("accept SERVICE", "Take a shift that you were offered; grants that you did not adopt end", wire.AcceptShift, "You now answer for %s.")
	decline := a.byName("decline SERVICE", "Turn down a shift that you were offered", wire.EndOffer, "The offer of %s has ended.")
	withdraw := a.byName("withdraw SERVICE", "Take back your offer of a shift", wire.EndOffer, "The offer of %s has ended.")
	show := showShiftsCommand(a)
	return withDefault(parent("shift", "See and hand over your shifts",
		show, handShiftCommand(a), confirm, adoptGrantCommand(a), accept, decline, withdraw), show)
}

func showShiftsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show [SERVICE]", Short: "Show who answers for your services, and what a handover would carry", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			shifts, err := call(cmd.Context(), a, wire.Shifts, wire.None{})
			if err != nil {
				return err
			}
			if len(args) == 1 {
				if shifts = slices.DeleteFunc(shifts, func(s wire.Shift) bool { return s.Service != args[0] }); len(shifts) == 0 {
					return fmt.Errorf("you have no part in a service named %s: `yett shift` shows yours", args[0])
				}
			}
			return a.print(shifts, func(w io.Writer) { sheets(w, "You answer for no service.", shifts, showShift) })
		},
	}
}

func showShift(s *termcard.Sheet, shift wire.Shift) {
	s.Text(shift.Service)
	showDuty(s, shift.Duty)
	if shift.Duty.Owner == nil {
		s.Row("Deciding", shift.Owner)
	}
	for _, next := range shift.Next {
		if next.Offered {
			next.Name += ", who has yet to accept"
		}
		s.Row("Incoming", next.Name)
		switch {
		case next.RouteProblem != "":
			s.Row("", "notifications are failing: "+next.RouteProblem)
		case next.RouteConfirmed.IsZero():
			s.Row("", "notifications are not confirmed: `yett shift confirm`")
		default:
			s.Row("", "notifications were confirmed at "+clock(next.RouteConfirmed))
		}
	}
	for _, session := range shift.Sessions {
		s.Row("Session", session.SessionID+": "+program(session.Process)+", started by "+session.Requester)
		for _, g := range session.Grants {
			showGrant(s, g, slices.Contains(shift.ShiftGrants, g.ID))
		}
		s.Rows("Running", session.Running)
	}
	for _, c := range shift.Cards {
		s.Row("Card", fmt.Sprintf("%s, %s left: %s", c.RequestID, termcard.Countdown(c.ExpiresAt, time.Now()), c.Action))
	}
}

func showGrant(s *termcard.Sheet, g wire.Grant, endsWithShift bool) {
	standing := "not adopted"
	if !endsWithShift {
		standing = "it ends with its incident or exception, and not with the shift"
	} else if len(g.Adopters) > 0 {
		standing = "adopted by " + listed(g.Adopters)
	}
	s.Row("Grant", fmt.Sprintf("%s, from %s until %s; %s", g.ID, g.Approver, clock(g.Until), standing))
	s.Row("", listed(slices.Concat(g.Credentials, g.ListingOnly))+" at "+listed(g.Targets))
}

func handShiftCommand(a *app) *cobra.Command {
	var until when
	cmd := &cobra.Command{
		Use: "hand SERVICE APPROVER", Short: "Offer your shift to someone, ahead of the calendar", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := call(cmd.Context(), a, wire.OfferShift, wire.Offer{Service: args[0], To: args[1], Until: until.Time}); err != nil {
				return err
			}
			return a.say(done, "Offered %[1]s to %[2]s. It stays yours until they run `yett shift accept %[1]s`.", args[0], args[1])
		},
	}
	cmd.Flags().Var(&until, "until", "end their turn at `TIME`, if the schedule has not moved on by then (default 12h; 7d at most)")
	return cmd
}

func adoptGrantCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "adopt (GRANT | SESSION)", Short: "Back a live grant, so that it outlasts the handover to you", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			session, grant, err := a.findGrant(ctx, args[0])
			if err != nil {
				return err
			}
			if grant.Confirm == action.Passkey {
				status, _ := call(ctx, a, wire.Status, wire.None{})
				return fmt.Errorf("that grant took a passkey, so adopting it takes one too: use the console, at %s", status.Console)
			}
			if !a.json || a.passphraseFile == "" {
				s := sheet(a.stderr)
				s.Text("Session " + session.SessionID + " · " + grant.Service)
				termcard.Process(s, session.Process)
				s.Row("Requester", session.Requester)
				showGrant(s, grant, true)
				fmt.Fprint(a.stderr, s)
			}
			if err := a.agree("Adopt this grant as your own decision?"); err != nil {
				return err
			}
			if _, err := call(ctx, a, wire.AdoptGrant, wire.Adoption{GrantID: grant.ID}); err != nil {
				return err
			}
			return a.say(done, "Adopted %s.", grant.ID)
		},
	}
}

// findGrant takes a grant's id, or that of a session with only one.
func (a *app) findGrant(ctx context.Context, id string) (session wire.Session, grant wire.Grant, err error) {
	shifts, err := call(ctx, a, wire.Shifts, wire.None{})
	if err != nil {
		return session, grant, err
	}
	var found []string
	for _, shift := range shifts {
		for _, s := range shift.Sessions {
			for _, g := range s.Grants {
				if g.ID == id || s.SessionID == id {
					session, grant, found = s, g, append(found, g.ID)
				}
			}
		}
	}
	switch len(found) {
	case 0:
		err = fmt.Errorf("none of your services has a live grant for %s: `yett shift` shows them", id)
	case 1:
	default:
		err = fmt.Errorf("that session has several grants, and each is a decision of its own: name one of %s", listed(found))
	}
	return session, grant, err
}
