package store

import (
	"cmp"
	"context"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// Outcome returns the record that ended a request, so that its id never runs again.
// If the database cannot say, the whole commit fails. It must never confer
// authority: it may be unsigned, and is not found once archived, or while old
// records wait for their index.
//
// A locked node can read no record. It remembers the status of the requests that
// ended as it locked or since, and gives any other recent one as unknown.
func (tx *Tx) Outcome(id string) (audit.Entry, bool) {
	b := tx.batch
	for _, e := range slices.Backward(b.entries) {
		if e.RequestID == id && e.Event.Terminal() {
			return *e, true
		}
	}
	if b.err != nil || id == "" {
		return audit.Entry{}, false
	}
	if e, ok := b.node.recent.ended[id]; ok {
		return audit.Entry{RequestID: id, SessionID: e.session, Status: e.status, Reason: e.reason, Next: e.next}, true
	} else if !tx.open {
		return audit.Entry{RequestID: id, Status: action.OutcomeUnknown, Next: action.Stop}, b.tagged(id)
	}
	if found := b.terminal(id); found != nil {
		return *found, true
	}
	return audit.Entry{}, false
}

// terminal looks in the committed log, and prefers a signed record.
func (b *batch) terminal(id string) (found *audit.Entry) {
	n, filter := b.node, audit.Filter{Request: id}
	for _, s := range n.index.plan(audit.Range{First: b.signed.Archived.Size + 1, Last: n.head.Size}, searchFor(filter)) {
		if s.how == unindexed || s.done() {
			continue
		}
		err := n.newReader(b.ctx, filter).readStep(n.db, s, func(e *audit.Entry) {
			if e.Event.Terminal() && (found == nil || !e.Unsigned) {
				found = e
			}
		})
		b.err = cmp.Or(b.err, err)
	}
	if found != nil && found.Status != action.Completed {
		found.Next = cmp.Or(found.Next, action.Stop) // Format 1 did not record it.
	}
	return found
}

// recentRequests is all that a locked node knows of requests.
type recentRequests struct {
	ended map[string]ending
	// tags are those of the log's last stretch, up to through.
	tags    map[audit.Tag]bool
	through uint64
}

type ending struct {
	session string
	status  action.Status
	reason  action.Reason
	next    action.Next
}

func (r *recentRequests) add(e *audit.Entry) {
	if !e.Event.Terminal() {
		return
	}
	if r.ended == nil || len(r.ended) > taggedRecords {
		r.ended = map[string]ending{}
	}
	r.ended[e.RequestID] = ending{e.SessionID, e.Status, e.Reason, e.Next}
}

// lastEndings reads how the newest requests ended, for their agents to hear once
// the key has gone.
func (n *node) lastEndings(ctx context.Context) (recent recentRequests) {
	last := audit.Range{First: n.head.Size - min(n.head.Size, audit.SegmentSize) + 1, Last: n.head.Size}
	// What cannot be read is given as unknown.
	_ = n.newReader(ctx, audit.Filter{Outcomes: true}).readStep(n.db, step{Range: last}, recent.add)
	return recent
}

// taggedRecords is how far back a locked node knows requests' ids. One is sent
// again only straight after its connection broke.
const taggedRecords = 4 * audit.SegmentSize

// tagged reports whether a recent record has created a request with this id.
func (b *batch) tagged(id string) bool {
	n := b.node
	recent := &n.recent
	if recent.tags == nil || len(recent.tags) > taggedRecords {
		recent.tags, recent.through = map[audit.Tag]bool{}, 0
	}
	from := max(recent.through, n.head.Size-min(n.head.Size, taggedRecords))
	b.err = unavailable(database.ScanBlocks(b.ctx, n.db, after(from), func(block audit.Block) {
		for _, tag := range block.Tags() {
			recent.tags[tag] = true
		}
		recent.through = block.Index
	}))
	return recent.tags[audit.TagOf(id)]
}
