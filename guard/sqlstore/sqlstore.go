// Package sqlstore keeps a guard's state in a SQLite file, for one machine, or in
// PostgreSQL, for several. It is apart from package guard so that an app with a
// Store of its own, or with none, links no database.
//
// It uses one table, yett_guard, which it creates. Whoever can write to that table
// can approve requests, and whoever can read it sees those that wait.
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver
)

// A Store is a guard.Store. It is safe for concurrent use.
type Store struct {
	db      *sql.DB
	created atomic.Bool  // the table is known to exist
	swept   atomic.Int64 // when expired rows were last deleted, in milliseconds
}

// IsURL reports whether Open takes location for a PostgreSQL URL.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open opens a file, which it creates if need be, or a postgres:// URL. It connects
// to PostgreSQL only when the store is used, so a guard can start while that is down.
func Open(location string) (*Store, error) {
	if !IsURL(location) {
		return openFile(location)
	}
	config, err := pgx.ParseConfig(location)
	if err != nil {
		return nil, errors.New("the store's PostgreSQL URL is not valid") // The parser's error may quote a password.
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	return &Store{db: db}, nil
}

func openFile(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Made here for its mode, which SQLite copies to its other files. One that exists
	// is left alone: closing it would drop the locks that this process has on it.
	if f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close() // nothing was written
	} else if !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	name := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(2000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	db, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	s := &Store{db: db}
	if err := s.create(context.Background()); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) create(ctx context.Context) (err error) {
	if s.created.Load() {
		return nil
	}
	// Of two nodes that create the table at once, one fails, and then finds it there.
	for range 2 {
		if _, err = s.db.ExecContext(ctx, `SELECT 1 FROM yett_guard WHERE 1 = 0`); err != nil {
			_, err = s.db.ExecContext(ctx, `
				CREATE TABLE IF NOT EXISTS yett_guard (key TEXT PRIMARY KEY, value BYTEA NOT NULL, expires BIGINT NOT NULL);
				CREATE INDEX IF NOT EXISTS yett_guard_expires ON yett_guard (expires)`)
		}
		if err == nil {
			s.created.Store(true)
			break
		}
	}
	return err
}

// Get implements guard.Store.
func (s *Store) Get(ctx context.Context, key string) (value []byte, err error) {
	if err := s.create(ctx); err != nil {
		return nil, err
	}
	err = s.db.QueryRowContext(ctx, `SELECT value FROM yett_guard WHERE key = $1 AND expires > $2`, key, time.Now().UnixMilli()).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// Swap implements guard.Store.
func (s *Store) Swap(ctx context.Context, key string, old, value []byte, expires time.Time) (bool, error) {
	if err := s.create(ctx); err != nil {
		return false, err
	}
	now := time.Now().UnixMilli()
	s.sweep(ctx, now)
	statement, args := `INSERT INTO yett_guard (key, value, expires) VALUES ($1, $2, $3)
		ON CONFLICT (key) DO UPDATE SET value = $2, expires = $3 WHERE yett_guard.expires <= $4`, []any{key, value, expires.UnixMilli(), now}
	if old != nil {
		statement, args = `UPDATE yett_guard SET value = $2, expires = $3 WHERE key = $1 AND expires > $4 AND value = $5`, append(args, old)
	}
	result, err := s.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed == 1, err
}

// sweep deletes expired rows, once a second at most, and few enough to delay nobody.
func (s *Store) sweep(ctx context.Context, now int64) {
	if last := s.swept.Load(); now-last < 1000 || !s.swept.CompareAndSwap(last, now) {
		return
	}
	// What this fails to delete is ignored by every read, and tried again.
	_, _ = s.db.ExecContext(ctx, `DELETE FROM yett_guard WHERE expires <= $1 AND key IN (SELECT key FROM yett_guard WHERE expires <= $1 LIMIT 5000)`, now)
}
