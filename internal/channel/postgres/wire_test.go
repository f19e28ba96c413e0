package postgres_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/yett/internal/channel/postgres"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func refusalFailsTheTransaction(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	db := r.connect()
	tx, err := db.Begin(t.Context())
	r.must(err)
	r.approved(db, "INSERT INTO notes VALUES ('half')")
	wait := r.begin(db, "DELETE FROM orders WHERE id = $1", 1)
	r.deny()
	r.failed(wait(), "42501", "denied, rejected")
	r.failed(r.begin(db, "SELECT 1")(), "25P02", "aborted")
	if err := tx.Commit(t.Context()); err == nil {
		t.Error("the rest was committed")
	}
	r.must(db.Ping(t.Context()))
	r.holds("SELECT count(*) FROM notes", "0")
}

func cardHoldsNoLockForLong(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	db := r.connect()
	r.must(r.begin(db, "BEGIN")())
	r.approved(db, "UPDATE orders SET note = 'locked' WHERE id = 1")
	wait := r.begin(db, "DELETE FROM notes")
	node.Cards(1)
	if limit := postgres.PassIdleLimit(); limit != 30*time.Second {
		t.Errorf("the limit is %v", limit)
	}
	r.failed(wait(), "57P01", "held locks while idle for 30s")
	node.Cards(0)
	r.holds("SELECT note FROM orders WHERE id = 1 FOR UPDATE", "first")
}

func lostCommitIsUnknown(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	r.Exec(t, `CREATE FUNCTION linger() RETURNS trigger AS $$ BEGIN PERFORM pg_sleep(600); END $$ LANGUAGE plpgsql;
		CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger()`)
	terminate := "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '" + r.User + "'"
	written := func() *pgx.Conn {
		db := r.connect()
		r.must(r.begin(db, "BEGIN")())
		r.approved(db, "INSERT INTO notes VALUES ('a')")
		return db
	}
	wait := r.begin(written(), "COMMIT")
	r.awaitBackends("1", "wait_event = 'PgSleep'")
	r.Exec(t, terminate)
	r.failed(wait(), "08007", "outcome_unknown")

	// A COMMIT that was never sent is known not to have run.
	db := written()
	r.Exec(t, terminate)
	r.awaitBackends("0", "true")
	if err := r.begin(db, "COMMIT")(); !strings.Contains(fmt.Sprint(err), "rolled back") {
		t.Errorf("got %v", err)
	}
}

func cancelling(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	db := r.connect()
	wait := r.begin(db, "SELECT pg_sleep(600)")
	r.awaitBackends("1", "wait_event = 'PgSleep'")
	r.must(db.PgConn().CancelRequest(t.Context()))
	r.failed(wait(), "57014", "canceling statement")

	wait = r.begin(db, "DELETE FROM orders")
	node.Cards(1)
	r.must(db.PgConn().CancelRequest(t.Context()))
	r.failed(wait(), "57014", "cancelled")
	node.Cards(0)
	r.must(db.Ping(t.Context()))
}

func largeMessagesPass(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	db := r.connect()
	var got string
	large := strings.Repeat("é", 200_000)
	if r.must(db.QueryRow(t.Context(), "SELECT repeat($1, 10)", large).Scan(&got)); got != strings.Repeat(large, 10) {
		t.Errorf("got %d bytes", len(got))
	}
	r.failed(r.begin(db, "SELECT $1::text", strings.Repeat("x", 2<<20))(), "54000", "limited to 1 MiB")

	var batch pgx.Batch
	sum := 0
	for n := range 6000 { // These take several actions.
		batch.Queue("SELECT $1::int", n).QueryRow(func(row pgx.Row) error {
			var n int
			err := row.Scan(&n)
			sum += n
			return err
		})
	}
	if r.must(db.SendBatch(t.Context(), &batch).Close()); sum != 6000*5999/2 {
		t.Errorf("the sum is %d", sum)
	}
}

func behindPgBouncer(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node, func(r *rig, c *credential.Credential) { c.Target = r.BehindPgBouncer(t).URL }).granted()
	first, second := r.connect(), r.connect()
	r.must(r.begin(first, "BEGIN; SELECT 1")()) // This makes the pool open a second connection.
	r.must(r.begin(second, "SELECT 1")())
	r.must(r.begin(first, "COMMIT")())
	servers := map[int]bool{}
	for range 4 {
		var pid int
		r.must(first.QueryRow(t.Context(), "SELECT pg_backend_pid() WHERE $1", true).Scan(&pid))
		servers[pid] = true
	}
	if len(servers) < 2 {
		t.Error("the prepared statement never moved to another server connection")
	}
	r.failed(r.begin(first, "SELECT * FROM innocent")(), "25006", "read-only")
	r.has(r.approved(second, "DELETE FROM orders WHERE id > $1", 1100), "about 100 rows")
	r.has(r.query("SELECT count(*) FROM orders"), "[[1100]]")
}

func revokeClosesConnections(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	db := r.connect()
	r.must(r.begin(db, "BEGIN")())
	r.approved(db, "DELETE FROM orders")
	for _, s := range gatewaytest.Must(t, node.Admin, wire.Sessions, wire.None{}) {
		gatewaytest.Must(t, node.Admin, wire.Revoke, wire.Named{Name: s.SessionID})
	}
	r.awaitBackends("0", "true")
	if r.begin(db, "COMMIT")() == nil {
		t.Error("the transaction was committed")
	}
	r.holds("SELECT count(*) FROM orders", "1200")
}
