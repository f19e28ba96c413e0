package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"

	"modernc.org/sqlite"
)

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
