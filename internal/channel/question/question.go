// Package question holds the channels that ask a person something: for a credential, to
// confirm a change to Yett, or to review a request to a guarded app. They share the
// cards and the log, but use no credential and reach no outside system.
package question

import (
	"errors"
	"net/url"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/service"
)

// timeout gives a person time to fetch a secret or read a change.
const timeout = 10 * time.Minute

// A planner is a function that plans.
type planner func(channel.Request) (channel.Plan, error)

// Plan calls f.
func (f planner) Plan(r channel.Request) (channel.Plan, error) { return f(r) }

// plan starts the plan of any question. It goes to an admin.
func plan(r channel.Request) (channel.Plan, error) {
	p := channel.Plan{
		Action: r.Action, Bound: channel.Bound{Service: service.Personal}, MayCarryMask: true,
		Terms: action.Terms{Rule: action.PerCall, Risk: action.Routine, Confirm: action.Click, Timeout: timeout},
	}
	if a := r.Action; len(a.Target)+len(a.Operation) > 16<<10 || len(a.Header) > 0 || a.Body.Streamed {
		return p, errors.New("a question takes no headers, a target of 16 KiB and a body of 1 MiB at most")
	}
	return p, nil
}

// hostOf is all of a URL that a notification may carry.
func hostOf(target string) string {
	if u, err := url.Parse(target); err == nil {
		return u.Host
	}
	return "an app"
}
