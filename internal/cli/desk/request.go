package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// A request is one call by the pretended agent, to a path of its own.
type request struct {
	id, path string
	// result is set once over is closed.
	result action.Result
	over   chan struct{}
	// want and shun are events that its records must and must not have.
	want, shun []audit.Event
}

// ask makes a request, and returns once it has a card or an answer.
func (d *Desk) ask(ctx context.Context, confirm action.Confirm, body string) *request {
	r := &request{id: action.NewRequestID(), over: make(chan struct{})}
	r.path = "/" + string(confirm) + "/" + r.id
	d.requests = append(d.requests, r)
	heard := make(chan struct{})
	hear := sync.OnceFunc(func() { close(heard) })
	go func() {
		defer hear()
		defer close(r.over)
		r.result = d.agent.Do(ctx, client.Call{
			Ask:     wire.Ask{ID: r.id, Action: action.Action{Channel: action.HTTP, Operation: "POST", Target: d.target + r.path}, Purpose: "yett doctor --desk"},
			Content: []byte(body), Progress: func(action.Result) { hear() },
		})
	}()
	<-heard
	return r
}

// ends waits for the request's result, which must have the given status.
func (r *request) ends(status action.Status) error {
	if <-r.over; r.result.Status != status {
		return fmt.Errorf("the agent should have been told %s, and was told %s. %s", status, r.result.Status, r.result.Recovery)
	}
	return nil
}

func (d *Desk) card(ctx context.Context, r *request) (wire.Card, error) {
	cards, err := client.Do(ctx, d.Gateway, wire.Pending, wire.None{})
	if i := slices.IndexFunc(cards, func(c wire.Card) bool { return c.RequestID == r.id }); i >= 0 {
		return cards[i], nil
	}
	return wire.Card{}, errors.Join(errors.New("the request has no open card"), err)
}

// click has the person approve r without the sensor.
func (d *Desk) click(ctx context.Context, r *request) error {
	card, err := d.card(ctx, r)
	if err != nil {
		return err
	}
	if err := d.Person.Await(ctx, "Card "+r.id+" takes a click. Enter approves it."); err != nil {
		return err
	}
	if _, err := client.Do(ctx, d.Gateway, wire.Approve, wire.Approval{RequestID: r.id, Digest: card.Digest}); err != nil {
		return err
	}
	return r.ends(action.Completed)
}

// scan scans for r until something other than a miss comes of it.
func (d *Desk) scan(ctx context.Context, r *request, instruction string) (wire.Scanned, error) {
	card, err := d.card(ctx, r)
	if err != nil {
		return wire.Scanned{}, err
	}
	for d.Person.Tell(instruction); ; {
		scanned, err := client.Do(ctx, d.Gateway, wire.Scan, wire.Approval{RequestID: r.id, Digest: card.Digest})
		if err != nil || !scanned.Missed {
			return scanned, err
		}
		d.Person.Tell(scanned.Message)
	}
}

func (d *Desk) sensor(ctx context.Context) (wire.Sensor, error) {
	health, err := client.Do(ctx, d.Gateway, wire.Doctor, wire.None{})
	return health.Sensor, err
}

// arrange asks the person to act until the sensor is, or is not, usable.
func (d *Desk) arrange(ctx context.Context, ready bool, instruction string) error {
	for asked := false; ; asked = true {
		sensor, err := d.sensor(ctx)
		switch {
		case err != nil || sensor.Ready == ready:
			return err
		case ready:
			d.Person.Tell(sensor.Advice)
		case asked:
			d.Person.Tell("The system still says that the sensor can be used.")
		}
		if err := d.Person.Await(ctx, instruction); err != nil {
			return err
		}
	}
}

// checkLog holds r's records against what its agent and its target saw.
func (d *Desk) checkLog(ctx context.Context, r *request) error {
	page, err := client.Do(ctx, d.Gateway, wire.ReadLog, wire.LogQuery{Request: r.id})
	if err != nil {
		return err
	}
	count, terminal, runs := map[audit.Event]int{}, 0, 0
	for _, e := range page.Entries {
		if count[e.Event]++; e.Event.Terminal() {
			terminal++
		}
	}
	if r.result.Status == action.Completed {
		runs = 1
	}
	switch {
	case count[audit.RequestCreated] != 1 || terminal != 1:
		return fmt.Errorf("%s has %d creation and %d terminal records, and should have one of each", r.id, count[audit.RequestCreated], terminal)
	case count[audit.ApprovalGranted] != runs || count[audit.ActionStarted] != runs || d.arrivals(r.path) != runs:
		return fmt.Errorf("%s should have run %d times, but has %d approvals and %d starts in the log, and reached its target %d times",
			r.id, runs, count[audit.ApprovalGranted], count[audit.ActionStarted], d.arrivals(r.path))
	}
	if i := slices.IndexFunc(r.want, func(e audit.Event) bool { return count[e] == 0 }); i >= 0 {
		return fmt.Errorf("the log has no %s for %s", r.want[i], r.id)
	}
	if i := slices.IndexFunc(r.shun, func(e audit.Event) bool { return count[e] > 0 }); i >= 0 {
		return fmt.Errorf("the log should have no %s for %s", r.shun[i], r.id)
	}
	return nil
}
