package database

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"modernc.org/sqlite"
)

// FileName is the SQLite database's name within the home.
const FileName = "yett.db"

var sqliteDialect = dialect{
	types:     strings.NewReplacer("INT64", "INTEGER", "BYTES", "BLOB", "PLAIN", "STRICT", "KEYED", "STRICT, WITHOUT ROWID"),
	hasSchema: `SELECT 1 FROM sqlite_schema WHERE name = 'yett_format'`,
}

type sqliteDB struct {
	*sqliteConn
	path        string
	files       map[string]uint64 // the inodes of the database and its WAL, as first seen
	dataVersion uint64
	inTx        bool
	// idle holds reading connections between snapshots.
	idle   chan *sqliteConn
	closed atomic.Bool
}

func openSQLite(home string, mode Mode) (DB, error) {
	path, err := filepath.Abs(filepath.Join(home, FileName))
	if err != nil {
		return nil, err
	}
	if mode == Create {
		// SQLite would make the file 0644. It gives the WAL this file's mode.
		if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			f.Close()
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoVault
	}
	// As durable as fsync, without writing the file's times. macOS has no such call.
	_, _ = sqlite.Fdatasync(true)
	setup := readSetup
	if mode != Read {
		setup = writeSetup
		for _, name := range []string{path, path + "-wal", path + "-shm"} {
			if err := os.Chmod(name, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	conn, err := dialSQLite(path, setup)
	if err != nil {
		return nil, err
	}
	return &sqliteDB{sqliteConn: conn, path: path, files: map[string]uint64{}, idle: make(chan *sqliteConn, 1)}, nil
}

const (
	readSetup = `PRAGMA query_only = 1`
	// macOS needs fullfsync for a sync to be durable, and Scrub needs secure_delete.
	writeSetup = `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = 1;
		PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = 1`
)

func (db *sqliteDB) dialect() dialect { return sqliteDialect }

func (db *sqliteDB) Shared() bool { return false }

func (db *sqliteDB) Listen(context.Context, func()) {}

func (db *sqliteDB) InUse(ctx context.Context) (inUse bool, err error) {
	err = db.Query(ctx, stmt(`PRAGMA user_version`), func(v Values) bool { inUse = v.uint(0) != 0; return false })
	return inUse, err
}

func (db *sqliteDB) SetInUse(ctx context.Context, inUse bool) error {
	if !inUse {
		// This reaches the main file together with the commits before it.
		return db.Exec(ctx, stmt(`PRAGMA user_version = 0`))
	}
	return db.Exec(ctx, stmt(`PRAGMA user_version = 1`), stmt(`PRAGMA wal_checkpoint(PASSIVE)`))
}

// Scrub writes the rows afresh, since a page keeps pieces of the cells that were
// moved out of it, and then empties the WAL. A long read can prevent the second.
func (db *sqliteDB) Scrub(ctx context.Context) error {
	if err := db.beginSchema(ctx); err != nil {
		return err
	}
	err := db.Commit(ctx,
		stmt(`CREATE TEMP TABLE kept AS SELECT * FROM yett_rows`), stmt(`DELETE FROM yett_rows`),
		stmt(`INSERT INTO yett_rows SELECT * FROM kept`), stmt(`DROP TABLE kept`))
	if err != nil {
		return err
	}
	return db.Exec(ctx, stmt(`PRAGMA wal_checkpoint(TRUNCATE)`))
}

func (db *sqliteDB) beginSchema(ctx context.Context) error {
	err := db.Exec(ctx, stmt(`BEGIN IMMEDIATE`))
	db.inTx = err == nil
	return err
}

func (db *sqliteDB) Begin(ctx context.Context) (head Head, touched bool, err error) {
	if err := db.checkFiles(); err != nil {
		return head, false, err
	}
	if err := db.beginSchema(ctx); err != nil {
		return head, false, err
	}
	var version uint64
	err = db.Query(ctx, stmt(`PRAGMA data_version`), func(v Values) bool { version = v.uint(0); return false })
	if touched = version != db.dataVersion; err == nil && touched {
		err = db.checkSchema(ctx)
	}
	if err == nil {
		head, err = ReadHead(ctx, db)
	}
	if err != nil {
		db.Rollback()
		return head, false, err
	}
	db.dataVersion = version
	return head, touched, nil
}

// checkFiles refuses to write to files that have lost their names: commits would
// succeed, and be gone at the next start.
func (db *sqliteDB) checkFiles() error {
	for _, name := range [...]string{db.path, db.path + "-wal"} {
		now, err := inodeOf(name)
		if first, seen := db.files[name]; err != nil || seen && first != now {
			return fmt.Errorf("%s was removed or replaced while in use: restart the gateway", name)
		} else if !seen {
			db.files[name] = now
		}
	}
	return nil
}

// checkSchema refuses what could make a write vanish without an error.
func (db *sqliteDB) checkSchema(ctx context.Context) error {
	var found error
	err := db.Query(ctx, stmt(`SELECT type, name FROM sqlite_schema WHERE type IN ('trigger', 'view')`), func(v Values) bool {
		found = fmt.Errorf("something added the %s %q to %s: drop it", v.text(0), v.text(1), db.path)
		return false
	})
	return errors.Join(err, found)
}

func (db *sqliteDB) Commit(ctx context.Context, statements ...Statement) error {
	if err := db.Exec(ctx, append(statements, stmt(`COMMIT`))...); err != nil {
		db.Rollback()
		return err
	}
	db.inTx = false
	return nil
}

func (db *sqliteDB) Rollback() {
	if db.inTx {
		// This fails only where SQLite has already rolled back.
		_ = db.Exec(context.Background(), stmt(`ROLLBACK`))
		db.inTx = false
	}
}

func (db *sqliteDB) Snapshot(ctx context.Context, read func(Querier) error) (err error) {
	var conn *sqliteConn
	select {
	case conn = <-db.idle:
	default:
		if conn, err = dialSQLite(db.path, readSetup); err != nil {
			return err
		}
	}
	defer db.release(ctx, conn)
	if err := conn.Exec(ctx, stmt(`BEGIN`)); err != nil {
		return err
	}
	return read(conn)
}

func (db *sqliteDB) release(ctx context.Context, conn *sqliteConn) {
	if conn.Exec(ctx, stmt(`ROLLBACK`)) != nil {
		conn.Close()
		return
	}
	select {
	case db.idle <- conn:
	default:
		conn.Close()
	}
	if db.closed.Load() {
		db.closeIdle()
	}
}

func (db *sqliteDB) closeIdle() {
	select {
	case conn := <-db.idle:
		conn.Close()
	default:
	}
}

// Close closes the writer last, which moves the WAL into the main file.
func (db *sqliteDB) Close() error {
	db.closed.Store(true)
	db.closeIdle()
	return db.sqliteConn.Close()
}
