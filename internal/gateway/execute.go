package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// An ending is how an action went.
type ending struct {
	event    approval.Event
	entry    audit.Entry
	response *action.Response
	recovery string
	// cutArchive says that one of the secrets counted was withheld, and not masked.
	cutArchive bool
	// tail is the last of the body. It waits for the record, so that an agent
	// cannot have a whole response that the log knows nothing of.
	tail []byte
}

// maxStartDelay is how long an agent may hold up an action that has started.
const maxStartDelay = 30 * time.Second

// execute performs a request whose action.started is durable, and records its end.
func (g *Gateway) execute(ctx context.Context, c *call, carded bool) action.Result {
	end := &ending{event: approval.Event{Kind: approval.Finish}}
	if carded || c.plan.TellStart {
		g.tellOfStart(c)
	}
	if err := g.perform(ctx, c, end); err != nil {
		end.broke(ctx, err)
	}
	c.running.Store(nil)
	st, _, _ := approval.Step(c.row.State, end.event)

	if c.row.Grant != "" && st.End.Status == action.Completed {
		g.Store.UpdateSoon(
			func(tx *store.Tx) error { conclude(g.Begin(tx), c, end); return nil },
			func(err error) { _ = g.concluded(c, end, err) }, // The agent has its answer.
		)
	} else if err := g.Update(func(t *state.Txn) error { conclude(t, c, end); return nil }); g.concluded(c, end, err) != nil {
		st.End, end.tail, end.response = approval.End{Status: action.OutcomeUnknown, Next: action.Stop}, nil, nil
		end.recovery = "The action was started, but its end could not be recorded yet. Check the target before trying again."
	}
	if len(end.tail) > 0 {
		_ = c.stream.Write(wire.DataFrame, end.tail) // The result that follows meets the same error.
	}
	result := g.result(c.ask.ID, st, end.recovery)
	result.Recovery = end.withMaskNotice(result.Recovery)
	result.Response = end.response
	return result
}

// tellOfStart waits for the agent to take the news. One that is slow to is cut
// off, or it could keep an approval for a time of its own choosing.
func (g *Gateway) tellOfStart(c *call) {
	before := g.Now()
	if c.stream.Progress(c.row.State.Result(c.ask.ID)); g.Now().Sub(before) > maxStartDelay {
		c.cancel(interruption(action.BySystem))
	}
}

// broke turns a channel's error into a truthful ending.
func (e *ending) broke(ctx context.Context, err error) {
	e.entry.Detail, e.tail = action.Clip(err.Error(), 1000), nil
	if ctx.Err() != nil {
		e.event.Reason = interruptedBy(ctx)
	}
	if channel.NotSent(err) {
		e.event.Kind, e.recovery = approval.Fail, cmp.Or(e.recovery, "It did not reach the target: "+e.entry.Detail+".")
		return
	}
	e.event.Kind = approval.Interrupt
	if e.cutArchive = errors.Is(err, mask.ErrSecretInArchive); e.cutArchive {
		e.recovery = "The action ran, but " + e.entry.Detail + ". Fetch its files one by one, uncompressed."
	} else if ctx.Err() == nil {
		e.recovery = cmp.Or(e.recovery, "The action may have run, but its answer was lost: "+e.entry.Detail+". Check the target before trying again.")
	}
}

// conclude writes c's terminal event, unless the request already has one.
func conclude(t *state.Txn, c *call, end *ending) {
	r, open := rowOf(t.Snapshot, c)
	if !open {
		return
	}
	event := end.event
	if r.State.Phase != approval.Running {
		event.Kind = approval.Refuse
	}
	_, _ = t.Step(r, event, end.entry)
}

// concluded forgets c if its end is on the record, and otherwise keeps it to retry.
func (g *Gateway) concluded(c *call, end *ending, err error) error {
	if err != nil {
		g.recordLater(c, &ending{event: end.event, entry: end.entry})
	} else {
		g.forget(c)
	}
	return err
}

// recordLater leaves c's ending for reconcile. One that was refused before any
// commit was tried can have no row, and is simply dropped.
func (g *Gateway) recordLater(c *call, end *ending) {
	if c.row.Period == "" {
		g.forget(c)
		return
	}
	c.unrecorded.Store(end)
}
