package oncall

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxException = 7 * 24 * time.Hour

func noteException(t *state.Txn, event audit.Event, e wire.Exception, emergency bool, detail string) {
	recordIntervention(t, audit.Entry{Event: event, Service: e.Service, Exception: e.ID, Name: e.Approver, ExpiresAt: e.Until, Detail: detail}, emergency, e.Approver)
}

// ListExceptions lists the exceptions that last, or await their review.
func (ro *Roster) ListExceptions(_ context.Context, c state.Caller, _ wire.None) ([]wire.ListedException, error) {
	snap, list := ro.View(), []wire.ListedException{}
	me, _ := snap.PersonOf(c)
	for _, e := range state.Exceptions.All(snap.State) {
		list = append(list, wire.ListedException{Exception: e, CanEnd: !e.Ended && hasPartIn(snap, me, e), CanReview: mayReview(snap, me, e) == nil})
	}
	slices.SortStableFunc(list, func(a, b wire.ListedException) int { return a.ReviewBy.Compare(b.ReviewBy) })
	return list, nil
}

func hasPartIn(snap state.Snapshot, p state.Person, e wire.Exception) bool {
	return p.MayDecide() && (p.Admin || hasRole(snap, p.Name, e.Service) || e.Approver == p.Name || e.OpenedBy == p.Name)
}

// mayReview says why p cannot review e now, if they cannot.
func mayReview(snap state.Snapshot, p state.Person, e wire.Exception) error {
	switch {
	case !answersFor(snap, p, e.Service):
		return wire.Errorf(wire.Forbidden, "an exception is reviewed by an admin, or by someone with a role in %s", e.Service)
	case e.Approver == p.Name, e.OpenedBy == p.Name && hasIndependentReviewer(snap, e):
		return wire.Errorf(wire.Forbidden, "nobody reviews their own exception: ask another admin, or someone with a role in %s", e.Service)
	case !e.Ended:
		return wire.Errorf(wire.Conflict, "that exception still lasts: end it first")
	}
	return nil
}

func answersFor(snap state.Snapshot, p state.Person, service string) bool {
	return p.Admin || hasRole(snap, p.Name, service)
}

// hasIndependentReviewer reports whether someone could review e who neither made nor held it.
// Without one its maker may, or a team of two could never clear it.
func hasIndependentReviewer(snap state.Snapshot, e wire.Exception) bool {
	for _, p := range state.People.All(snap.State) {
		if p.Name != e.Approver && p.Name != e.OpenedBy && snap.IsDecider(p.Name) && answersFor(snap, p, e.Service) {
			return true
		}
	}
	return false
}

// OpenException lets one more person decide for a service. It changes no rule.
func (ro *Roster) OpenException(_ context.Context, c state.Caller, in wire.NewException) (wire.Exception, error) {
	return state.ChangeTo(ro.Node, c, func(t *state.Txn) (wire.Exception, error) {
		e := in.Exception
		e.ID, e.OpenedBy, e.Ended, e.Reason = state.NewID("exc"), t.By.Name, false, action.Visible(strings.TrimSpace(e.Reason))
		switch {
		case e.Service == "" || e.Approver == "" || e.Reason == "" || e.Until.IsZero() || e.ReviewBy.IsZero():
			return e, wire.Errorf(wire.Invalid, "an exception needs a service, an approver, a reason, an end time and a review date")
		case len(e.Reason) > 1000:
			return e, wire.Errorf(wire.Invalid, "the reason is over the limit of 1,000 bytes")
		case e.ReviewBy.Before(t.Now):
			return e, wire.Errorf(wire.Invalid, "the review date is in the past")
		}
		p, err := t.FindApprover(e.Approver)
		if err != nil {
			return e, err
		}
		e.Approver = p.Name
		if e.Until, err = endWithin(t.Snapshot, e.Until, maxException, "an exception ends within 7 days"); err != nil {
			return e, err
		}
		emergency, err := mayIntervene(t, []string{e.Service}, in.Assertion)
		if err != nil {
			return e, err
		}
		state.Exceptions.Put(t.Tx, e.ID, e)
		noteException(t, "exception.opened", e, emergency, e.Approver+" may decide: "+e.Reason+" (review by "+e.ReviewBy.Format(time.DateOnly)+")")
		return e, nil
	})
}

// findException finds one that the transaction's approver has a say in.
func findException(t *state.Txn, id string) (wire.Exception, error) {
	e, ok := state.Exceptions.Get(t.State, id)
	if !ok {
		return e, wire.Errorf(wire.NotFound, "there is no exception %s: `yett exception list` shows them", action.Visible(action.Clip(id, 64)))
	}
	if !hasPartIn(t.Snapshot, t.By, e) {
		return e, wire.Errorf(wire.Forbidden, "you have no part in that exception")
	}
	return e, nil
}

// EndException ends an exception early, and what was granted under it.
func (ro *Roster) EndException(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, ro.Change(c, func(t *state.Txn) error {
		e, err := findException(t, in.Name)
		if err == nil && !e.Ended {
			endException(t, e, "ended early")
		}
		return err
	})
}

func endException(t *state.Txn, e wire.Exception, why string) {
	e.Ended = true
	state.Exceptions.Put(t.Tx, e.ID, e)
	noteException(t, "exception.ended", e, false, "the exception for "+e.Approver+" "+why)
}

// ReviewException takes an ended exception off the list.
func (ro *Roster) ReviewException(_ context.Context, c state.Caller, in wire.ExceptionReview) (wire.None, error) {
	return wire.None{}, ro.Change(c, func(t *state.Txn) error {
		e, err := findException(t, in.ID)
		if err != nil {
			return err
		}
		if err := mayReview(t.Snapshot, t.By, e); err != nil {
			return err
		}
		state.Exceptions.Delete(t.Tx, e.ID)
		noteException(t, "exception.reviewed", e, false, action.Clip(in.Note, 1000))
		return nil
	})
}

// ReconcileExceptions ends the exceptions whose time is up, or whose person is gone.
func ReconcileExceptions(t *state.Txn) {
	for _, e := range state.Exceptions.All(t.State) {
		switch {
		case e.Ended:
		case !t.Now.Before(e.Until):
			endException(t, e, "ran out")
		case !t.IsDecider(e.Approver):
			endException(t, e, "ended with their removal")
		}
	}
}
