package approval

import (
	"errors"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
)

var expiry = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func card(confirm action.Confirm, stops bool) State {
	return State{Phase: Pending, Confirm: confirm, Stops: stops, Expires: expiry}
}

func TestStep(t *testing.T) {
	click, finger := card(action.Click, true), card(action.Biometric, false)
	approved, started := State{Phase: Approved, Expires: expiry}, State{Phase: Running}
	for name, test := range map[string]struct {
		from   State
		event  Event
		status action.Status
		next   action.Next
		record audit.Event
		err    error
	}{
		"a passkey for a click":  {click, Event{Kind: Approve, Confirm: action.Passkey}, action.Running, action.Wait, audit.ApprovalGranted, nil},
		"a click for a finger":   {from: finger, event: Event{Kind: Approve, Confirm: action.Click}, err: ErrWeak},
		"a passkey for a finger": {from: finger, event: Event{Kind: Approve, Confirm: action.Passkey}, err: ErrWeak},
		"a finger for a passkey": {from: card(action.Passkey, false), event: Event{Kind: Approve, Confirm: action.Biometric}, err: ErrWeak},
		"no confirmation":        {from: click, event: Event{Kind: Approve}, err: ErrWeak},
		"approved too late":      {from: click, event: Event{Kind: Approve, Confirm: action.Click, At: expiry}, err: ErrExpired},
		"started too late":       {from: approved, event: Event{Kind: Start, At: expiry}, err: ErrExpired},
		"started unapproved":     {from: click, event: Event{Kind: Start}, err: ErrPhase},
		"started twice":          {from: started, event: Event{Kind: Start}, err: ErrPhase},
		"expired early":          {from: click, event: Event{Kind: Expire}, err: ErrPhase},
		"denied once running":    {from: started, event: Event{Kind: Refuse}, err: ErrPhase},
		"started":                {approved, Event{Kind: Start}, action.Running, action.Wait, audit.ActionStarted, nil},
		"expired":                {click, Event{Kind: Expire, At: expiry}, action.Expired, action.Resubmit, audit.RequestExpired, nil},
		"a missed scan":          {finger, Event{Kind: ScanMissed}, action.AwaitingHuman, action.Wait, audit.BiometricFailed, nil},
		"no sensor, click":       {click, Event{Kind: PathLost}, action.AwaitingHuman, action.Wait, "", nil},
		"no sensor, wait class":  {finger, Event{Kind: PathLost}, action.PathUnavailable, action.Wait, "", nil},
		"no sensor, stop class":  {card(action.Biometric, true), Event{Kind: PathLost}, action.PathUnavailable, action.Resubmit, audit.RequestCancelled, nil},
		"lockout, click":         {click, Event{Kind: Lockout}, action.AwaitingHuman, action.Wait, "", nil},
		"lockout, finger":        {finger, Event{Kind: Lockout}, action.PathUnavailable, action.Resubmit, audit.RequestCancelled, nil},
		"cancelled by its agent": {click, Event{Kind: Interrupt, Reason: action.ByAgent}, action.Cancelled, action.Stop, audit.RequestCancelled, nil},
		"locked before it ran":   {approved, Event{Kind: Interrupt, Reason: action.ByLock}, action.Cancelled, action.Resubmit, audit.RequestCancelled, nil},
		"locked as it ran":       {started, Event{Kind: Interrupt, Reason: action.ByLock}, action.OutcomeUnknown, action.Stop, audit.ActionUnknown, nil},
		"never sent":             {started, Event{Kind: Fail}, action.Failed, action.Resubmit, audit.ActionFailed, nil},
		"finished":               {started, Event{Kind: Finish}, action.Completed, "", audit.ActionFinished, nil},
	} {
		to, record, err := Step(test.from, test.event)
		got := to.Result("")
		if !errors.Is(err, test.err) || record != test.record || err == nil && (got.Status != test.status || got.Next != test.next) {
			t.Errorf("%s: got %s, %s, %q, %v", name, got.Status, got.Next, record, err)
		}
	}
}

// The states are few enough to visit them all.
func TestEveryPathGoesForwardsAndEndsOnce(t *testing.T) {
	rank := map[Phase]int{Pending: 0, Approved: 1, Running: 2, Ended: 3}
	seen := map[State]bool{}
	var visit func(State)
	visit = func(from State) {
		if seen[from] {
			return
		}
		seen[from] = true
		for kind := Approve; kind <= Fail; kind++ {
			for _, at := range []time.Time{{}, expiry} {
				to, record, err := Step(from, Event{Kind: kind, At: at, Confirm: from.Confirm})
				ends := to.Phase == Ended && from.Phase != Ended
				if rank[to.Phase] < rank[from.Phase] || record.Terminal() != ends || err != nil && to != from || from.Phase == Ended && err == nil ||
					to.Phase == Pending && (to.Confirm != from.Confirm || !to.Expires.Equal(from.Expires)) {
					t.Errorf("event %d takes %+v to %+v, with %q and %v", kind, from, to, record, err)
				}
				visit(to)
			}
		}
	}
	for _, confirm := range []action.Confirm{action.Click, action.Passkey, action.Biometric} {
		visit(card(confirm, false))
		visit(card(confirm, true))
	}
}
