package postgres

import (
	"fmt"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/postgres/grammar"
	"example.com/yett/internal/wire/pgcall"
)

// verbs has the words for each kind of use: those before a name, and those for a use that has none.
var verbs = map[string]struct{ named, unnamed string }{
	"select": {named: "read"}, "insert": {named: "insert into"}, "update": {named: "update"},
	"delete": {named: "delete from"}, "merge": {named: "merge into"}, "truncate": {named: "empty"},
	"create": {"run a CREATE on", "run a CREATE"},
	"alter":  {"alter", "run an ALTER"},
	"drop":   {"drop", "run a DROP"},
	"grant":  {"change the rights on", "change rights"},
	"call":   {"call", "run a DO block or a prepared statement"},
	"lock":   {"lock", "lock rows"},
	"set":    {unnamed: "change a setting or the role"},
}

// maxUses is how many a sentence names. The card lists them all.
const maxUses = 3

// sentence says what a job does to a database.
func sentence(j *job, database string) string {
	uses := j.uses()
	if j.effect > grammar.Read {
		uses = slices.DeleteFunc(uses, func(u grammar.Use) bool { return u.Kind == "select" })
	}
	switch does := inWords(uses); {
	case j.estimating:
		return "Estimate the rows of a write in " + database
	case j.Protocol == pgcall.Connect:
		return "Connect to " + database
	case j.effect == grammar.Control:
		return ""
	case len(uses) == 1 && j.Protocol == pgcall.Copy:
		return "Copy rows into " + uses[0].Object() + " in " + database
	case does != "" && (len(uses) == 1 || len(j.runs) == 1):
		return action.Capital(does) + " in " + database
	case j.effect == grammar.Read:
		return "Read from " + database
	case len(j.runs) > 1:
		return fmt.Sprintf("Run %d statements in %s", len(j.runs), database)
	}
	return "Run a statement that may change " + database
}

// inWords names every one of the uses, or is empty.
func inWords(uses []grammar.Use) string {
	if len(uses) > maxUses {
		return ""
	}
	var parts []string
	for i, use := range uses {
		switch verb := verbs[use.Kind]; {
		case use.Name == "" && verb.unnamed != "":
			parts = append(parts, verb.unnamed)
		case use.Name == "" || verb.named == "":
			return ""
		case i > 0 && uses[i-1].Kind == use.Kind && uses[i-1].Name != "":
			parts = append(parts, use.Object())
		default:
			parts = append(parts, verb.named+" "+use.Object())
		}
	}
	return action.JoinList(parts, "and")
}
