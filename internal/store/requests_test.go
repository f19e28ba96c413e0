package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/store/storetest"
)

// requests holds each open request's action.
var requests = store.NewRequestTable("requests", func(created, _ *audit.Entry) string { return created.Action })

func requestEntry(event audit.Event, session, id string) audit.Entry {
	e := audit.Entry{
		Event: event, RequestID: id, SessionID: session, Service: "personal", Requester: "sam", Owner: "sam", Executor: "laptop/ABCDEF",
		Credential: "api", Action: "GET https://api.example.com/v1/customers/" + id[max(0, len(id)-6):],
	}
	if session != "ses_01" { // That one is as in format 1.
		e.Agent, e.Risk = "agent-"+session, action.Bounded
	}
	return e
}

func begin(id string) func(*store.Tx) error  { return beginIn("ses_0123456789abcdef", id) }
func finish(id string) func(*store.Tx) error { return finishIn("ses_0123456789abcdef", id) }

// beginIn starts a request as a grant would.
func beginIn(session, id string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		created, started := requestEntry(audit.RequestCreated, session, id), requestEntry(audit.ActionStarted, session, id)
		created.Exact = &action.Action{
			Channel: "http", Operation: "GET", Target: strings.TrimPrefix(created.Action, "GET "), Header: http.Header{"User-Agent": {"Go-http-client/1.1"}},
		}
		created.Digest, started.Action, started.Approver = created.Exact.Digest(session, "api", 0), "", "kim"
		tx.Record(created)
		tx.Record(started)
		return nil
	}
}

func finishIn(session, id string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		e := requestEntry(audit.ActionFinished, session, id)
		e.Status, e.StatusCode = action.Completed, 200
		tx.Record(e)
		requests.Delete(tx, id)
		return nil
	}
}

func (f *fixture) running() string {
	f.update(nothing)
	return strings.Join(slices.Sorted(maps.Keys(maps.Collect(requests.All(f.View())))), " ")
}

// number gives the one number that a query selects.
func (f *fixture) number(sql string) (n int64) {
	db, err := database.Open(f.t.Context(), f.loc.Home, f.loc.DatabaseURL, database.Read)
	must(f.t, err)
	defer db.Close()
	must(f.t, db.Query(f.t.Context(), database.Statement{SQL: sql}, func(v database.Values) bool { n = v[0].(int64); return false }))
	return n
}

const storedRequests = `SELECT count(*) FROM yett_rows WHERE tbl = 'requests'`

func TestARunningRequestHasNoRowAndOutlastsARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := start(t, loc, store.Options{})
		nodes := []*fixture{f}
		if loc.DatabaseURL != "" {
			nodes = append(nodes, f.peer(store.Options{}))
			must(t, nodes[1].unlock())
		}
		want := func(running string, stored int64) {
			t.Helper()
			for _, node := range nodes {
				equal(t, "running", node.running(), running)
			}
			f.reopen()
			must(t, f.unlock())
			equal(t, "running after a restart", f.running(), running)
			equal(t, "stored rows", f.number(storedRequests), stored)
		}
		rows := f.number(`SELECT count(*) FROM yett_records`)
		f.update(begin("a"), begin("b"), finish("a"), increment)
		equal(t, "rows of four commits", f.number(`SELECT count(*) FROM yett_records`), rows+4)
		want("b", 0)
		wantErr(t, f.Update(func(tx *store.Tx) error { _, _ = begin("undone")(tx), finish("b")(tx); return errRefused }), errRefused)
		f.update(begin("undone"), finish("undone"))
		want("b", 0)
		f.fill(audit.SegmentSize)
		f.update(begin("c"))
		want("b c", 1)
		nodes[len(nodes)-1].update(finish("b"), finish("c"))
		want("", 0)
		equal(t, "unreadable records", len(f.read(store.Query{Filter: audit.Filter{Event: audit.Unreadable}})), 0)
		f.sound()
	})
}

func TestOutcomesAreFoundInTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := start(t, loc, store.Options{})
		old, recent := action.NewRequestID(), action.NewRequestID()
		status := func(id string) action.Status {
			if e, found := f.outcome(id); found {
				return e.Status
			}
			return ""
		}
		f.update(begin(old))
		equal(t, "while it runs", status(old), "")
		f.UpdateSoon(finish(old), nil)
		equal(t, "in the same commit", status(old), action.Completed)
		f.fill(2 * audit.SegmentSize)
		f.update(begin(recent), finish(recent))
		must(t, f.Lock(nothing))
		equal(t, "just after a lock", status(recent), action.Completed)
		f.reopen()
		equal(t, "while locked", [2]action.Status{status(recent), status(action.NewRequestID())}, [2]action.Status{action.OutcomeUnknown, ""})
		must(t, f.unlock())
		equal(t, "later", [3]action.Status{status(old), status(recent), status(action.NewRequestID())}, [3]action.Status{action.Completed, action.Completed, ""})
	})
}

// The index must give what reading everything gives, whatever is done to it.
func TestTheIndexFindsWhatAScanFinds(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		random, now := rand.New(rand.NewPCG(1, 2)), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		f := start(t, loc, store.Options{Now: func() time.Time { return now }})
		for n := 0; f.View().Size() < 3*audit.SegmentSize+100; {
			f.update(func(tx *store.Tx) error {
				for range random.IntN(150) {
					n++
					id, session := fmt.Sprintf("req_%08x%012d", n/50, n), fmt.Sprintf("ses_%d%d", n/1500, random.IntN(100)/97)
					_, _ = beginIn(session, id)(tx), finishIn(session, id)(tx)
				}
				now = now.Add(time.Minute)
				return increment(tx)
			})
		}
		all := f.read(store.Query{})
		early, late := all[1000], all[2*audit.SegmentSize+1000]
		check := func(state string) {
			t.Helper()
			for _, filter := range []audit.Filter{
				{Request: early.RequestID}, {Request: all[len(all)-5].RequestID}, {Session: "ses_11"}, {Session: "ses_00", Outcomes: true},
				{Person: "kim", Session: "ses_21"}, {Credential: "api", Since: late.Time, Until: late.Time}, {Until: early.Time}, {NoRequests: true},
				{Agent: "Agent-ses_11", Outcomes: true}, {Agent: "agent", Session: "ses_21"}, {Risk: action.Bounded, Session: "ses_21"}, {Kind: audit.Change, Outcome: audit.Succeeded},
			} {
				q := store.Query{Filter: filter, Backwards: random.IntN(2) == 0, Range: audit.Range{First: 500, Last: uint64(len(all) - 2)}}
				var want, got []uint64
				for _, e := range all {
					if filter.Picks(&e) && q.Range.Has(e.Index) {
						want = append(want, e.Index)
					}
				}
				for _, e := range f.read(q) {
					got = append(got, e.Index)
				}
				if q.Backwards {
					slices.Reverse(got)
				}
				if len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%s, %+v: got %d records, want %d", state, q, len(got), len(want))
				}
			}
			since, calls := early.Time.Truncate(store.CallPeriod).Add(store.CallPeriod), map[int64]int{}
			for _, e := range all {
				if e.Event == audit.ActionStarted && !e.Time.Before(since) {
					calls[e.Time.Truncate(store.CallPeriod).Unix()]++
				}
			}
			counted := map[int64]int{}
			must(t, f.Log().WithKey(f.key).CountCalls(t.Context(), since, func(e audit.Entry, n int) { counted[e.Time.Truncate(store.CallPeriod).Unix()] += n }))
			if len(calls) < 2 || !maps.Equal(counted, calls) {
				t.Errorf("%s: counted the calls %v, want %v", state, counted, calls)
			}
		}
		check("live")
		f.sql(`UPDATE yett_index SET postings = summary WHERE segment = 0`, `DELETE FROM yett_index WHERE segment = 1`)
		f.reopen()
		check("spoilt, and locked")
		must(t, f.unlock())
		must(t, f.VerifyAll(t.Context()))
		equal(t, "segments", f.number(`SELECT count(*) FROM yett_index`), 3)
		check("indexed again")

		// Nothing else is read, and a listed record that has gone is missed.
		f.sql(fmt.Sprint(`DELETE FROM yett_records WHERE idx < `, 2*audit.SegmentSize))
		equal(t, "records of a request", len(f.read(store.Query{Filter: audit.Filter{Request: late.RequestID}})), 3)
		equal(t, "a deleted record", f.read(store.Query{Filter: audit.Filter{Session: "ses_11"}})[0].Event, audit.Unreadable)
	})
}

func TestAnArchiveLeavesNoRecordWithoutThoseItRefersTo(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f := start(t, storetest.SQLite(t), store.Options{Now: func() time.Time { return now }})
	f.update(begin("long"), begin("a"), finish("a"))
	hour := f.View().Size()
	now = now.Add(time.Hour)
	f.update(begin("b"), finish("b"), begin("c"), finish("c"))
	_, err := f.archive(hour + 3)
	equal(t, "cutting a record off from its model fails", err != nil, true)
	end, err := f.Log().WithKey(f.key).ArchiveEnd(t.Context(), hour+3)
	must(t, err)
	equal(t, "end", end, hour)
	before := f.read(store.Query{})
	file, err := f.archive(end)
	must(t, err)
	var after []audit.Entry
	_, err = audit.NewKeys(f.key).ReadExport(bytes.NewReader(file.Bytes()), func(e audit.Entry) { after = append(after, e) })
	must(t, err)
	for i, e := range append(after, f.read(store.Query{})...)[:len(before)] {
		equal(t, "record", fmt.Sprint(e.Event, e.RequestID, e.Digest), fmt.Sprint(before[i].Event, before[i].RequestID, before[i].Digest))
	}
	f.reopen()
	must(t, f.unlock())
	equal(t, "running", f.running(), "long")
}

func TestACallTakesUnder500Bytes(t *testing.T) {
	t.Parallel()
	const calls = 300
	f := start(t, storetest.SQLite(t), store.Options{})
	const size = `SELECT sum(length(sealed) + length(chain)) FROM yett_records`
	before := f.number(size)
	for range calls {
		id := action.NewRequestID()
		f.update(begin(id), finish(id)) // Two commits a call, which is the most.
	}
	// The rest is room for the index and the database's own bytes.
	if each := (f.number(size) - before) / calls; each > 400 {
		t.Errorf("a call takes %d bytes", each)
	}
}
