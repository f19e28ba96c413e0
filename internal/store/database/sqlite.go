package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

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
	return &sqliteDB{sqliteConn: conn, path: path, files: map[string]uint64{}}, nil
}

const (
	readSetup = `PRAGMA query_only = 1`
	// macOS needs fullfsync for a sync to be durable.
	writeSetup = `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = 1;
		PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 16777216`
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

func (db *sqliteDB) Snapshot(ctx context.Context, read func(Querier) error) error {
	conn, err := dialSQLite(db.path, readSetup)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Exec(ctx, stmt(`BEGIN`)); err != nil {
		return err
	}
	return read(conn)
}

// A sqliteConn uses the driver directly and keeps its statements prepared. Its
// waits are bounded by busy_timeout; a context would cost a goroutine a call.
type sqliteConn struct {
	conn     driver.Conn
	prepared map[string]sqliteStmt
	args     []driver.NamedValue
}

type sqliteStmt interface {
	io.Closer
	driver.StmtExecContext
	driver.StmtQueryContext
}

func dialSQLite(path, setup string) (*sqliteConn, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf("mode=rw&_pragma=busy_timeout(%d)", wait.Milliseconds())}
	conn, err := new(sqlite.Driver).Open(dsn.String())
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	c := &sqliteConn{conn: conn, prepared: map[string]sqliteStmt{}}
	if err := c.Exec(context.Background(), stmt(setup)); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return c, nil
}

// bind prepares s and puts its arguments in c.args.
func (c *sqliteConn) bind(s Statement) (sqliteStmt, error) {
	c.args = c.args[:0]
	for i, arg := range s.Args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if p, ok := c.prepared[s.SQL]; ok {
		return p, nil
	}
	p, err := c.conn.Prepare(placeholders.ReplaceAllString(s.SQL, "?"))
	if err != nil {
		return nil, err
	}
	c.prepared[s.SQL] = p.(sqliteStmt)
	return c.prepared[s.SQL], nil
}

// placeholders appear once each and in order, so SQLite's unnumbered ones, which
// the driver binds faster, can stand for them.
var placeholders = regexp.MustCompile(`\$\d+`)

func (c *sqliteConn) Exec(_ context.Context, statements ...Statement) error {
	for _, s := range statements {
		p, err := c.bind(s)
		if err != nil {
			return err
		}
		if _, err := p.ExecContext(context.Background(), c.args); err != nil {
			return err
		}
	}
	return nil
}

func (c *sqliteConn) Query(_ context.Context, s Statement, each func(Values) bool) error {
	p, err := c.bind(s)
	if err != nil {
		return err
	}
	rows, err := p.QueryContext(context.Background(), c.args)
	if err != nil {
		return err
	}
	defer rows.Close()
	raw := make([]driver.Value, len(rows.Columns()))
	values := make(Values, len(raw))
	for {
		if err := rows.Next(raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, v := range raw {
			values[i] = v
		}
		if !each(values) {
			return nil
		}
	}
}

func (c *sqliteConn) Close() error {
	for _, p := range c.prepared {
		p.Close()
	}
	clear(c.prepared)
	return c.conn.Close()
}
