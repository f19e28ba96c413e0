package postgres

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/wire/pgcall"
)

// Describe shows the statements, their parameters, their tables and the planner's estimates.
func (*Channel) Describe(p channel.Plan, agent string) card.Action {
	j := p.Detail.(*job)
	blocks := []card.Block{card.Exact(card.Line{card.Aside.Of("sql "), card.Strong.Of(p.Action.Target)}, p.Action.Operation)}
	blocks = append(blocks, card.List("Parameters", card.Code, j.parameters()), card.List("Touches", card.Plain, j.tables()), card.List("Estimate", card.Plain, j.estimateLines()))
	for _, warning := range j.warnings() {
		blocks = append(blocks, card.Notice(warning))
	}
	switch {
	case j.Connection == "" && len(j.runs) > 1:
		blocks = append(blocks, card.Fact("Transaction", "one: if a statement fails, all are undone"))
	case j.InTransaction:
		blocks = append(blocks, card.Fact("Transaction", fmt.Sprintf("open, says the client. One that has written is rolled back after %.0f seconds of waiting", afterWrite.Seconds())))
	}
	if j.Protocol == pgcall.Copy {
		blocks = append(blocks, card.Body("Rows", p.Action.Body, card.ShowStart))
	}
	return card.Action{Title: "Let " + agent + " run this SQL?", Blocks: blocks, Gist: cmp.Or(p.Terms.Name, "SQL") + " on the database " + p.Credential.Name}
}

func (j *job) tables() (lines []string) {
	for _, use := range j.uses() {
		if use.Name != "" {
			lines = append(lines, use.Kind+" "+use.Object())
		}
	}
	return lines
}

func (j *job) warnings() (warnings []string) {
	for _, r := range j.runs {
		if r.EveryRow {
			warnings = append(warnings, "It has no WHERE, so it applies to every row.")
		}
		if r.Doubt != "" {
			warnings = append(warnings, "It may do more than it seems to: "+strings.ReplaceAll(action.Clip(r.Doubt, 140), "`", "'")+".")
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// numbered starts a line about one of j's statements, if there are several.
func (j *job) numbered(index int) string {
	if len(j.runs) == 1 {
		return ""
	}
	return "statement " + strconv.Itoa(index+1) + ": "
}

func (j *job) estimateLines() (lines []string) {
	for _, i := range j.estimable() {
		if rows, known := j.estimates[i]; known {
			count := humanize.Comma(rows) + " rows"
			if rows == 1 {
				count = "1 row"
			}
			lines = append(lines, j.numbered(i)+"about "+count+", by the planner's statistics")
		}
	}
	return lines
}

// parameters has a line for each parameter of a single statement, and otherwise for each statement.
func (j *job) parameters() (lines []string) {
	types := pgtype.NewMap()
	for i, r := range j.runs {
		var values []string
		for n, param := range r.bind.Params {
			var oid uint32
			if n < len(r.bind.Types) {
				oid = r.bind.Types[n]
			}
			values = append(values, "$"+strconv.Itoa(n+1)+" = "+literal(types, oid, param))
		}
		if len(j.runs) > 1 && values != nil {
			values = []string{j.numbered(i) + strings.Join(values, ", ")}
		}
		lines = append(lines, values...)
	}
	return lines
}

// literal writes a parameter as SQL would. One in binary format is read by its type, if that is known.
func literal(types *pgtype.Map, oid uint32, param pgcall.Param) string {
	if param.Text == nil && param.Binary == nil {
		return "NULL"
	}
	text := param.Text
	if t, known := types.TypeForOID(oid); known && text == nil {
		if value, err := t.Codec.DecodeValue(types, oid, pgtype.BinaryFormatCode, param.Binary); err == nil {
			if oid == pgtype.JSONOID || oid == pgtype.JSONBOID { // Decoding would round its numbers.
				text = new(strings.TrimPrefix(string(param.Binary), "\x01"))
			} else if encoded, err := types.Encode(oid, pgtype.TextFormatCode, value, []byte{}); err == nil && utf8.Valid(encoded) {
				text = new(string(encoded))
			}
		}
	}
	if text == nil {
		return "binary " + hex.EncodeToString(param.Binary)
	}
	return "'" + strings.ReplaceAll(*text, "'", "''") + "'"
}
