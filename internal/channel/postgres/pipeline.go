package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/yett/internal/channel/postgres/grammar"
	"example.com/yett/internal/wire/pgcall"
)

// ownName is that of Yett's savepoint, and of the portal for its own statements.
const ownName = "yett_read_only"

// A guard is the way in which the server is holding statements to reading.
type guard int

const (
	unguarded guard = iota
	// byTransaction is a read-only transaction, which is rolled back.
	byTransaction
	// bySavepoint is a read-only savepoint in a wider transaction. Releasing it
	// gives that transaction back its right to write.
	bySavepoint
)

// A transaction is the state that a connection will be in if nothing fails. If it
// is ever wrong, either a guard fails to start or it guards too much.
type transaction struct {
	guard guard
	// clients marks a block that the client began. Yetts marks one that Yett began
	// in place of an implicit transaction, which can have no savepoint.
	clients, yetts bool
	// implicit means that statements have run outside any block since the last Sync.
	implicit bool
	// unsynced means that the server has had messages since the last Sync.
	unsynced bool
}

// visibility is how much of a reply the client gets.
type visibility int

const (
	shown visibility = iota
	// asSimple leaves out what the simple protocol lacks.
	asSimple
	// hidden shows only an error, and silent not even that.
	hidden
	silent
)

// A reply is what the server owes for one message.
type reply struct {
	visibility
	// yetts means that an error here leaves a block which Yett must roll back.
	yetts bool
	// columns, if set, are the types that a RowDescription must have.
	columns []uint32
}

// A pipeline is messages that go to the server in one write, with Yett's own
// statements among the client's, so that guarding a read costs no round trip.
type pipeline struct {
	transaction
	messages []byte
	replies  []reply
	// unnamed is the Step whose SQL and Types the unnamed statement has, or nil.
	unnamed *pgcall.Step
	err     error
}

func (p *pipeline) encode(m pgproto3.FrontendMessage) {
	if p.err == nil {
		p.messages, p.err = m.Encode(p.messages)
	}
}

func (p *pipeline) send(m pgproto3.FrontendMessage, v visibility) {
	p.encode(m)
	p.replies, p.unsynced = append(p.replies, reply{visibility: v, yetts: p.yetts || p.guard == byTransaction}), true
}

// own runs statements of Yett's. It spares the unnamed portal, which may be the client's.
func (p *pipeline) own(statements ...string) {
	for _, sql := range statements {
		p.send(&pgproto3.Parse{Query: sql}, hidden)
		p.send(&pgproto3.Bind{DestinationPortal: ownName}, hidden)
		p.send(&pgproto3.Execute{Portal: ownName}, hidden)
		p.send(&pgproto3.Close{ObjectType: 'P', Name: ownName}, hidden)
	}
	p.unnamed = nil
}

// needBlock begins a transaction block unless one is open. Sync commits it.
func (p *pipeline) needBlock() {
	if !p.clients && !p.yetts {
		p.yetts = true
		p.own("BEGIN")
	}
}

func (p *pipeline) startGuard() {
	switch {
	case p.guard != unguarded:
	case !p.clients && !p.yetts && !p.implicit:
		p.guard = byTransaction
		p.own("BEGIN READ ONLY")
	default:
		p.needBlock()
		p.guard = bySavepoint
		p.own("SAVEPOINT "+ownName, "SET LOCAL transaction_read_only = on")
	}
}

func (p *pipeline) endGuard() {
	switch p.guard {
	case byTransaction:
		p.own("ROLLBACK")
	case bySavepoint:
		p.own("RELEASE " + ownName)
	}
	p.guard = unguarded
}

// prepareFor starts or ends the guard, as s needs.
func (p *pipeline) prepareFor(s grammar.Statement) {
	if s.Effect == grammar.Read {
		p.startGuard()
	} else {
		p.endGuard()
	}
}

// ran follows what an executed statement does to the transaction.
func (p *pipeline) ran(s grammar.Statement) {
	switch {
	case s.Transaction == grammar.Begins, s.Transaction == grammar.Chains:
		p.clients, p.yetts, p.implicit = true, false, false
	case s.Transaction == grammar.Ends:
		p.clients, p.yetts, p.implicit = false, false, false
	case p.guard == unguarded && !p.clients:
		p.implicit = true
	}
}

func (p *pipeline) parse(step *pgcall.Step, v visibility) {
	if v == shown || p.unnamed == nil || p.unnamed.SQL != step.SQL || !slices.Equal(p.unnamed.Types, step.Types) {
		p.send(&pgproto3.Parse{Query: step.SQL, ParameterOIDs: step.Types}, v)
		p.unnamed = step
	}
}

func (p *pipeline) bind(step *pgcall.Step, v visibility) {
	p.parse(step, hidden)
	m := &pgproto3.Bind{DestinationPortal: step.Portal, ResultFormatCodes: step.ResultFormats}
	for _, param := range step.Params {
		format, value := int16(pgproto3.BinaryFormat), param.Binary
		if param.Text != nil {
			format, value = pgproto3.TextFormat, append([]byte{}, *param.Text...)
		}
		m.ParameterFormatCodes, m.Parameters = append(m.ParameterFormatCodes, format), append(m.Parameters, value)
	}
	p.send(m, v)
	if step.Columns != nil {
		p.send(&pgproto3.Describe{ObjectType: 'P', Name: step.Portal}, hidden)
		p.replies[len(p.replies)-1].columns = step.Columns
	}
}

// simple runs one statement, and has it answered as in the simple protocol. Unlike
// that protocol, this one refuses text in which the server finds two statements.
func (p *pipeline) simple(step pgcall.Step) {
	p.bind(&step, asSimple)
	p.send(&pgproto3.Describe{ObjectType: 'P', Name: step.Portal}, asSimple)
	p.send(&pgproto3.Execute{Portal: step.Portal}, asSimple)
}

func (p *pipeline) steps(j *job) {
	// bound is the statement whose Execute is to come next, unless it is a read.
	var bound *grammar.Statement
	runs := map[string]bool{}
	for _, r := range j.runs {
		runs[r.bind.SQL] = true
	}
	// Parsing reads constants, whose domains can call functions. So a write that is only
	// prepared, for which nobody was asked, is guarded as a read is.
	prepareToParse := func(sql string) {
		if s := j.bySQL[sql][0]; s.Effect > grammar.Read && !runs[sql] {
			p.startGuard()
		} else {
			p.prepareFor(s) // Doing so only at Bind would cost a second Parse.
		}
	}
	for i := range j.Steps {
		step := &j.Steps[i]
		switch step.Op {
		case pgcall.Parse:
			prepareToParse(step.SQL)
			p.parse(step, shown)
		case pgcall.DescribeStatement:
			prepareToParse(step.SQL)
			p.parse(step, hidden)
			p.send(&pgproto3.Describe{ObjectType: 'S'}, shown)
		case pgcall.Bind:
			s := j.bySQL[step.SQL][0]
			p.prepareFor(s)
			p.bind(step, shown)
			if s.Effect != grammar.Read {
				bound = &s
			}
		case pgcall.DescribePortal:
			p.send(&pgproto3.Describe{ObjectType: 'P', Name: step.Portal}, shown)
		case pgcall.Execute:
			if bound == nil {
				p.startGuard()
			}
			p.send(&pgproto3.Execute{Portal: step.Portal, MaxRows: step.MaxRows}, shown)
			if bound != nil {
				p.ran(*bound)
			}
			bound = nil
		case pgcall.ClosePortal:
			p.send(&pgproto3.Close{ObjectType: 'P', Name: step.Portal}, shown)
		case pgcall.CloseStatement:
			p.send(&pgproto3.Close{ObjectType: 'S'}, shown)
			p.unnamed = nil
		}
	}
}

// sync ends whatever Yett began, and asks for ReadyForQuery.
func (p *pipeline) sync() {
	p.endGuard()
	if p.yetts {
		p.own("COMMIT")
	}
	p.encode(&pgproto3.Sync{})
	p.unsynced = false
}

// job adds all of j.
func (p *pipeline) job(j *job) {
	switch {
	case j.Protocol == pgcall.Extended:
		p.steps(j)
	case j.effect > grammar.Read && !j.has(grammar.Read) && (j.Connection != "" || !j.runs[0].Unparsed):
		// There is no read to guard, so the text goes as it came.
		p.encode(&pgproto3.Query{String: j.SQL})
		return
	case j.Connection == "" && j.effect <= grammar.Read:
		// The guard's rollback then undoes each SET, which a pooler would pass on to others.
		p.startGuard()
		for _, r := range j.runs {
			if r.Transaction == grammar.Unchanged {
				p.simple(pgcall.Step{SQL: r.SQL})
			}
		}
	default:
		for _, r := range j.runs {
			if j.effect > grammar.Read && len(j.runs) > 1 && r.Transaction == grammar.Unchanged {
				p.needBlock() // A simple query of several statements has one by itself.
			}
			p.prepareFor(r.Statement)
			p.simple(pgcall.Step{SQL: r.SQL})
			p.ran(r.Statement)
		}
	}
	if j.Unsynced {
		p.encode(&pgproto3.Flush{})
	} else {
		p.sync()
	}
}
