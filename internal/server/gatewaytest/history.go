package gatewaytest

import (
	"fmt"
	"net/http"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
)

// RecordReads writes to the log what a session of agent would have, had it made so many
// reads under a grant and ended. It is far quicker than making them, for tests of a
// long log. It returns the session's id.
func (n *Node) RecordReads(agent string, calls int) string {
	n.t.Helper()
	const perCommit = 32
	session := audit.Entry{SessionID: "ses_" + action.NewRequestID()[len("req_"):], Requester: Admin, Agent: agent, Machine: "build-01"}
	commit := func(write func(*store.Tx)) {
		if err := n.Gateway.Store.Update(func(tx *store.Tx) error { write(tx); return nil }); err != nil {
			n.t.Fatal(err)
		}
	}
	mark := func(event audit.Event) {
		e := session
		e.Event = event
		commit(func(tx *store.Tx) { tx.Record(e) })
	}
	mark("session.started")
	for made := 0; made < calls; {
		commit(func(tx *store.Tx) {
			for end := min(made+perCommit, calls); made < end; made++ {
				recordRead(tx, session, fmt.Sprint("https://api.example.com/v1/customers/", made))
			}
		})
	}
	mark("session.ended")
	return session.SessionID
}

func recordRead(tx *store.Tx, e audit.Entry, url string) {
	e.RequestID, e.Service, e.Owner, e.Credential, e.Risk, e.Reads = action.NewRequestID(), "personal", Admin, "crm", action.Routine, true
	created, started, finished := e, e, e
	created.Exact = &action.Action{Channel: action.HTTP, Operation: http.MethodGet, Target: url, Header: http.Header{"Accept": {"*/*"}}}
	created.Event, created.Action, created.Digest = audit.RequestCreated, created.Exact.Line(), created.Exact.Digest(e.SessionID, e.Credential, 0)
	started.Event, started.Approver = audit.ActionStarted, Admin
	finished.Event, finished.Approver, finished.Action = audit.ActionFinished, Admin, created.Action
	finished.Status, finished.StatusCode = action.Completed, http.StatusOK
	tx.Record(created)
	tx.Record(started)
	tx.Record(finished)
}
