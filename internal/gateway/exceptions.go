package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxException = 7 * 24 * time.Hour

func (t *txn) noteException(event audit.Event, e wire.Exception, emergency bool, detail string) {
	t.intervened(audit.Entry{Event: event, Service: e.Service, Exception: e.ID, Name: e.Approver, ExpiresAt: e.Until, Detail: detail}, emergency, e.Approver)
}

// ListExceptions lists the exceptions that last, or await their review.
func (g *Gateway) ListExceptions(context.Context, Caller, wire.None) ([]wire.Exception, error) {
	list := []wire.Exception{}
	for _, e := range exceptions.All(g.store.View()) {
		list = append(list, e)
	}
	slices.SortStableFunc(list, func(a, b wire.Exception) int { return a.ReviewBy.Compare(b.ReviewBy) })
	return list, nil
}

// OpenException lets one more person decide for a service. It changes no rule.
func (g *Gateway) OpenException(_ context.Context, c Caller, in wire.NewException) (wire.Exception, error) {
	return changeTo(g, c, func(t *txn) (wire.Exception, error) {
		e := in.Exception
		e.ID, e.OpenedBy, e.Ended, e.Reason = newID("exc"), t.by.Name, false, action.Visible(strings.TrimSpace(e.Reason))
		switch {
		case e.Service == "" || e.Approver == "" || e.Reason == "" || e.Until.IsZero() || e.ReviewBy.IsZero():
			return e, wire.Errorf(wire.Invalid, "an exception needs a service, an approver, a reason, an end time and a review date")
		case len(e.Reason) > 1000:
			return e, wire.Errorf(wire.Invalid, "the reason is over the limit of 1,000 bytes")
		case e.ReviewBy.Before(t.now):
			return e, wire.Errorf(wire.Invalid, "the review date is in the past")
		}
		p, err := t.approver(e.Approver)
		if err != nil {
			return e, err
		}
		e.Approver = p.Name
		if e.Until, err = t.endWithin(e.Until, maxException, "an exception ends within 7 days"); err != nil {
			return e, err
		}
		emergency, err := t.mayIntervene([]string{e.Service}, in.Assertion)
		if err != nil {
			return e, err
		}
		exceptions.Put(t.tx, e.ID, e)
		t.noteException("exception.opened", e, emergency, e.Approver+" may decide: "+e.Reason+" (review by "+e.ReviewBy.Format(time.DateOnly)+")")
		return e, nil
	})
}

// exception finds one that the transaction's approver has a say in.
func (t *txn) exception(id string) (wire.Exception, error) {
	e, ok := exceptions.Get(t.State, id)
	if !ok {
		return e, wire.Errorf(wire.NotFound, "there is no exception %s: `yett exception list` shows them", action.Visible(clip(id, 64)))
	}
	if !t.by.Admin && !t.hasRole(t.by.Name, e.Service) && e.Approver != t.by.Name && e.OpenedBy != t.by.Name {
		return e, wire.Errorf(wire.Forbidden, "you have no part in that exception")
	}
	return e, nil
}

// EndException ends an exception early, and what was granted under it.
func (g *Gateway) EndException(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		e, err := t.exception(in.Name)
		if err == nil && !e.Ended {
			t.endException(e, "ended early")
		}
		return err
	})
}

func (t *txn) endException(e wire.Exception, why string) {
	e.Ended = true
	exceptions.Put(t.tx, e.ID, e)
	t.noteException("exception.ended", e, false, "the exception for "+e.Approver+" "+why)
}

// ReviewException takes an ended exception off the list.
func (g *Gateway) ReviewException(_ context.Context, c Caller, in wire.ExceptionReview) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		e, err := t.exception(in.ID)
		switch {
		case err != nil:
			return err
		case !t.by.Admin && !t.hasRole(t.by.Name, e.Service):
			return wire.Errorf(wire.Forbidden, "an exception is reviewed by an admin, or by someone with a role in %s", e.Service)
		case !e.Ended:
			return wire.Errorf(wire.Conflict, "that exception still lasts: end it first")
		}
		exceptions.Delete(t.tx, e.ID)
		t.noteException("exception.reviewed", e, false, clip(in.Note, 1000))
		return nil
	})
}

func (t *txn) reconcileExceptions() {
	for _, e := range exceptions.All(t.State) {
		switch {
		case e.Ended:
		case !t.now.Before(e.Until):
			t.endException(e, "ran out")
		case !people.Has(t.State, e.Approver):
			t.endException(e, "ended with their removal")
		}
	}
}
