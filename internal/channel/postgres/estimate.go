package postgres

import (
	"context"
	"encoding/json"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/postgres/grammar"
)

// maxEstimates bounds the statements of one action that are put to the planner.
const maxEstimates = 10

// estimable gives the indexes in j.runs of the statements that get an estimate. A
// plain INSERT needs none, since it lists its rows.
func (j *job) estimable() (indexes []int) {
	for i, r := range j.runs {
		if r.Estimable && r.Effect != grammar.Insert && len(indexes) < maxEstimates {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// estimateKey names the fact that holds j's estimates.
func (j *job) estimateKey(credential string) string {
	request, _ := json.Marshal([]any{credential, j.Connection, j.SQL, j.Steps}) // It is plain data.
	return "estimate " + action.BodyOf(request).SHA256
}

func (j *job) readEstimates(fact string) {
	_ = json.Unmarshal([]byte(fact), &j.estimates) // Without the fact there are none.
}

// estimate asks the planner how many rows j's writes would touch, by their index in
// j.runs. It leaves the connection's transaction as it was, and holds no new lock.
func (c *conn) estimate(ctx context.Context, j *job) (map[int]int64, error) {
	estimates := map[int]int64{}
	if c.unsynced || c.status == 'E' || c.misreads || j.Abort {
		return estimates, nil
	}
	defer c.cancelWith(ctx)()
	for _, i := range j.estimable() {
		step := j.runs[i].bind
		step.SQL, step.Portal, step.ResultFormats, step.Columns = "EXPLAIN (FORMAT JSON) "+j.runs[i].SQL, "", nil, nil
		inBlock := c.clients
		p := &pipeline{transaction: c.transaction}
		p.startGuard()
		p.own("SET LOCAL statement_timeout = '1s'")
		p.simple(step)
		if inBlock {
			p.guard = unguarded // The savepoint is rolled back below, even after an error.
		}
		plan, err := c.ownRows(p)
		if err != nil {
			return nil, err
		}
		if rows, ok := plannedRows(plan); ok {
			estimates[i] = rows
		}
		if !inBlock {
			continue
		}
		undo := &pipeline{transaction: c.transaction}
		undo.own("ROLLBACK TO "+ownName, "RELEASE "+ownName)
		if _, err := c.ownRows(undo); err != nil {
			return nil, err
		}
	}
	return estimates, nil
}

type planNode struct {
	Type         string  `json:"Node Type"`
	Relationship string  `json:"Parent Relationship"`
	Rows         float64 `json:"Plan Rows"`
	Plans        []planNode
}

// written adds up the rows that feed each node which changes a table.
func (n planNode) written() (rows float64) {
	for _, child := range n.Plans {
		if n.Type == "ModifyTable" && (child.Relationship == "Outer" || child.Relationship == "Member") {
			rows += child.Rows
		}
		rows += child.written()
	}
	return rows
}

func plannedRows(rows [][]any) (int64, bool) {
	if len(rows) == 0 {
		return 0, false
	}
	text, _ := rows[0][0].(json.RawMessage)
	var plans []struct{ Plan planNode }
	if json.Unmarshal(text, &plans) != nil || len(plans) != 1 {
		return 0, false
	}
	return int64(min(plans[0].Plan.written(), 1e18)), true
}
