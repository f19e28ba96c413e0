package store

import (
	"context"
	"time"

	"example.com/yett/internal/store/audit"
)

// CallPeriod is how finely the index counts calls. The days and hours of every time
// zone begin with one.
const CallPeriod = 15 * time.Minute

// A callGroup is the calls that started in one CallPeriod, and that the same people may see.
type callGroup struct {
	// Start is in Unix seconds.
	Start     int64  `json:"start"`
	Service   string `json:"service,omitempty"`
	Requester string `json:"requester,omitempty"`
	Owner     string `json:"owner,omitempty"`
	Approver  string `json:"approver,omitempty"`
}

type callCount struct {
	callGroup
	First uint64 `json:"first"`
	Count int    `json:"count"`
}

// countCall takes an action.started record.
func (b *segmentBuilder) countCall(e *audit.Entry) {
	group := callGroup{e.Time.Truncate(CallPeriod).Unix(), e.Service, e.Requester, e.Owner, e.Approver}
	i, known := b.groups[group]
	if !known {
		i, b.Calls = len(b.Calls), append(b.Calls, callCount{callGroup: group, First: e.Index})
		b.groups[group] = i
	}
	b.Calls[i].Count++
}

// CountCalls is Read for the action.started records from the start of a CallPeriod on,
// without reading most of them. It passes count like records as one entry, which has
// only the service, the people, and a time within their CallPeriod.
func (l *Log) CountCalls(ctx context.Context, since time.Time, each func(e audit.Entry, count int)) error {
	q := Query{Filter: audit.Filter{Event: audit.ActionStarted, Since: since}}
	q.summed = func(s *summary) {
		for _, c := range s.Calls {
			e := audit.Entry{
				Index: c.First, Time: time.Unix(c.Start, 0), Event: audit.ActionStarted,
				Service: c.Service, Requester: c.Requester, Owner: c.Owner, Approver: c.Approver,
			}
			if q.Picks(&e) {
				each(e, c.Count)
			}
		}
	}
	return l.Read(ctx, q, func(e audit.Entry) bool {
		if e.Event == audit.ActionStarted {
			each(e, 1)
		}
		return true
	})
}
