package gateway

import (
	"context"

	"example.com/yett/internal/activity"
	"example.com/yett/internal/approver"
	"example.com/yett/internal/audit"
	"example.com/yett/internal/wire"
)

// reader reads the log as c may see it.
func (g *Gateway) reader(c Caller) (activity.Reader, error) {
	w, key := g.view(), g.store.Key()
	if key == nil {
		return activity.Reader{}, errLocked
	}
	reader := activity.Reader{Log: g.store.Log(), Key: key}
	if !c.admin {
		theirs := map[string]bool{}
		for name := range services.All(w.State) {
			theirs[name] = w.concerned(c.Approver, name)
		}
		reader.Allow = func(e audit.Entry) bool {
			return theirs[e.Service] || e.Requester == c.Approver || e.Approver == c.Approver || e.Owner == c.Approver
		}
	}
	return reader, nil
}

// ReadLog gives a page of the log.
func (g *Gateway) ReadLog(ctx context.Context, c Caller, q wire.LogQuery) (wire.LogPage, error) {
	reader, err := g.reader(c)
	if err != nil {
		return wire.LogPage{}, err
	}
	return reader.Page(ctx, q)
}

// TellStory gathers all that the log says of one request.
func (g *Gateway) TellStory(ctx context.Context, c Caller, in wire.Named) (wire.Story, error) {
	reader, err := g.reader(c)
	if err != nil {
		return wire.Story{}, err
	}
	return reader.Story(ctx, in.Name)
}

// Receipt gives the proof that a passkey approved a request.
func (g *Gateway) Receipt(ctx context.Context, c Caller, in wire.Named) (approver.ReceiptFile, error) {
	reader, err := g.reader(c)
	if err != nil {
		return approver.ReceiptFile{}, err
	}
	return reader.Receipt(ctx, in.Name)
}

// Verify verifies the whole log.
func (g *Gateway) Verify(ctx context.Context, _ Caller, _ wire.None) (audit.Report, error) {
	return g.store.Log().Verify(ctx, nil)
}

// Checkpoint gives the latest signed head.
func (g *Gateway) Checkpoint(ctx context.Context, _ Caller, _ wire.None) (audit.Checkpoint, error) {
	return g.store.Log().Checkpoint(ctx)
}
