package pgserver

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/pgcall"
)

const (
	// maxBatch is the size from which a pipeline goes on in another action.
	maxBatch = wire.MaxInline / 2
	// stepOverhead is about what JSON adds to a step, and to a parameter.
	stepOverhead, paramOverhead = 80, 30
	maxStatements               = 10_000
)

// A statement is one that the client has prepared.
type statement struct {
	sql string
	// Once the client has asked, types and columns are what the server said.
	types, columns []uint32
}

// extended is a session's state in the extended protocol.
type extended struct {
	statements map[string]*statement
	// steps wait for a Sync or a Flush. They take about size bytes.
	steps []pgcall.Step
	size  int
	// described are the statements among steps whose descriptions are to come.
	// describing has had its parameters described, and its columns come next.
	described  []*statement
	describing *statement
	// unsynced means that the server's side is in the middle of a pipeline.
	unsynced bool
	// skipping is set from an error until the client's Sync.
	skipping bool
}

// take handles one message from the client.
func (c *session) take(kind byte, body []byte) {
	switch {
	case kind == 'S':
		if !c.skipping && (len(c.steps) > 0 || c.unsynced) {
			c.run(false)
		}
		c.skipping = false
		c.ready()
	case kind == tooLarge:
		c.quit(fatal("54000", pgcall.ErrTooLarge.Error()))
	case kind == 'H':
		if len(c.steps) > 0 {
			c.run(true)
		}
		c.flush()
	case c.skipping, kind == 'd', kind == 'c', kind == 'f': // The last three are left from a COPY that failed.
	case kind == 'Q':
		var m pgproto3.Query
		if c.decode(&m, body) {
			c.query(m.String)
		}
	default:
		c.queue(kind, body)
	}
}

func (c *session) decode(m pgproto3.FrontendMessage, body []byte) bool {
	err := m.Decode(body)
	if err != nil {
		c.quit(fatal("08P01", err.Error()))
	}
	return err == nil
}

func (c *session) queue(kind byte, body []byte) {
	m := map[byte]pgproto3.FrontendMessage{
		'P': new(pgproto3.Parse), 'B': new(pgproto3.Bind), 'D': new(pgproto3.Describe), 'E': new(pgproto3.Execute), 'C': new(pgproto3.Close),
	}[kind]
	if m == nil {
		c.quit(fatal("0A000", fmt.Sprintf("messages of type %q are not supported", kind)))
		return
	}
	if !c.decode(m, body) {
		return
	}
	step, err := c.step(m)
	if err != nil {
		if len(c.steps) > 0 {
			c.run(true)
		}
		if !c.skipping {
			c.refuse(&pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "26000", Message: err.Error()})
			c.skipping, c.unsynced = true, false
		}
		return
	}
	c.steps = append(c.steps, step)
	c.size += stepOverhead + len(step.SQL) + len(body)*4/3 + paramOverhead*len(step.Params)
	// A Bind stays with its Execute.
	if c.size > maxBatch && step.Op != pgcall.Bind && step.Op != pgcall.DescribePortal || c.size > maxMessage {
		c.run(true)
	}
}

// step turns a message into a Step that needs no earlier one.
func (c *session) step(message pgproto3.FrontendMessage) (pgcall.Step, error) {
	switch m := message.(type) {
	case *pgproto3.Parse:
		if len(c.statements) >= maxStatements {
			return pgcall.Step{}, fmt.Errorf("yett: a connection may have %d prepared statements", maxStatements)
		}
		c.statements[m.Name] = &statement{sql: m.Query, types: m.ParameterOIDs}
		return pgcall.Step{Op: pgcall.Parse, SQL: m.Query, Types: m.ParameterOIDs}, nil
	case *pgproto3.Bind:
		s, err := c.statement(m.PreparedStatement)
		if err != nil {
			return pgcall.Step{}, err
		}
		return pgcall.Step{
			Op: pgcall.Bind, SQL: s.sql, Types: s.types, Columns: s.columns,
			Portal: m.DestinationPortal, Params: paramsOf(m), ResultFormats: m.ResultFormatCodes,
		}, nil
	case *pgproto3.Describe:
		if m.ObjectType == 'P' {
			return pgcall.Step{Op: pgcall.DescribePortal, Portal: m.Name}, nil
		}
		s, err := c.statement(m.Name)
		if err != nil {
			return pgcall.Step{}, err
		}
		c.described = append(c.described, s)
		return pgcall.Step{Op: pgcall.DescribeStatement, SQL: s.sql, Types: s.types}, nil
	case *pgproto3.Close:
		if m.ObjectType == 'P' {
			return pgcall.Step{Op: pgcall.ClosePortal, Portal: m.Name}, nil
		}
		delete(c.statements, m.Name)
		return pgcall.Step{Op: pgcall.CloseStatement}, nil
	default:
		execute := m.(*pgproto3.Execute)
		return pgcall.Step{Op: pgcall.Execute, Portal: execute.Portal, MaxRows: execute.MaxRows}, nil
	}
}

func (c *session) statement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("prepared statement %q does not exist", name)
}

// paramsOf reads formats as the protocol does: none means text, and one serves for all.
func paramsOf(m *pgproto3.Bind) []pgcall.Param {
	params := make([]pgcall.Param, len(m.Parameters))
	for i, value := range m.Parameters {
		formats := m.ParameterFormatCodes
		switch {
		case value == nil:
		case len(formats) > 0 && formats[min(i, len(formats)-1)] == pgproto3.BinaryFormat:
			params[i].Binary = value
		default:
			params[i].Text = new(string(value))
		}
	}
	return params
}

// run sends the steps that wait, as one action.
func (c *session) run(unsynced bool) {
	synced := c.do(pgcall.Request{Protocol: pgcall.Extended, Steps: c.steps, Unsynced: unsynced}, nil)
	c.steps, c.size, c.described, c.describing = nil, 0, nil, nil
	c.unsynced, c.skipping = !synced, synced && unsynced
}

// learn keeps what the server says of a statement. With the types stated in each
// Bind, a card can show binary parameters, and a changed table cannot be misread.
func (c *session) learn(kind byte, body []byte) {
	s := c.describing
	c.describing = nil
	var parameters pgproto3.ParameterDescription
	var row pgproto3.RowDescription
	switch {
	case kind == 't' && len(c.described) > 0 && parameters.Decode(body) == nil:
		c.describing, c.described = c.described[0], c.described[1:]
		c.describing.types = parameters.ParameterOIDs
	case kind == 'T' && s != nil && row.Decode(body) == nil:
		s.columns = nil
		for _, field := range row.Fields {
			s.columns = append(s.columns, field.DataTypeOID)
		}
	}
}
