package postgres

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/yett/internal/channel/postgres/grammar"
	"example.com/yett/internal/wire/pgcall"
)

// A job is a request with what the grammar says of it. It is made for the
// plan, so that what runs is classed exactly as it was for the decision.
type job struct {
	pgcall.Request
	// runs are the statements that would run, in order.
	runs []run
	// bySQL has the statements of each text in the request.
	bySQL map[string][]grammar.Statement
	// effect is the greatest among runs.
	effect grammar.Effect
	// estimating asks only how many rows the writes would touch, and runs none.
	estimating bool
	// estimates are the planner's rows, by index in runs.
	estimates map[int]int64
}

// A run is a statement, with the Bind that gives its parameters if it has one.
type run struct {
	grammar.Statement
	bind pgcall.Step
}

const maxConnectionID = 64

// sqlOf lists the texts of a request that must be parsed, each once.
func sqlOf(r pgcall.Request) (texts []string) {
	if r.Protocol == pgcall.Simple || r.Protocol == pgcall.Copy {
		return []string{r.SQL}
	}
	for _, step := range r.Steps {
		if step.Op == pgcall.Parse || step.Op == pgcall.DescribeStatement || step.Op == pgcall.Bind {
			texts = append(texts, step.SQL)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// newJob checks a request. Parsed has the statements of each of its texts.
func newJob(r pgcall.Request, texts []string, parsed [][]grammar.Statement) (*job, error) {
	j := &job{Request: r, bySQL: map[string][]grammar.Statement{}}
	for i, text := range texts {
		j.bySQL[text] = parsed[i]
	}
	switch {
	case len(r.Connection) > maxConnectionID:
		return nil, errors.New("the connection's id is too long")
	case r.Connection == "" && (r.Unsynced || r.Abort || r.Protocol == pgcall.Connect):
		return nil, errors.New("that request needs a connection")
	case r.Protocol == pgcall.Connect:
		return j, checkSettings(r.Settings)
	case r.Protocol == pgcall.Extended:
		if err := j.readSteps(); err != nil {
			return nil, err
		}
	default:
		if strings.ContainsRune(r.SQL, 0) {
			return nil, errZeroByte
		}
		for _, s := range j.bySQL[r.SQL] {
			j.runs = append(j.runs, run{Statement: s})
		}
	}
	for _, s := range j.runs {
		j.effect = max(j.effect, s.Effect)
	}
	if err := j.checkCopy(); err != nil {
		return nil, err
	}
	if r.Connection == "" {
		return j, j.checkOneTransaction()
	}
	return j, nil
}

func (j *job) prepares() bool {
	return slices.ContainsFunc(j.Steps, func(step pgcall.Step) bool { return step.Op == pgcall.Parse || step.Op == pgcall.DescribeStatement })
}

func (j *job) has(effect grammar.Effect) bool {
	return slices.ContainsFunc(j.runs, func(r run) bool { return r.Effect == effect })
}

// uses lists all that j's statements do, each thing once.
func (j *job) uses() (uses []grammar.Use) {
	for _, r := range j.runs {
		uses = append(uses, r.Uses...)
	}
	return grammar.Distinct(uses)
}

// errZeroByte keeps text from ending early in a message, where the rest would be read as other fields.
var errZeroByte = errors.New("SQL cannot hold a zero byte")

func checkSettings(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !grammar.HarmlessSetting(name, settings[name]) || strings.ContainsRune(settings[name], 0) {
			return fmt.Errorf("the setting %.60q cannot be given on connecting: use SET, which asks a person", name)
		}
	}
	return nil
}

func (j *job) readSteps() error {
	for i, step := range j.Steps {
		if strings.ContainsRune(step.SQL+step.Portal, 0) {
			return errZeroByte
		}
		if step.Portal == ownName {
			return errors.New("that portal's name is Yett's own")
		}
		switch step.Op {
		case pgcall.Parse, pgcall.DescribeStatement, pgcall.Bind:
		case pgcall.DescribePortal, pgcall.Execute, pgcall.ClosePortal, pgcall.CloseStatement:
			continue
		default:
			return errors.New("that is no step of the extended protocol")
		}
		statements := j.bySQL[step.SQL]
		if len(statements) > 1 {
			return errors.New("a prepared statement, or one with parameters, must be a single statement")
		}
		s := statements[0]
		if step.Op != pgcall.Bind {
			continue
		}
		if s.Effect == grammar.Control && len(step.Params) > 0 { // It runs unguarded, and a parameter's domain can call a function.
			return errors.New("that statement takes no parameters")
		}
		// Otherwise an approved write could be kept for a time of the agent's choosing.
		if s.Effect != grammar.Read && !executedAtOnce(step.Portal, j.Steps[i+1:]) {
			return errors.New("only a read may be bound now and executed later")
		}
		j.runs = append(j.runs, run{s, step})
	}
	return nil
}

func executedAtOnce(portal string, next []pgcall.Step) bool {
	if len(next) > 0 && next[0].Op == pgcall.DescribePortal {
		next = next[1:]
	}
	return len(next) > 0 && next[0].Op == pgcall.Execute && next[0].Portal == portal
}

func (j *job) checkCopy() error {
	fromClient := slices.ContainsFunc(j.runs, func(r run) bool { return r.FromClient })
	if fromClient != (j.Protocol == pgcall.Copy) || fromClient && len(j.runs) > 1 {
		return errors.New("COPY FROM STDIN must be a query of its own, sent by a client under `yett run`")
	}
	return nil
}

// checkOneTransaction allows a script only a BEGIN at its start with a COMMIT or ROLLBACK at its end.
func (j *job) checkOneTransaction() error {
	inner := j.runs
	if last := len(inner) - 1; last > 0 && inner[0].Transaction == grammar.Begins && inner[last].Transaction == grammar.Ends {
		inner = inner[1:last]
	}
	if slices.ContainsFunc(inner, func(r run) bool { return r.Transaction != grammar.Unchanged && r.Transaction != grammar.Savepoint }) {
		return errors.New("a script is one transaction, which Yett begins and commits: leave out BEGIN and COMMIT, and send all the statements in one call")
	}
	return nil
}

// operation is the job as a card and the log show it.
func (j *job) operation() string {
	if j.estimating {
		write := *j
		write.estimating = false
		return "EXPLAIN " + write.operation()
	}
	switch j.Protocol {
	case pgcall.Connect:
		return "connect"
	case pgcall.Extended:
		var texts []string
		for _, r := range j.runs {
			texts = append(texts, strings.TrimSpace(r.SQL))
		}
		if len(slices.Compact(slices.Clone(texts))) == 1 { // The card gives the parameters of each.
			return texts[0]
		} else if texts != nil {
			return strings.Join(texts, "\n;\n")
		}
		for _, step := range j.Steps {
			texts = append(texts, strings.TrimSpace(string(step.Op)+" "+step.SQL))
		}
		return strings.Join(append(texts, "sync")[:max(len(texts), 1)], "\n")
	default:
		return j.SQL
	}
}
