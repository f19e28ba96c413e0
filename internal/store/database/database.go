// Package database is the store's SQL: the schema, the statements, and the few
// things in which SQLite and PostgreSQL differ. It holds no key and trusts
// nothing that it reads; the store checks all of it.
package database

import (
	"context"
	"errors"
	"strings"
	"time"
)

// wait bounds each wait for the database.
const wait = 5 * time.Second

// Errors about what a location holds.
var (
	ErrNoVault = errors.New("there is no vault here yet: run `yett setup`, or `yett init` for the vault alone")
	ErrExists  = errors.New("there is already a vault here")
	ErrNewer   = errors.New("this vault was written by a newer Yett: upgrade Yett")
)

// A Statement is SQL with $1-style arguments.
type Statement struct {
	SQL  string
	Args []any
}

func stmt(sql string, args ...any) Statement { return Statement{sql, args} }

// A Querier reads rows, and passes each to a function until that returns false.
// The slice is reused, but the function may keep what is in it.
type Querier interface {
	Query(ctx context.Context, s Statement, each func(Values) bool) error
}

// A Writer is a node's one writing connection. It is not safe for concurrent
// use. Outside a transaction, Query and Exec stand alone.
type Writer interface {
	Querier
	// Begin starts a transaction that holds the head's lock, and returns the
	// head. touched says that something other than a node may have written.
	Begin(ctx context.Context) (head Head, touched bool, err error)
	Exec(ctx context.Context, statements ...Statement) error
	// Commit runs the statements and ends the transaction durably. After an error
	// the transaction is over, and may or may not have been applied.
	Commit(ctx context.Context, statements ...Statement) error
	// Rollback ends the transaction, if there is one.
	Rollback()
}

// A DB is an open SQLite file or PostgreSQL database.
type DB interface {
	Writer
	// Snapshot gives read a consistent view that blocks no writer. It is safe for
	// concurrent use.
	Snapshot(ctx context.Context, read func(Querier) error) error
	// Shared reports whether other nodes may use the database.
	Shared() bool
	// Listen calls changed after other nodes' commits, until ctx ends.
	Listen(ctx context.Context, changed func())
	// InUse reports the mark that SetInUse leaves in an SQLite database's main
	// file. While it is set, newer commits may be in the WAL alone. PostgreSQL has none.
	InUse(ctx context.Context) (bool, error)
	SetInUse(ctx context.Context, inUse bool) error
	// Scrub removes earlier versions of the rows from an SQLite database's files.
	// On PostgreSQL that is left to the server.
	Scrub(ctx context.Context) error
	Close() error

	// beginSchema starts a transaction in which nobody else changes the schema.
	beginSchema(ctx context.Context) error
	dialect() dialect
}

type dialect struct {
	// types spells the words in capitals that migrations leave open.
	types *strings.Replacer
	// hasSchema gives a row if the table yett_format exists.
	hasSchema string
}

// A Mode is what a database is opened for.
type Mode int

// The modes.
const (
	// Read needs a vault and changes nothing.
	Read Mode = iota
	// Write needs a vault and brings its schema up to date.
	Write
	// Create needs an empty location. It returns with a transaction open, in which
	// the schema is new: nothing exists until the caller commits.
	Create
)

// Open opens the PostgreSQL database at url or, if url is empty, the SQLite
// file in home.
func Open(ctx context.Context, home, url string, mode Mode) (DB, error) {
	var db DB
	var err error
	if url != "" {
		db, err = openPostgres(ctx, url)
	} else {
		db, err = openSQLite(home, mode)
	}
	if err != nil {
		return nil, err
	}
	ready, err := prepare(ctx, db, mode)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return ready, nil
}
