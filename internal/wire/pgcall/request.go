// Package pgcall is how a front door puts SQL to the gateway's PostgreSQL channel.
//
// An action's operation is SQL, and its output is the server's own messages. Every
// action states all the SQL that it runs: the front door keeps a client's prepared
// statements, and the server is only ever given the unnamed one. That lets a card
// show what runs, and lets a pooler give each transaction another server connection.
package pgcall

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/yett/internal/action"
)

// Channel names the channel in an action.
const Channel action.Channel = "postgres"

// Protocol is the form of a Request.
type Protocol string

// The forms, each with its body.
const (
	// Simple is a query of the simple protocol. It has no body.
	Simple Protocol = ""
	// Copy is Simple for one COPY FROM STDIN, whose data is the body.
	Copy Protocol = "copy"
	// Extended has Steps, as JSON. The gateway makes the operation from them.
	Extended Protocol = "extended"
	// Connect has Settings, as JSON. It opens a Connection, which lasts until the call is cancelled.
	Connect Protocol = "connect"
)

// A Request is one action on a database.
type Request struct {
	Protocol Protocol
	// Connection is an id that the front door chose for Connect. Without one, the
	// request is a script: one transaction, on a connection that nothing else uses.
	Connection string
	SQL        string
	Steps      []Step
	Settings   map[string]string
	// Unsynced ends the Steps with Flush in place of Sync.
	Unsynced bool
	// Abort first fails the open transaction, of which a statement was refused.
	Abort bool
	// InTransaction is the front door's word that the client has one open. Only the card uses it.
	InTransaction bool
}

// Op is a message of the extended protocol.
type Op string

// The messages. The first three carry their statement's SQL and Types.
const (
	Parse             Op = "parse"
	DescribeStatement Op = "describe statement"
	Bind              Op = "bind"
	DescribePortal    Op = "describe portal"
	Execute           Op = "execute"
	ClosePortal       Op = "close portal"
	CloseStatement    Op = "close statement"
)

// A Step is one message, and is answered as that message is.
type Step struct {
	Op     Op       `json:"op"`
	SQL    string   `json:"sql,omitempty"`
	Types  []uint32 `json:"types,omitempty"`
	Portal string   `json:"portal,omitempty"`

	Params        []Param `json:"params,omitempty"`
	ResultFormats []int16 `json:"result_formats,omitempty"`
	// Columns are the types that the client was told to expect, if it asked.
	Columns []uint32 `json:"columns,omitempty"`
	MaxRows uint32   `json:"max_rows,omitempty"`
}

// A Param is in text format or in binary format. With neither, it is NULL.
type Param struct {
	Text   *string `json:"text,omitempty"`
	Binary []byte  `json:"binary,omitzero"`
}

// Query is a script, or one statement with parameters.
func Query(sql string, params []Param) Request {
	if len(params) == 0 {
		return Request{SQL: sql}
	}
	return Request{Protocol: Extended, Steps: []Step{{Op: Bind, SQL: sql, Params: params}, {Op: DescribePortal}, {Op: Execute}}}
}

// IsText reports whether r comes through JSON unchanged.
func (r Request) IsText() bool {
	valid := utf8.ValidString(r.SQL)
	for _, step := range r.Steps {
		valid = valid && utf8.ValidString(step.SQL) && utf8.ValidString(step.Portal)
		for _, p := range step.Params {
			valid = valid && (p.Text == nil || utf8.ValidString(*p.Text))
		}
	}
	return valid
}

// Action gives r as an action on a database, with its body unless that is a Copy's.
func (r Request) Action(database string) (a action.Action, body []byte) {
	a = action.Action{Channel: Channel, Target: database, Operation: r.SQL}
	for name, value := range map[string]string{
		"Protocol": string(r.Protocol), "Connection": r.Connection,
		"Unsynced": flag(r.Unsynced), "Abort": flag(r.Abort), "In-Transaction": flag(r.InTransaction),
	} {
		if value == "" {
			continue
		}
		if a.Header == nil {
			a.Header = http.Header{}
		}
		a.Header[name] = []string{value}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	switch r.Protocol {
	case Extended:
		_ = encoder.Encode(r.Steps) // It is plain data.
	case Connect:
		_ = encoder.Encode(r.Settings)
	}
	return a, []byte(text.String())
}

func flag(set bool) string {
	if !set {
		return ""
	}
	return strconv.FormatBool(set)
}

// ErrTooLarge refuses a request that does not fit in one frame.
var ErrTooLarge = errors.New("a statement and its parameters are limited to 1 MiB: use COPY for more")

// Read is the inverse of Request.Action. A Copy needs no body.
func Read(a action.Action, body []byte) (Request, error) {
	h := a.Header
	r := Request{
		Protocol: Protocol(h.Get("Protocol")), Connection: h.Get("Connection"),
		Unsynced: h.Get("Unsynced") != "", Abort: h.Get("Abort") != "", InTransaction: h.Get("In-Transaction") != "",
	}
	var err error
	switch r.Protocol {
	case Simple, Copy:
		r.SQL = a.Operation
	case Extended:
		err = json.Unmarshal(body, &r.Steps)
	case Connect:
		err = json.Unmarshal(body, &r.Settings)
	default:
		return r, errors.New("that is no protocol of the postgres channel")
	}
	if err != nil {
		return r, ErrTooLarge
	}
	return r, nil
}
