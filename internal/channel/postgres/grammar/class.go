package grammar

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wasilibs/go-pgquery/parser"
)

// classify parses a script in this process. One with no statement gives a single Control.
func classify(sql string) []Statement {
	if strings.ContainsRune(sql, 0) { // The parser would stop there.
		return unparsed(sql, "it has a zero byte")
	}
	text, err := parser.ParseToJSON(sql)
	if err != nil {
		return unparsed(sql, err.Error())
	}
	var tree struct {
		Stmts []struct {
			Stmt   map[string]any
			Start  int `json:"stmt_location"`
			Length int `json:"stmt_len"`
		}
	}
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		panic(err) // Such nesting may have overrun the parser's stack, so this helper must not answer again.
	}
	var statements []Statement
	for _, raw := range tree.Stmts {
		s := statement(raw.Stmt)
		s.SQL = sql[raw.Start:][:cmp.Or(raw.Length, len(sql)-raw.Start)]
		statements = append(statements, s)
	}
	if statements == nil {
		return []Statement{{SQL: sql}}
	}
	return statements
}

func control(t Transaction) Statement { return Statement{Effect: Control, Transaction: t} }

func statement(wrapped node) Statement {
	switch typeName, n := wrapped.unwrap(); typeName {
	case "TransactionStmt":
		return transaction(n)
	case "VariableSetStmt":
		if harmlessSet(n) {
			return control(Unchanged)
		}
	case "VariableShowStmt", "ClosePortalStmt", "DeallocateStmt", "DiscardStmt", "UnlistenStmt":
		return control(Unchanged)
	case "FetchStmt":
		return Statement{Effect: Read, Uses: []Use{{Kind: "select"}}}
	case "SelectStmt", "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt":
		return query(wrapped)
	case "ExplainStmt":
		return explain(n)
	case "DeclareCursorStmt":
		return declare(n)
	case "CopyStmt":
		return copyStatement(n)
	}
	return utility(wrapped)
}

func transaction(n node) Statement {
	switch strings.TrimPrefix(n.text("kind"), "TRANS_STMT_") {
	case "BEGIN", "START":
		return control(Begins)
	case "COMMIT", "ROLLBACK":
		if n.has("chain") {
			return control(Chains)
		}
		return control(Ends)
	case "SAVEPOINT", "RELEASE", "ROLLBACK_TO":
		return control(Savepoint)
	case "PREPARE":
		return Statement{Effect: Write, Transaction: Ends, Uses: []Use{{Kind: "other"}}}
	default:
		return Statement{Effect: Write, Uses: []Use{{Kind: "other"}}}
	}
}

func harmlessSet(n node) bool {
	name, args := n.text("name"), n.list("args")
	if n.text("kind") == "VAR_SET_MULTI" { // SET TRANSACTION, or SET SESSION CHARACTERISTICS
		return !slices.ContainsFunc(args, func(arg node) bool {
			option := arg.child("DefElem")
			readOnly := option.child("arg").child("A_Const").child("ival").has("ival")
			return option == nil || option.text("defname") == "transaction_read_only" && !readOnly
		})
	}
	var values []string
	for _, arg := range args {
		values = append(values, cmp.Or(arg.child("A_Const").child("sval").text("sval"), "other than text"))
	}
	return HarmlessSetting(name, strings.Join(values, ","))
}

// explain takes any mention of ANALYZE to mean that the statement runs.
func explain(n node) Statement {
	s := statement(n.child("query"))
	runs := slices.ContainsFunc(n.list("options"), func(option node) bool { return option.child("DefElem").text("defname") == "analyze" })
	if s.Estimable && !runs {
		for i := range s.Uses {
			s.Uses[i].Kind = "select"
		}
		return Statement{Effect: Read, Uses: s.Uses}
	}
	if s.Effect > Read {
		s.Effect, s.Estimable = Write, false
	}
	return s
}

func declare(n node) Statement {
	const withHold = 0x20
	s := query(n.child("query"))
	if options, _ := n["options"].(float64); int(options)&withHold != 0 {
		s.doubt(Use{Kind: "other"}, "a cursor WITH HOLD outlasts its transaction")
	}
	s.Estimable = false
	return s
}

func copyStatement(n node) Statement {
	s := query(node{"SelectStmt": map[string]any(n)})
	s.Estimable = false
	switch {
	case n.has("filename"):
		s.doubt(tableUse("other", n.child("relation")), "it uses a file or a program on the database's server")
	case n.has("is_from"):
		s.Effect, s.FromClient = Write, true
		s.Uses = slices.DeleteFunc(s.Uses, func(u Use) bool { return u.Kind == "select" })
		s.Uses = slices.Insert(s.Uses, 0, tableUse("copy", n.child("relation")))
	}
	return s
}

// kindsByPrefix gives the kinds of the other statements, by how their node's type starts.
var kindsByPrefix = map[string]string{
	"Create": "create", "Define": "create", "Index": "create", "View": "create", "Rule": "create", "CompositeType": "create",
	"Alter": "alter", "Rename": "alter", "Comment": "alter", "Drop": "drop", "Grant": "grant", "Truncate": "truncate",
	"Call": "call", "Do": "call", "Execute": "call", "Lock": "lock", "VariableSet": "set",
}

// utility classes a statement that is no query, and names every table in it.
func utility(wrapped node) Statement {
	typeName, n := wrapped.unwrap()
	s, kind := Statement{Effect: Write}, "other"
	for prefix, k := range kindsByPrefix {
		if strings.HasPrefix(typeName, prefix) {
			kind = k
		}
	}
	if typeName == "CallStmt" {
		s.Uses = append(s.Uses, namedUse(kind, n.child("funccall").names("funcname")))
	}
	if typeName == "DropStmt" {
		for _, object := range n.list("objects") {
			s.Uses = append(s.Uses, namedUse(kind, object.child("List").names("items")))
		}
	}
	var inner []Use
	walk("", map[string]any(n), func(key string, n node) {
		switch {
		case n.has("relname"):
			s.Uses = append(s.Uses, tableUse(kind, n))
		case writeKinds[key] != "":
			inner = append(inner, tableUse(writeKinds[key], n.child("relation")))
		case strings.HasSuffix(typeName, "RoleStmt") && n.text("defname") == "password" && n.has("arg"):
			s.Effect, s.Uses = Password, append(s.Uses, Use{Kind: "password"})
		}
	})
	if s.Uses == nil {
		s.Uses = []Use{{Kind: kind}}
	}
	s.Uses = Distinct(append(s.Uses, inner...))
	return s
}

// Distinct removes the repeats from uses, in place.
func Distinct(uses []Use) []Use {
	seen := map[Use]bool{}
	return slices.DeleteFunc(uses, func(u Use) bool {
		repeated := seen[u]
		seen[u] = true
		return repeated
	})
}
