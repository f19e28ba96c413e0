// Package report sums up a guard's records, to steer a rollout.
package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"example.com/yett/guard"
)

const (
	maxLineBytes = 4 << 20
	// patience is how long after a step-up a retry still counts as completing it.
	patience = time.Hour
)

// A Report says what was required of whom, and how they fared.
type Report struct {
	From     time.Time `json:"from,omitzero"`
	To       time.Time `json:"to,omitzero"`
	Requests int       `json:"requests"`
	Rows     []*Row    `json:"routes"`
	// SessionReuse lists the agents that came with a user's session.
	SessionReuse []*Reuse `json:"session_reuse"`
	// Proposals are routes for the requests that matched none, the busiest first.
	Proposals []*Proposal `json:"proposed_routes"`
	// Unreadable counts the lines that are no record, as a crash may leave one.
	Unreadable      int `json:"unreadable_lines"`
	FirstUnreadable int `json:"first_unreadable_line,omitempty"`
}

// A Row covers one class of actor on one route.
type Row struct {
	Route string `json:"route"`
	// Pattern stands for the paths of an unlisted row, where one could be made.
	Pattern      string                    `json:"pattern,omitempty"`
	Tier         guard.Tier                `json:"tier"`
	Actor        guard.Class               `json:"actor"`
	Requests     int                       `json:"requests"`
	Requirements map[guard.Requirement]int `json:"requirements"`
	// WouldStop counts the requests that went ahead only for want of enforcement.
	WouldStop int `json:"would_stop"`
	// Asked counts the step-ups and reviews that were enforced, once however often
	// the request was repeated, and Completed those that it then got through.
	Asked          int      `json:"asked"`
	Completed      int      `json:"completed"`
	CompletionRate *float64 `json:"completion_rate"` // null if none was asked
}

// A Reuse is one agent's use of users' sessions on one route.
type Reuse struct {
	Route    string      `json:"route"`
	Agent    string      `json:"agent"` // empty if it has no name
	Basis    guard.Basis `json:"basis"`
	Requests int         `json:"requests"`
	Users    int         `json:"users"`
}

// Read sums up records in JSON Lines, oldest first.
func Read(records io.Reader) (*Report, error) {
	t := tally{rows: map[[3]string]*Row{}, proposals: map[string]*Proposal{}, reuses: map[[3]string]*Reuse{}, users: map[[4]string]bool{}, open: map[[3]string][]attempt{}}
	lines := bufio.NewScanner(records)
	lines.Buffer(nil, maxLineBytes)
	n := 0
	for lines.Scan() {
		n++
		var r guard.Record
		line := bytes.Trim(lines.Bytes(), "\ufeff \t\r")
		if json.Unmarshal(line, &r) == nil && r.Outcome != "" {
			t.add(r)
		} else if len(line) > 0 {
			t.Unreadable++
			t.FirstUnreadable = cmp.Or(t.FirstUnreadable, n)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", n+1, err)
	}
	if t.Unreadable > 0 && t.Requests == 0 {
		return nil, errors.New("this holds no records: give the file that a guard file names under records")
	}
	return t.finish(), nil
}

type tally struct {
	Report
	rows      map[[3]string]*Row
	proposals map[string]*Proposal
	reuses    map[[3]string]*Reuse
	users     map[[4]string]bool
	open      map[[3]string][]attempt // by route, subject and client
}

// An attempt is a step-up or review that has not been completed.
type attempt struct {
	row     *Row
	id      string
	since   time.Time
	granted bool // the user answered it with a grant
}

func (t *tally) add(r guard.Record) {
	who := [3]string{r.Route, r.Subject, r.Client}
	switch r.Outcome {
	case guard.Rejected:
		t.open[who] = slices.DeleteFunc(t.open[who], func(a attempt) bool { return a.id == r.RequestID })
		return
	case guard.Approved:
		if at := slices.IndexFunc(t.open[who], func(a attempt) bool { return a.id == r.RequestID }); at >= 0 {
			t.open[who][at].granted = r.Grant
		}
		return
	case guard.Revoked:
		return
	}
	if t.Requests++; t.Requests == 1 {
		t.From = r.Time
	}
	t.To = r.Time
	var pattern string
	if r.Route == guard.Unlisted {
		pattern = t.propose(r)
	}
	key := [3]string{r.Route, pattern, string(r.Actor.Class)}
	if t.rows[key] == nil {
		t.rows[key] = &Row{Route: r.Route, Pattern: pattern, Actor: r.Actor.Class, Requirements: map[guard.Requirement]int{}}
	}
	row := t.rows[key]
	row.Tier = r.Tier
	row.Requests++
	row.Requirements[r.Requirement]++
	if r.Enforced {
		t.follow(who, row, r)
	} else if r.Outcome != guard.Allowed {
		row.WouldStop++
	}
	if r.Actor.Class == guard.AgentClass && r.Credential == guard.Session {
		r.Route = cmp.Or(pattern, r.Route)
		t.addReuse(r)
	}
}

// follow credits a completion to the class that was asked, whichever finishes.
func (t *tally) follow(who [3]string, row *Row, r guard.Record) {
	open := slices.DeleteFunc(t.open[who], func(a attempt) bool { return r.Time.Sub(a.since) > patience })
	id := r.RequestID
	if r.Outcome == guard.Challenged {
		id = "" // each challenge has an id, but one sign-in answers them all
	}
	at := slices.IndexFunc(open, func(a attempt) bool { return a.id == id })
	switch r.Outcome {
	case guard.Challenged, guard.Pending:
		if at < 0 {
			row.Asked++
			open = append(open, attempt{row: row, id: id, since: r.Time})
		}
	case guard.Allowed:
		// A request with no id completes a sign-in or, under a grant, the confirmation that gave it.
		if r.Grant && id == "" {
			at = slices.IndexFunc(open, func(a attempt) bool { return a.granted })
		}
		if at >= 0 {
			open[at].row.Completed++
			open = slices.Delete(open, at, at+1)
		}
	}
	if t.open[who] = open; len(open) == 0 {
		delete(t.open, who)
	}
}

func (t *tally) addReuse(r guard.Record) {
	key := [3]string{r.Route, r.Actor.Name, string(r.Actor.Basis)}
	if t.reuses[key] == nil {
		t.reuses[key] = &Reuse{Route: r.Route, Agent: r.Actor.Name, Basis: r.Actor.Basis}
	}
	t.reuses[key].Requests++
	if user := [4]string{key[0], key[1], key[2], r.Subject}; !t.users[user] {
		t.users[user] = true
		t.reuses[key].Users++
	}
}

func (t *tally) finish() *Report {
	rank := []guard.Tier{guard.High, guard.Medium, guard.Low}
	t.Rows = slices.AppendSeq([]*Row{}, maps.Values(t.rows))
	slices.SortFunc(t.Rows, func(a, b *Row) int {
		return cmp.Or(slices.Index(rank, a.Tier)-slices.Index(rank, b.Tier), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Actor, b.Actor))
	})
	for _, row := range t.Rows {
		if row.Asked > 0 {
			row.CompletionRate = new(float64(row.Completed) / float64(row.Asked))
		}
	}
	t.Proposals = t.finishProposals()
	t.SessionReuse = slices.AppendSeq([]*Reuse{}, maps.Values(t.reuses))
	slices.SortFunc(t.SessionReuse, func(a, b *Reuse) int {
		return cmp.Or(b.Requests-a.Requests, cmp.Compare(a.Route, b.Route), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Basis, b.Basis))
	})
	return &t.Report
}
