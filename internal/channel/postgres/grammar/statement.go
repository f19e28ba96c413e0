// Package grammar says what SQL does, by PostgreSQL's own parser. It goes by the
// text alone, so it cannot see into a view, a trigger or a user's operator.
package grammar

// Effect is what a statement may do, from the least to the most.
type Effect int

// The effects.
const (
	// Control steers the connection: BEGIN, COMMIT, or SET of a harmless setting.
	Control Effect = iota
	// Read changes nothing, provided that it runs in a read-only transaction.
	Read
	// Insert adds listed rows to one table, and does nothing else.
	Insert
	// Write is anything that is not known to be less.
	Write
	// Password gives a role a password, which would work without Yett.
	Password
)

// Transaction is how a statement bears on the transaction block.
type Transaction int

// The ways.
const (
	Unchanged Transaction = iota
	Begins
	Ends
	// Chains ends the block and begins another.
	Chains
	Savepoint
)

// A Statement is one statement of a script.
type Statement struct {
	SQL         string
	Effect      Effect
	Transaction Transaction `json:",omitzero"`
	// Uses is empty only for Control.
	Uses []Use
	// Doubt says why a statement that may look like a read is not taken for one.
	Doubt string `json:",omitzero"`
	// Unparsed marks text that the parser refused. It may be several statements.
	Unparsed bool `json:",omitzero"`
	// Estimable marks a write that EXPLAIN can plan without calling an unknown function.
	Estimable bool `json:",omitzero"`
	// EveryRow marks an UPDATE or DELETE without WHERE.
	EveryRow bool `json:",omitzero"`
	// FromClient marks COPY FROM STDIN.
	FromClient bool `json:",omitzero"`
}

// A Use is one thing that a statement does, such as "delete" on a table. For the
// kind "call", Name is a function's. It is empty if there is none to give.
type Use struct {
	Kind, Schema, Name string
}

// Kinds lists the kinds of Use.
var Kinds = []string{"select", "insert", "update", "delete", "merge", "truncate", "copy", "create", "alter", "drop", "grant", "password", "call", "lock", "set", "other"}

// Object is the table or function as SQL would name it.
func (u Use) Object() string {
	if u.Schema == "" {
		return quote(u.Name)
	}
	return quote(u.Schema) + "." + quote(u.Name)
}

func unparsed(sql, why string) []Statement {
	return []Statement{{SQL: sql, Effect: Write, Uses: []Use{{Kind: "other"}}, Unparsed: true, Doubt: "Yett cannot parse it: " + why}}
}
