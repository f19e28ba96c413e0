package wire

import (
	"time"

	"example.com/yett/internal/action"
)

// Routes that sum the log up. Each sees what ReadLog would.
var (
	ReadCSV = Route[LogQuery, CSVPage]{"audit/csv", Auditors}
	// LoggedSessions lists the sessions whose first record matches, past ones too.
	LoggedSessions = Route[LogQuery, SessionPage]{"audit/sessions", Auditors}
	ReportSession  = Route[Named, SessionReport]{"audit/session", Auditors}
	ReadTrends     = Route[TrendQuery, Trends]{"audit/trends", Auditors}
)

// A CSVPage has a Next until the log's end is reached.
type CSVPage struct {
	Text string `json:"text"`
	Next uint64 `json:"next,omitempty"`
}

// A LoggedSession is a session as the log tells of it.
type LoggedSession struct {
	SessionID string          `json:"session_id"`
	Agent     string          `json:"agent"`
	Machine   string          `json:"machine"`
	Requester string          `json:"requester"`
	Process   *action.Process `json:"process,omitempty"`
	Sandboxed action.Basis    `json:"sandboxed,omitempty"`
	// State is live, ended, revoked or denied. It is empty if the reader sees
	// only the session's requests.
	State   string    `json:"state"`
	Started time.Time `json:"started_at"`
	SessionEnd
	// Changes counts those that have ended. In a SessionPage it stops at MaxListedChanges.
	Changes int `json:"changes"`
}

// MaxListedChanges keeps a list of sessions quick, however much they did.
const MaxListedChanges = 100

// A SessionEnd says when and why a session ended. It is zero for a live one.
type SessionEnd struct {
	Ended time.Time `json:"ended_at,omitzero"`
	Why   string    `json:"why,omitempty"`
}

// A SessionPage is like a LogPage.
type SessionPage struct {
	Sessions []LoggedSession `json:"sessions"`
	Next     uint64          `json:"next,omitempty"`
	Size     uint64          `json:"size"`
}

// A SessionReport sums up the requests of a session that have ended.
type SessionReport struct {
	LoggedSession
	Reads    int `json:"reads"`
	Refusals int `json:"refusals"`
	// Credentials and Hosts count the calls that ran.
	Credentials []Tally `json:"credentials"`
	Hosts       []Tally `json:"hosts"`
	// Approvals are the session's grants and approved calls. Approved counts them,
	// since a long list of calls is cut.
	Approvals []Permission `json:"approvals"`
	Approved  int          `json:"approved"`
	Size      uint64       `json:"size"`
}

// A Permission is what a person allowed on the card of RequestID: that one call, or
// a Grant that went on to cover so many Calls.
type Permission struct {
	Time      time.Time `json:"time"`
	Approver  string    `json:"approver"`
	Role      string    `json:"role,omitempty"`
	What      string    `json:"what"`
	RequestID string    `json:"request_id,omitempty"`
	Grant     string    `json:"grant,omitempty"`
	Calls     int       `json:"calls,omitempty"`
}

// A Tally says how often something was used.
type Tally struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// A TrendQuery gives the start of each period, in order and on a quarter of an hour.
// The last runs until now.
type TrendQuery struct {
	Starts  []time.Time `json:"starts"`
	Service string      `json:"service,omitempty"`
}

// Trends show how much people are asked, and how they answer.
type Trends struct {
	Periods       []Period    `json:"periods"`
	Decisions     []Decisions `json:"decisions"`
	MedianSeconds float64     `json:"median_seconds"`
	// Rules are those that raised the most cards.
	Rules []RuleTrend `json:"rules"`
	Size  uint64      `json:"size"`
}

// A Period counts the calls that started, the cards raised and those that expired.
type Period struct {
	Start   time.Time `json:"start"`
	Calls   int       `json:"calls"`
	Cards   int       `json:"cards"`
	Expired int       `json:"expired"`
}

// Decisions counts those made in under so many seconds, and in none of the
// shorter times before. The last has no bound.
type Decisions struct {
	Under int `json:"under_seconds,omitempty"`
	Count int `json:"count"`
}

// A CardSource is what makes cards: a named action, or else a credential's terms.
type CardSource struct {
	Service    string `json:"service"`
	Credential string `json:"credential,omitempty"`
	Name       string `json:"name,omitempty"`
	Scope      Scope  `json:"scope"`
}

// A RuleTrend counts the cards of one source, and how they were answered.
type RuleTrend struct {
	CardSource
	Asked    int `json:"asked"`
	Approved int `json:"approved"`
	Denied   int `json:"denied"`
	Expired  int `json:"expired"`
}
