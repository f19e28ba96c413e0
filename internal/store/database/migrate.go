package database

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/yett/internal/platform/progress"
)

// migrations[n] takes the schema from format n to format n+1. All the steps that
// a database needs share one transaction, so a kill leaves it as it was.
var migrations = [][]string{{
	`CREATE TABLE yett_format (version INT64 NOT NULL) PLAIN`,
	`INSERT INTO yett_format VALUES (0)`,
	`CREATE TABLE yett_head (id INT64 PRIMARY KEY, size INT64 NOT NULL, chain BYTES NOT NULL,
		epoch INT64 NOT NULL, verifier TEXT NOT NULL, note TEXT NOT NULL) PLAIN`,
	`CREATE TABLE yett_records (idx INT64 PRIMARY KEY, chain BYTES NOT NULL, sealed BYTES NOT NULL) PLAIN`,
	`CREATE TABLE yett_rows (class INT64 NOT NULL, tbl TEXT NOT NULL, name TEXT NOT NULL, version INT64 NOT NULL,
		hint BYTES, sealed BYTES NOT NULL, PRIMARY KEY (class, tbl, name)) KEYED`,
	`CREATE TABLE yett_runs (run TEXT PRIMARY KEY, beat INT64 NOT NULL) KEYED`,
}, {
	// Every commit of format 1 begins at yett_head, so none can follow this.
	`ALTER TABLE yett_head RENAME TO yett_log_head`,
	// A node of format 1 reads the version only as it starts. This tells one that
	// is running why it has stopped.
	postgresOnly + `CREATE OR REPLACE FUNCTION yett_upgraded() RETURNS BIGINT LANGUAGE plpgsql AS
		'BEGIN RAISE ''a newer Yett has upgraded this vault: upgrade Yett on this node''; END'`,
	postgresOnly + `CREATE VIEW yett_head AS SELECT id, yett_upgraded() AS size, chain, epoch, verifier, note FROM yett_log_head`,
	// Format 1 kept here, in the clear, what each request's last record says.
	`DROP TABLE IF EXISTS yett_outcomes`,
	`CREATE TABLE yett_index (segment INT64 PRIMARY KEY, summary BYTES NOT NULL, postings BYTES NOT NULL) PLAIN`,
}}

const postgresOnly = "/* PostgreSQL */ "

// prepare checks the format, and returns db as it can be used in that mode.
func prepare(ctx context.Context, db DB, mode Mode) (DB, error) {
	if mode != Read {
		if err := db.beginSchema(ctx); err != nil {
			return nil, err
		}
	}
	version, err := formatVersion(ctx, db)
	switch {
	case err != nil:
		return nil, err
	case mode == Create && version > 0:
		return nil, ErrExists
	case mode != Create && version == 0:
		return nil, ErrNoVault
	case version > uint64(len(migrations)):
		return nil, ErrNewer
	case mode == Read && version == 1:
		return format1{db}, nil
	case mode == Read:
		return db, nil
	}
	if mode == Write && version < uint64(len(migrations)) {
		defer progress.Start(ctx, "Upgrading the database to this Yett's format", 0).End()
	}
	// One at a time: a statement cannot be prepared before its table exists.
	for _, step := range migrationSteps(db, version) {
		if err := db.Exec(ctx, step); err != nil {
			return nil, err
		}
	}
	if mode == Create {
		return db, nil
	}
	return db, db.Commit(ctx)
}

func migrationSteps(db DB, version uint64) (steps []Statement) {
	for n := version; n < uint64(len(migrations)); n++ {
		for _, sql := range migrations[n] {
			if db.Shared() || !strings.HasPrefix(sql, postgresOnly) {
				steps = append(steps, stmt(db.dialect().types.Replace(sql)))
			}
		}
		steps = append(steps, stmt(fmt.Sprint("UPDATE yett_format SET version = ", n+1)))
	}
	return steps
}

const selectFormat = `SELECT version FROM yett_format`

// formatVersion returns 0 where there is no schema.
func formatVersion(ctx context.Context, db DB) (version uint64, err error) {
	var found bool
	err = db.Query(ctx, stmt(db.dialect().hasSchema), func(Values) bool { found = true; return false })
	if err != nil || !found {
		return 0, err
	}
	err = db.Query(ctx, stmt(selectFormat), func(v Values) bool { version = v.uint(0); return false })
	if err == nil && version == 0 {
		err = errors.New("the database has lost its format version: restore it from a backup")
	}
	return version, err
}

// format1 reads a database of format 1 without changing it.
type format1 struct{ DB }

func (db format1) Snapshot(ctx context.Context, read func(Querier) error) error {
	return db.DB.Snapshot(ctx, func(q Querier) error { return read(format1Querier{q}) })
}

type format1Querier struct{ Querier }

func (q format1Querier) Query(ctx context.Context, s Statement, each func(Values) bool) error {
	if strings.Contains(s.SQL, "yett_index") {
		return nil
	}
	s.SQL = strings.Replace(s.SQL, "yett_log_head", "yett_head", 1)
	return q.Querier.Query(ctx, s, each)
}
