package admin

import (
	"context"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// read puts a question to the log as c may see it. A lock or a rekey meanwhile
// wipes the key that it reads with, and so voids the answer.
func read[In, Out any](
	ctx context.Context, adm *Admin, c state.Caller, in In, ask func(activity.Reader, context.Context, In) (Out, error),
) (none Out, _ error) {
	snap := adm.View()
	reader := activity.Reader{Log: adm.Store.Log(), Size: snap.Size()}
	if !c.ReadsAll() {
		theirs := map[string]bool{}
		for name := range state.Services.All(snap.State) {
			if theirs[name] = oncall.Concerned(snap, c.Approver, name); theirs[name] {
				reader.Allowed = append(reader.Allowed, audit.Filter{Service: name})
			}
		}
		reader.Allowed = append(reader.Allowed, audit.Filter{Person: c.Approver})
		me := snap.PersonNamed(c.Approver)
		reader.Allow = func(e audit.Entry) bool { return theirs[e.Service] || isNamedIn(me, e) }
	}
	out, err := ask(reader, ctx, in)
	if !adm.View().Unlocked() {
		return none, state.ErrLocked
	} else if reader.Log.KeyIsGone() {
		return read(ctx, adm, c, in, ask)
	}
	return out, err
}

// isNamedIn reports whether e is about p, and not an earlier person of that name.
func isNamedIn(p state.Person, e audit.Entry) bool {
	if e.Index < p.FirstRecord || p.FirstRecord == 0 && e.Time.Before(p.Added) {
		return false
	}
	return e.Requester == p.Name || e.Approver == p.Name || e.Owner == p.Name
}

// ReadLog gives a page of the log.
func (adm *Admin) ReadLog(ctx context.Context, c state.Caller, q wire.LogQuery) (wire.LogPage, error) {
	return read(ctx, adm, c, q, activity.Reader.Page)
}

// ReadCSV gives a page of the log for a spreadsheet.
func (adm *Admin) ReadCSV(ctx context.Context, c state.Caller, q wire.LogQuery) (wire.CSVPage, error) {
	return read(ctx, adm, c, q, activity.Reader.CSV)
}

// LoggedSessions lists sessions, past ones too.
func (adm *Admin) LoggedSessions(ctx context.Context, c state.Caller, q wire.LogQuery) (wire.SessionPage, error) {
	return read(ctx, adm, c, q, activity.Reader.Sessions)
}

// ReportSession sums up what one session did.
func (adm *Admin) ReportSession(ctx context.Context, c state.Caller, in wire.Named) (wire.SessionReport, error) {
	return read(ctx, adm, c, in, activity.Reader.Session)
}

// ReadTrends counts calls and cards over time.
func (adm *Admin) ReadTrends(ctx context.Context, c state.Caller, q wire.TrendQuery) (wire.Trends, error) {
	return read(ctx, adm, c, q, activity.Reader.Trends)
}

// TellStory gathers all that the log says of one request.
func (adm *Admin) TellStory(ctx context.Context, c state.Caller, in wire.Named) (wire.Story, error) {
	return read(ctx, adm, c, in.Name, activity.Reader.Story)
}

// Receipt gives the proof that a passkey approved a request.
func (adm *Admin) Receipt(ctx context.Context, c state.Caller, q wire.ReceiptQuery) (approver.ReceiptFile, error) {
	return read(ctx, adm, c, q, activity.Reader.Receipt)
}

// Verify verifies the whole log.
func (adm *Admin) Verify(ctx context.Context, _ state.Caller, _ wire.None) (audit.Report, error) {
	return adm.Store.Log().Verify(ctx, nil)
}

// Checkpoint gives the latest signed head.
func (adm *Admin) Checkpoint(ctx context.Context, _ state.Caller, _ wire.None) (audit.Checkpoint, error) {
	return adm.Store.Log().Checkpoint(ctx)
}
