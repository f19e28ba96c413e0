package activity

import (
	"cmp"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
)

// format1 fills in what entries of format 1 leave to other records: the agent and
// its machine, whether the action reads, and if asked for, the risk.
type format1 struct {
	// find gives the first entry that a filter picks, or the zero Entry.
	find   func(audit.Filter) audit.Entry
	agents map[string]agent // by session
	// risks are those of the open requests, or nil if none is wanted.
	risks map[string]action.Risk
}

type agent struct{ name, machine string }

func newFormat1(withRisk bool, find func(audit.Filter) audit.Entry) format1 {
	f := format1{find: find, agents: map[string]agent{}}
	if withRisk {
		f.risks = map[string]action.Risk{}
	}
	return f
}

func (f format1) complete(e *audit.Entry) {
	if !e.LacksAgent() || e.Unsigned {
		return
	}
	if f.risks != nil && e.RequestID != "" {
		e.Risk = f.riskOf(e)
	}
	e.Reads = e.Kind() == audit.Read
	a := f.agentOf(e)
	e.Agent, e.Machine = a.name, a.machine
}

func (f format1) agentOf(e *audit.Entry) agent {
	a, known := f.agents[e.SessionID]
	if known && e.Event != sessionStarted {
		return a
	}
	started := *e
	if e.Event != sessionStarted {
		started = f.find(audit.Filter{Session: e.SessionID, Event: sessionStarted})
	}
	if started.Process != nil {
		node, _, _ := strings.Cut(started.Executor, "/")
		a = agent{started.Process.Name(), cmp.Or(started.Name, node)}
	}
	f.agents[e.SessionID] = a
	return a
}

func (f format1) riskOf(e *audit.Entry) action.Risk {
	risk, known := f.risks[e.RequestID]
	if e.Event == audit.RequestCreated {
		risk = e.Risk
	} else if !known {
		risk = f.find(audit.Filter{Request: e.RequestID, Event: audit.RequestCreated}).Risk
	}
	if f.risks[e.RequestID] = risk; e.Event.Terminal() {
		delete(f.risks, e.RequestID)
	}
	return risk
}
