package gateway

import (
	"context"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// read puts a question to the log as c may see it. A lock meanwhile wipes the
// key that it reads with, and so voids the answer.
func read[In, Out any](
	ctx context.Context, g *Gateway, c Caller, in In, ask func(activity.Reader, context.Context, In) (Out, error),
) (none Out, _ error) {
	w, key := g.view(), g.store.Key()
	if key == nil {
		return none, errLocked
	}
	reader := activity.Reader{Log: g.store.Log(), Key: key}
	if !c.admin {
		theirs := map[string]bool{}
		for name := range services.All(w.State) {
			theirs[name] = w.concerned(c.Approver, name)
		}
		me := w.named(c.Approver)
		reader.Allow = func(e audit.Entry) bool { return theirs[e.Service] || me.isNamedIn(e) }
	}
	out, err := ask(reader, ctx, in)
	if !g.view().open() || g.store.Key() != key {
		return none, errLocked
	}
	return out, err
}

// isNamedIn reports whether e is about p, and not an earlier person of that name.
func (p person) isNamedIn(e audit.Entry) bool {
	if e.Index < p.FirstRecord || p.FirstRecord == 0 && e.Time.Before(p.Added) {
		return false
	}
	return e.Requester == p.Name || e.Approver == p.Name || e.Owner == p.Name
}

// ReadLog gives a page of the log.
func (g *Gateway) ReadLog(ctx context.Context, c Caller, q wire.LogQuery) (wire.LogPage, error) {
	return read(ctx, g, c, q, activity.Reader.Page)
}

// TellStory gathers all that the log says of one request.
func (g *Gateway) TellStory(ctx context.Context, c Caller, in wire.Named) (wire.Story, error) {
	return read(ctx, g, c, in.Name, activity.Reader.Story)
}

// Receipt gives the proof that a passkey approved a request.
func (g *Gateway) Receipt(ctx context.Context, c Caller, in wire.Named) (approver.ReceiptFile, error) {
	return read(ctx, g, c, in.Name, activity.Reader.Receipt)
}

// Verify verifies the whole log.
func (g *Gateway) Verify(ctx context.Context, _ Caller, _ wire.None) (audit.Report, error) {
	return g.store.Log().Verify(ctx, nil)
}

// Checkpoint gives the latest signed head.
func (g *Gateway) Checkpoint(ctx context.Context, _ Caller, _ wire.None) (audit.Checkpoint, error) {
	return g.store.Log().Checkpoint(ctx)
}
