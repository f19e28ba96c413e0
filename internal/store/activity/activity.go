// Package activity answers questions from the audit log: pages of it, the story
// of one request, and its receipt. It needs the vault's key, but no gateway.
package activity

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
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
	Key   *vault.Key
	Allow func(audit.Entry) bool
}

// Page gives the entries that q selects.
func (r Reader) Page(ctx context.Context, q wire.LogQuery) (wire.LogPage, error) {
	query := store.Query{Backwards: q.Backwards, Filter: filterOf(q)}
	if q.From != 0 && q.Backwards {
		query.Range.Last = q.From
	} else if q.From != 0 {
		query.Range.First = q.From
	}
	page, limit := wire.LogPage{Entries: []audit.Entry{}}, min(cmp.Or(max(q.Limit, 0), maxPage), maxPage)
	err := r.Log.Read(ctx, r.Key, query, func(e audit.Entry) bool {
		if !selects(q, e) || r.Allow != nil && !r.Allow(e) {
			return true
		}
		if len(page.Entries) == limit {
			page.Next = e.Index
			return false
		}
		page.Entries = append(page.Entries, e)
		return true
	})
	return page, err
}

// ReadExport passes to each the entries that q selects from an archive or an
// export, oldest first. If the file does not verify, it fails at the end.
func ReadExport(file io.Reader, key *vault.Key, q wire.LogQuery, each func(audit.Entry)) error {
	report, err := audit.NewKeys(key).ReadExport(file, func(e audit.Entry) {
		if filterOf(q).Picks(e) && selects(q, e) {
			each(e)
		}
	})
	if err == nil && !report.OK() {
		return errors.New("it does not verify: " + report.Problem)
	}
	return err
}

// filterOf gives the part of q that the index covers.
func filterOf(q wire.LogQuery) audit.Filter {
	return audit.Filter{Request: q.Request, Session: q.Session, Service: q.Service, Since: q.Since, Until: q.Until, Outcomes: q.Outcomes}
}

// selects is the rest of q.
func selects(q wire.LogQuery, e audit.Entry) bool {
	if q.Outcomes && housekeeping(e.Event) {
		return false
	}
	search := strings.TrimSpace(q.Search)
	if search == "" {
		return true
	}
	text, _ := json.Marshal(e) // An entry that was read is plain data.
	quoted, _ := json.Marshal(search)
	return bytes.Contains(bytes.ToLower(text), bytes.ToLower(quoted[1:len(quoted)-1]))
}

// housekeeping events explain the gateway's own workings, and nobody's actions.
func housekeeping(e audit.Event) bool {
	return slices.Contains([]audit.Event{
		"vault.swept", "vault.locking", "vault.token_requested", "vault.token_request_ended",
		"session.joined", "session.left", "shift.feed_requested", "shift.feed_read", "sso.check_started", "sso.check_ended",
	}, e)
}

// LastBefore gives the last record before a time at which an archive can end, or 0.
func (r Reader) LastBefore(ctx context.Context, t time.Time) (last uint64, err error) {
	var first uint64
	err = r.Log.Read(ctx, r.Key, store.Query{}, func(e audit.Entry) bool {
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
		last, err = r.Log.ArchiveEnd(ctx, r.Key, last)
	}
	if last < first {
		return 0, err
	}
	return last, err
}
