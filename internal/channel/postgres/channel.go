// Package postgres is the channel to PostgreSQL. Package pgcall has the form of its actions.
//
// A statement counts as a read only if the grammar says so, and it then runs in a
// read-only transaction. Each alone would fail: the grammar cannot see into a view, and
// such a transaction still lets pg_terminate_backend and COPY to a file through.
package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/postgres/grammar"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/pgcall"
)

// Definition is the PostgreSQL channel.
var Definition = channel.Definition{
	Name:     pgcall.Channel,
	NewKinds: []credential.KindSpec{kind},
	Patterns: []match.Syntax{syntax},
	Tools:    []wire.Tool{queryTool},
	Forms:    forms,
	Check:    check,
	New:      func(channel.Host) channel.Channel { return new(Channel) },
}

// A Channel serves one node. It costs nothing until a statement is put to a database.
type Channel struct{ parser grammar.Parser }

// Reset stops the parser's process.
func (ch *Channel) Reset() { ch.parser.Close() }

// Perform runs a job, or for Connect holds a client's connection until ctx ends.
func (ch *Channel) Perform(ctx context.Context, call *channel.Call) error {
	j := call.Detail.(*job)
	cs, _ := channel.Keep(call, "postgres", newConnections)
	dialer := func(ctx context.Context, settings map[string]string) (*conn, error) {
		password, err := call.Secret.Reveal()
		if err != nil {
			return nil, channel.Unsent(err)
		}
		return dial(ctx, call.Credential, password, settings)
	}
	call.Lifetime.Unbounded.Store(true)
	if j.Protocol == pgcall.Connect {
		call.Lifetime.Endless.Store(true)
		why, err := cs.hold(ctx, j, dialer, func(greeting []byte) error {
			return errors.Join(call.Unmasked.Write(wire.DataFrame, []byte(call.Mask.String(string(greeting)))), call.Unmasked.Flush())
		})
		call.Recovery, call.Note = why, why
		return err
	}
	return cs.use(ctx, j, dialer, func(c *conn) error {
		if j.estimating {
			return learnEstimates(ctx, call, c, j)
		}
		return perform(ctx, call, c, j)
	})
}

func perform(ctx context.Context, call *channel.Call, c *conn, j *job) error {
	var copyData io.Reader
	if j.Protocol == pgcall.Copy {
		if copyData = call.Body; copyData == nil {
			copyData = io.MultiReader()
		}
	}
	s, err := c.do(ctx, j, copyData, call.Stdout())
	if s.failure != nil {
		for _, text := range []*string{&s.failure.Message, &s.failure.Detail, &s.failure.Hint} {
			*text = string(call.Mask.Search().Next([]byte(*text), true)) // The output has the same error, and counts its masks.
		}
		s.affected = 0
	}
	call.Note = s.String()
	if err == nil && j.Connection == "" {
		call.Response = &action.Response{Table: &action.Table{RowsAffected: s.affected, Error: s.failure}}
	}
	return err
}

func learnEstimates(ctx context.Context, call *channel.Call, c *conn, j *job) error {
	estimates, err := c.estimate(ctx, j)
	fact, _ := json.Marshal(estimates) // They are numbers.
	call.Memory.Learn(j.estimateKey(call.Credential.Name), string(fact))
	return err
}
