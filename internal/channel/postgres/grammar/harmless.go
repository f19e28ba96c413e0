package grammar

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed functions.txt
var functionList string

var harmlessFunctions = sync.OnceValue(func() map[string]bool {
	var names strings.Builder
	for line := range strings.Lines(functionList) {
		if !strings.HasPrefix(line, "#") {
			names.WriteString(line)
		}
	}
	return set(names.String())
})

func harmlessFunction(f Use) bool {
	return (f.Schema == "" || f.Schema == "pg_catalog") && harmlessFunctions()[f.Name]
}

// secretTables are the catalogs that hold passwords, their hashes, or samples of those.
var secretTables = set("pg_authid pg_shadow pg_user_mapping pg_user_mappings _pg_user_mappings user_mapping_options pg_subscription pg_statistic pg_hba_file_rules")

var harmlessSettings = set(`application_name bytea_output client_min_messages datestyle default_transaction_isolation
	enable_bitmapscan enable_hashagg enable_hashjoin enable_indexonlyscan enable_indexscan enable_mergejoin enable_nestloop
	enable_seqscan enable_sort extra_float_digits idle_in_transaction_session_timeout intervalstyle jit lock_timeout
	statement_timeout timezone transaction_isolation transaction_timeout`)

// HarmlessSetting reports whether a reader may give a setting that value. The two
// that change how text is parsed must stay as the parser here has them.
func HarmlessSetting(name, value string) bool {
	switch name, value = strings.ToLower(name), strings.ToLower(strings.Trim(value, "'")); name {
	case "client_encoding":
		return value == "utf8" || value == "utf-8" || value == "unicode"
	case "standard_conforming_strings", "default_transaction_read_only":
		return value == "on"
	case "search_path": // Another schema would give a plain name another table or function.
		schemas := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' || r == '"' })
		return !slices.ContainsFunc(schemas, func(schema string) bool { return schema != "public" && schema != "$user" })
	default:
		return harmlessSettings[name]
	}
}

func set(words string) map[string]bool {
	s := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}
