// Package database is the store's SQL: the schema, the statements, and the few
// things in which SQLite and PostgreSQL differ. It holds no key and trusts
// nothing that it reads; the store checks all of it.
package database

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// wait bounds each wait for the database.
const wait = 5 * time.Second

// Errors about what a location holds.
var (
	ErrNoVault = errors.New("there is no vault here yet: run `yett init`")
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

// migrations[n] takes the schema from format n to format n+1.
var migrations = [][]string{{
	`CREATE TABLE yett_format (version INT64 NOT NULL) PLAIN`,
	`INSERT INTO yett_format VALUES (0)`,
	`CREATE TABLE yett_head (id INT64 PRIMARY KEY, size INT64 NOT NULL, chain BYTES NOT NULL,
		epoch INT64 NOT NULL, verifier TEXT NOT NULL, note TEXT NOT NULL) PLAIN`,
	`CREATE TABLE yett_records (idx INT64 PRIMARY KEY, chain BYTES NOT NULL, sealed BYTES NOT NULL) PLAIN`,
	`CREATE TABLE yett_rows (class INT64 NOT NULL, tbl TEXT NOT NULL, name TEXT NOT NULL, version INT64 NOT NULL,
		hint BYTES, sealed BYTES NOT NULL, PRIMARY KEY (class, tbl, name)) KEYED`,
	`CREATE TABLE yett_outcomes (id TEXT PRIMARY KEY, session TEXT NOT NULL, status TEXT NOT NULL,
		reason TEXT NOT NULL, next TEXT NOT NULL, recovery BYTES, started INT64 NOT NULL,
		first_record INT64 NOT NULL, last_record INT64 NOT NULL) KEYED`,
	`CREATE TABLE yett_runs (run TEXT PRIMARY KEY, beat INT64 NOT NULL) KEYED`,
}}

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
	if err := prepare(ctx, db, mode); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func prepare(ctx context.Context, db DB, mode Mode) error {
	if mode != Read {
		if err := db.beginSchema(ctx); err != nil {
			return err
		}
	}
	version, err := formatVersion(ctx, db)
	switch {
	case err != nil:
		return err
	case mode == Create && version > 0:
		return ErrExists
	case mode != Create && version == 0:
		return ErrNoVault
	case version > uint64(len(migrations)):
		return ErrNewer
	case mode == Read:
		return nil
	}
	var steps []Statement
	for n := version; n < uint64(len(migrations)); n++ {
		for _, sql := range migrations[n] {
			steps = append(steps, stmt(db.dialect().types.Replace(sql)))
		}
		steps = append(steps, stmt(fmt.Sprint("UPDATE yett_format SET version = ", n+1)))
	}
	// One at a time: a statement cannot be prepared before its table exists.
	for _, step := range steps {
		if err := db.Exec(ctx, step); err != nil {
			return err
		}
	}
	if mode == Create {
		return nil
	}
	return db.Commit(ctx)
}

// formatVersion returns 0 where there is no schema.
func formatVersion(ctx context.Context, db DB) (version uint64, err error) {
	var found bool
	err = db.Query(ctx, stmt(db.dialect().hasSchema), func(Values) bool { found = true; return false })
	if err != nil || !found {
		return 0, err
	}
	err = db.Query(ctx, stmt(`SELECT version FROM yett_format`), func(v Values) bool { version = v.uint(0); return false })
	if err == nil && version == 0 {
		err = errors.New("the database has lost its format version: restore it from a backup")
	}
	return version, err
}
