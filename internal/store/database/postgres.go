package database

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var postgresDialect = dialect{
	types:     strings.NewReplacer("INT64", "BIGINT", "BYTES", "BYTEA", "PLAIN", "", "KEYED", ""),
	hasSchema: `SELECT 1 FROM pg_tables WHERE tablename = 'yett_format' AND schemaname = ANY (current_schemas(false))`,
}

// writerSettings make commits durable whatever the server's default. They have
// the server drop a node that froze between two statements before those that wait
// for the head give up.
const writerSettings = `SET synchronous_commit = on; SET lock_timeout = '4s';
	SET idle_in_transaction_session_timeout = '3s'; SET default_transaction_isolation = 'read committed'`

// dropFrozen ends the connection of a node that holds the head and froze within a
// statement, for which the server has no time limit.
const dropFrozen = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE usename = current_user AND datname = current_database() AND wait_event_type = 'Client'
	AND state_change < now() - interval '3s'
	AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'yett_log_head'::regclass AND mode = 'RowShareLock' AND granted)`

// lockNotAvailable is PostgreSQL's code for the end of lock_timeout.
const lockNotAvailable = "55P03"

type postgresDB struct {
	config  *pgx.ConnConfig
	readers *pgxpool.Pool
	id      string // tells our own notifications from other nodes'
	conn    *pgx.Conn
	inTx    bool
}

func openPostgres(ctx context.Context, url string) (DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || misread(config.ConnConfig) {
		// The parser's error might quote the password.
		return nil, errors.New("the database URL is not valid: it should look like postgres://USER:PASSWORD@HOST/DATABASE, with no quotes, and with the password percent-encoded")
	}
	config.ConnConfig.ConnectTimeout, config.PingTimeout = wait, wait
	readers, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return &postgresDB{config: config.ConnConfig.Copy(), readers: readers, id: rand.Text()}, nil
}

// misread reports whether part of a URL's password may have been taken for a
// host, a database or a setting, which errors quote and resolvers are sent.
func misread(c *pgx.ConnConfig) bool {
	names := slices.AppendSeq([]string{c.Host, c.Database}, maps.Keys(c.RuntimeParams))
	for _, other := range c.Fallbacks {
		names = append(names, other.Host)
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "@") || strings.Contains(name, "://") })
}

func (db *postgresDB) dialect() dialect { return postgresDialect }

func (db *postgresDB) Shared() bool { return true }

func (db *postgresDB) InUse(context.Context) (bool, error) { return false, nil }

func (db *postgresDB) SetInUse(context.Context, bool) error { return nil }

func (db *postgresDB) Scrub(context.Context) error { return nil }

func (db *postgresDB) dial(ctx context.Context, setup string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, db.config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, setup); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	_ = conn.Close(ctx)
}

// use runs f on the writing connection. After an error the connection is
// dropped, and with it any transaction.
func (db *postgresDB) use(ctx context.Context, f func(context.Context) error) (err error) {
	if db.conn == nil {
		if db.inTx {
			return errors.New("the connection to PostgreSQL was lost")
		}
		if db.conn, err = db.dial(ctx, writerSettings); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if err = f(ctx); err != nil {
		hangUp(db.conn)
		db.conn = nil
	}
	return err
}

func (db *postgresDB) beginSchema(ctx context.Context) error {
	// A restore reads its file within this transaction.
	err := db.Exec(ctx, stmt(`BEGIN`), stmt(`SET LOCAL idle_in_transaction_session_timeout = '1min'`), stmt(`SELECT pg_advisory_xact_lock(hashtext('yett schema'))`))
	db.inTx = err == nil
	return err
}

func (db *postgresDB) Begin(ctx context.Context) (head Head, touched bool, err error) {
	var version uint64
	begin := func(ctx context.Context) error {
		var b pgx.Batch
		b.Queue(`BEGIN`)
		b.Queue(selectHead + ` FOR UPDATE`).Query(func(rows pgx.Rows) error { return eachRow(rows, head.scan) })
		b.Queue(selectFormat).QueryRow(func(row pgx.Row) error { return row.Scan(&version) })
		return db.conn.SendBatch(ctx, &b).Close()
	}
	reused, start := db.conn != nil, time.Now()
	err = db.use(ctx, begin)
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case refusal != nil && refusal.Code == lockNotAvailable:
		dropped := false
		if db.Query(ctx, stmt(dropFrozen), func(Values) bool { dropped = true; return true }) == nil && dropped {
			reused, err = false, db.use(ctx, begin)
		}
	case err != nil && reused && time.Since(start) < wait/2:
		// The server may have restarted since the connection was last used.
		reused, err = false, db.use(ctx, begin)
	}
	if db.inTx = err == nil; db.inTx && version > uint64(len(migrations)) {
		db.Rollback()
		err = ErrNewer
	}
	return head, !reused, err
}

func (db *postgresDB) Exec(ctx context.Context, statements ...Statement) error {
	var b pgx.Batch
	for _, s := range statements {
		b.Queue(s.SQL, s.Args...)
	}
	return db.use(ctx, func(ctx context.Context) error { return db.conn.SendBatch(ctx, &b).Close() })
}

func (db *postgresDB) Commit(ctx context.Context, statements ...Statement) error {
	err := db.Exec(ctx, append(statements, stmt(`SELECT pg_notify('yett', $1)`, db.id), stmt(`COMMIT`))...)
	db.inTx = false
	return err
}

func (db *postgresDB) Rollback() {
	if db.inTx {
		// If this fails the connection is dropped, which rolls back too.
		_ = db.Exec(context.Background(), stmt(`ROLLBACK`))
		db.inTx = false
	}
}

func (db *postgresDB) Query(ctx context.Context, s Statement, each func(Values) bool) error {
	return db.use(ctx, func(ctx context.Context) error { return postgresQuery(ctx, db.conn, s, each) })
}

func postgresQuery(ctx context.Context, conn *pgx.Conn, s Statement, each func(Values) bool) error {
	rows, err := conn.Query(ctx, s.SQL, s.Args...)
	if err != nil {
		return err
	}
	return eachRow(rows, each)
}

func eachRow(rows pgx.Rows, each func(Values) bool) error {
	defer rows.Close()
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		if !each(values) {
			break
		}
	}
	rows.Close()
	return rows.Err()
}

type postgresSnapshot struct{ conn *pgx.Conn }

// Query bounds the wait for each row, and not the time that each takes over it.
func (p postgresSnapshot) Query(ctx context.Context, s Statement, each func(Values) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(wait, cancel)
	defer timer.Stop()
	return postgresQuery(ctx, p.conn, s, func(v Values) bool {
		timer.Stop()
		defer timer.Reset(wait)
		return each(v)
	})
}

func (db *postgresDB) Snapshot(ctx context.Context, read func(Querier) error) error {
	begin, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	tx, err := db.readers.BeginTx(begin, options)
	if err != nil {
		// If the server restarted, every pooled connection is as dead as this one.
		db.readers.Reset()
		if tx, err = db.readers.BeginTx(begin, options); err != nil {
			return err
		}
	}
	defer func() {
		end, cancel := context.WithTimeout(context.Background(), wait)
		defer cancel()
		_ = tx.Rollback(end)
	}()
	return read(postgresSnapshot{tx.Conn()})
}

func (db *postgresDB) Listen(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		if conn, err := db.dial(ctx, `LISTEN yett`); err == nil {
			changed() // for whatever was missed
			db.relay(ctx, conn, changed)
			hangUp(conn)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (db *postgresDB) relay(ctx context.Context, conn *pgx.Conn, changed func()) {
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		if n.Payload != db.id {
			changed()
		}
	}
}

func (db *postgresDB) Close() error {
	if db.conn != nil {
		hangUp(db.conn)
		db.conn = nil
	}
	db.readers.Close()
	return nil
}
