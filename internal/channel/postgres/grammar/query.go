package grammar

import (
	"cmp"
	"slices"
)

var writeKinds = map[string]string{"InsertStmt": "insert", "UpdateStmt": "update", "DeleteStmt": "delete", "MergeStmt": "merge"}

// doubt makes s a Write, for a reason that its first word does not show.
func (s *Statement) doubt(use Use, why string) {
	s.Effect, s.Uses, s.Doubt = Write, append(s.Uses, use), cmp.Or(s.Doubt, why)
}

// query classes a SELECT, INSERT, UPDATE, DELETE or MERGE by all that is in it.
func query(wrapped node) Statement {
	typeName, top := wrapped.unwrap()
	s := Statement{Effect: Read}
	var writes, reads []Use
	walk("", map[string]any(wrapped), func(key string, n node) {
		switch {
		case writeKinds[key] != "":
			writes = append(writes, tableUse(writeKinds[key], n.child("relation")))
			if n.child("onConflictClause").text("action") == "ONCONFLICT_UPDATE" {
				writes = append(writes, tableUse("update", n.child("relation")))
			}
			s.EveryRow = s.EveryRow || (key == "UpdateStmt" || key == "DeleteStmt") && !n.has("whereClause")
		case key == "intoClause":
			s.doubt(tableUse("create", n.child("rel")), "SELECT INTO creates a table")
		case key == "LockingClause":
			s.doubt(Use{Kind: "lock"}, "it locks rows")
		case key == "RangeVar", key == "relation" && top.has("relation") && typeName == "SelectStmt":
			reads = append(reads, tableUse("select", n))
			if secretTables[n.text("relname")] {
				s.doubt(tableUse("other", n), n.text("relname")+" holds passwords")
			}
		}
	})
	for _, function := range calls(wrapped) {
		if !harmlessFunction(function) {
			s.doubt(function, "it calls "+function.Object()+", which Yett does not know to be harmless")
		}
	}
	if writes != nil {
		s.Effect, s.Estimable = Write, s.Doubt == "" && typeName != "SelectStmt"
	}
	if s.Estimable && len(writes) == 1 && reads == nil && listsItsRows(typeName, top) {
		s.Effect = Insert
	}
	if s.Uses = Distinct(slices.Concat(writes, s.Uses, reads)); s.Uses == nil {
		s.Uses = []Use{{Kind: "select"}}
	}
	return s
}

func listsItsRows(typeName string, n node) bool {
	return typeName == "InsertStmt" && (!n.has("selectStmt") || n.child("selectStmt").child("SelectStmt").has("valuesLists"))
}

// calls lists the functions that a query may call. PostgreSQL also reads (x).f as
// f(x), and likewise x.f where x is the result of a function in FROM.
func calls(query node) (functions []Use) {
	type reference struct{ from, field string }
	var references []reference
	// columns holds those that every function in FROM of that name declares.
	columns := map[string][]string{}
	walk("", map[string]any(query), func(key string, n node) {
		switch {
		case n.has("funcname"):
			functions = append(functions, namedUse("call", n.names("funcname")))
		case key == "A_Indirection":
			for _, field := range n.names("indirection") {
				functions = append(functions, Use{Kind: "call", Name: field})
			}
		case key == "ColumnRef":
			if fields := n.names("fields"); len(fields) > 1 {
				references = append(references, reference{fields[len(fields)-2], fields[len(fields)-1]})
			}
		case key == "RangeFunction":
			name, declared := functionInFrom(n)
			if earlier, again := columns[name]; again {
				declared = slices.DeleteFunc(declared, func(column string) bool { return !slices.Contains(earlier, column) })
			}
			columns[name] = declared
		}
	})
	_, unnamed := columns[""]
	for _, r := range references {
		declared, isFunction := columns[r.from]
		if unnamed || isFunction && !slices.Contains(declared, r.field) {
			functions = append(functions, Use{Kind: "call", Name: r.field})
		}
	}
	return slices.DeleteFunc(functions, func(u Use) bool { return u.Name == "" })
}

// functionInFrom gives the name by which a function's result is known, if that is
// plain, and the columns that it is known to have.
func functionInFrom(n node) (name string, columns []string) {
	columns = append(n.child("alias").names("colnames"), "key", "value", "ordinality")
	for _, definition := range n.list("coldeflist") {
		columns = append(columns, definition.child("ColumnDef").text("colname"))
	}
	if name = n.child("alias").text("aliasname"); name != "" {
		return name, columns
	}
	first := n.list("functions")[0].child("List").list("items")[0]
	return namedUse("", first.child("FuncCall").names("funcname")).Name, columns
}
