package postgres

import (
	"bytes"
	"encoding/json"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/pgcall"
)

var queryTool = wire.Tool{
	Name: "sql_query", Title: "SQL on a held database",
	Description: `Run SQL on a PostgreSQL database that Yett holds the password for (see access_list), and get columns, rows and rows_affected, or the database's error. ` +
		`One call is one transaction, so send a whole migration at once, without BEGIN or COMMIT. Reads need one approval a session; a person sees each write.`,
	Properties: `
		"database": {"type": "string", "description": "The credential's name."},
		"sql": {"type": "string", "description": "One or more statements. The rows are those of the last one that has any."},
		"params": {"type": "array", "items": {}, "description": "Values for $1, $2, ... in a single statement. An object or array is sent as JSON: write an SQL array as the text {1,2}."}`,
	Required: []string{"database", "sql"},
	Call: func(arguments json.RawMessage) (call wire.ToolCall, err error) {
		var in struct {
			Database, SQL string
			Params        []json.RawMessage
		}
		err = json.Unmarshal(arguments, &in)
		params := make([]pgcall.Param, len(in.Params))
		for i, raw := range in.Params {
			params[i] = paramOf(raw)
		}
		call.Action, call.Body = pgcall.Query(in.SQL, params).Action(in.Database)
		call.Page = page
		return call, err
	},
}

// page adds rows to a response, in which the gateway has put the count or the error.
func page(response *action.Response, output []byte, offset int64, size int) {
	var table action.Table
	if response.Table != nil {
		table = *response.Table
	}
	if table.Error != nil {
		output = nil
	}
	table.Columns, table.Rows, response.NextOffset = pgcall.Page(output, offset, size)
	response.Table = &table
}

// paramOf keeps the digits of a number, which a float would round.
func paramOf(raw json.RawMessage) pgcall.Param {
	var text *string
	if json.Unmarshal(raw, &text) == nil {
		return pgcall.Param{Text: text}
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw) // It came out of valid JSON.
	return pgcall.Param{Text: new(compact.String())}
}
