// Package activity answers questions from the audit log: pages of it, what a
// session did, trends, the story of one request, and its receipt. It needs a
// Log that opens records, but no gateway.
package activity

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxPage = 1000

// A Reader reads one log. If Allow is set, it sees only the entries allowed.
type Reader struct {
	Log   *store.Log
	Allow func(audit.Entry) bool
	// Allowed has filters that between them pick all that Allow does.
	Allowed []audit.Filter
	// Size is the log's, if known, before anything is read. Answers repeat it.
	Size uint64
}

// read passes on the entries that q picks and r allows, each naming its agent.
func (r Reader) read(ctx context.Context, q store.Query, each func(audit.Entry) bool) error {
	old := newFormat1(q.Risk != "", func(f audit.Filter) audit.Entry { return r.first(ctx, store.Query{Filter: f}) })
	aboutSessions := q.Session != "" || q.Event == sessionStarted
	return r.Log.Read(ctx, q, func(e audit.Entry) bool {
		// A session's start and end belong to no service. They come with any of its other records.
		if r.Allow != nil && !r.Allow(e) && (!aboutSessions || !startsOrEndsSession(e.Event) || !r.seesSession(ctx, e.SessionID)) {
			return true
		}
		old.complete(&e)
		return !q.HasAgentAndRisk(&e) || each(e)
	})
}

// seesSession reports whether r allows any entry of a session.
func (r Reader) seesSession(ctx context.Context, id string) bool {
	return slices.ContainsFunc(r.Allowed, func(f audit.Filter) bool {
		f.Session = id
		last := r.first(ctx, store.Query{Filter: f, Backwards: true})
		return last.SessionID == id && r.Allow(last)
	})
}

// first gives the first entry that q picks, allowed or not, or the zero Entry.
func (r Reader) first(ctx context.Context, q store.Query) (found audit.Entry) {
	_ = r.Log.Read(ctx, q, func(e audit.Entry) bool { // It only adds to an answer.
		found = e
		return false
	})
	return found
}

// Page gives the entries that q selects.
func (r Reader) Page(ctx context.Context, q wire.LogQuery) (wire.LogPage, error) {
	page, limit := wire.LogPage{Entries: []audit.Entry{}, Size: r.Size}, min(cmp.Or(max(q.Limit, 0), maxPage), maxPage)
	want, err := selectionOf(q)
	if err != nil {
		return page, err
	}
	query := store.Query{Filter: want.Filter, Backwards: q.Backwards, Range: audit.Range{First: q.After + 1}}
	if q.Backwards {
		query.Range.Last = q.From
	} else {
		query.Range.First = max(query.Range.First, q.From)
	}
	var run *audit.Shown // of the last entry, if routine reads can fold into it
	err = r.read(ctx, query, func(e audit.Entry) bool {
		if !want.selects(&e) {
			return true
		}
		folds := q.Fold && isRoutineRead(&e)
		if folds && run != nil {
			run.Folded++
			return true
		}
		if len(page.Entries) == limit {
			page.Next = e.Index
			return false
		}
		if q.Shown || q.Fold {
			e.Shown = new(show(&e))
		}
		if run = nil; folds {
			run = e.Shown
		}
		page.Entries = append(page.Entries, e)
		return true
	})
	return page, err
}

// ReadExport passes to each the entries that q selects from an archive or an
// export, oldest first. If the file does not verify, it fails at the end.
func ReadExport(file io.Reader, key *vault.Key, q wire.LogQuery, each func(audit.Entry)) error {
	want, err := selectionOf(q)
	if err != nil {
		return err
	}
	old := newFormat1(true, func(audit.Filter) audit.Entry { return audit.Entry{} })
	report, err := audit.NewKeys(key).ReadExport(file, func(e audit.Entry) {
		if old.complete(&e); want.Picks(&e) && want.HasAgentAndRisk(&e) && want.selects(&e) {
			each(e)
		}
	})
	if err == nil && !report.OK() {
		return errors.New("it does not verify: " + report.Problem)
	}
	return err
}

// LastBefore gives the last record before a time at which an archive can end, or 0.
func (r Reader) LastBefore(ctx context.Context, t time.Time) (last uint64, err error) {
	var first uint64
	err = r.Log.Read(ctx, store.Query{}, func(e audit.Entry) bool {
		first = cmp.Or(first, e.Index)
		// Anyone can put any time into a record that was written unsigned.
		if !e.Unsigned && !e.Time.IsZero() {
			if !e.Time.Before(t) {
				return false
			}
			last = e.Index
		}
		return true
	})
	if err == nil && last != 0 {
		last, err = r.Log.ArchiveEnd(ctx, last)
	}
	if last < first {
		return 0, err
	}
	return last, err
}
