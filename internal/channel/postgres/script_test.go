package postgres_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func readsGiveRows(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	r.has(r.query(`SELECT id, note, NULL AS n, true AS b, 9007199254740993 AS big, $2::jsonb AS j FROM orders WHERE id = $1`, 7, map[string]int{"a": 1}),
		`"columns":["id","note","n","b","big","j"],"rows":[[7,"first",null,true,"9007199254740993",{"a":1}]],"rows_affected":0`)
	r.has(r.query("SELECT * FROM missing"), `"error":{"code":"42P01"`)
	r.has(r.query("SELECT repeat('x', 100) FROM orders"), `"next_offset":283`)

	r.Exec(t, "INSERT INTO notes VALUES ('password="+r.Password+"')")
	for _, sql := range []string{"SELECT body FROM notes", "SELECT body::int FROM notes", "COPY notes TO STDOUT"} {
		got := r.query(sql)
		if r.has(got, "YETTMASK", `"masked":1`); strings.Contains(got, r.Password) {
			t.Errorf("%s gave the password", sql)
		}
	}
	if log := asJSON(node.Log(wire.LogQuery{})); strings.Contains(log, r.Password) {
		t.Error("the log has the password")
	}
	if result := r.ask("UPDATE notes SET body = $1", "***YETTMASK*****").Result(t); result.Reason != action.InvalidRequest {
		t.Errorf("a mask was written back: %s", result.Summary())
	}
}

// A read-only transaction refuses the first six of these, and lets the rest through.
func whateverMayWriteAsks(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	r.Exec(t, "ALTER USER "+r.User+" SUPERUSER")
	for _, sql := range []string{
		"WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d", "DO $$ BEGIN DELETE FROM orders; END $$", "EXPLAIN ANALYZE DELETE FROM orders",
		"SELECT adds_a_row()", "SELECT nextval('ids')", "SET TRANSACTION READ WRITE",
		"RESET transaction_read_only; DELETE FROM orders", "SELECT set_config('transaction_read_only', null, true)",
		"SELECT pg_terminate_backend(pg_backend_pid())", "SELECT pg_reload_conf()", "COPY orders TO '/dev/null'",
		"SELECT lo_from_bytea(0, 'x')", "LOCK TABLE orders", "NOTIFY orders", "SELEKT 1",
	} {
		call := r.ask(sql)
		r.has(r.deny(), `"risk":"high_impact"`)
		if result := call.Result(t); result.Reason != action.Rejected || result.ActionStarted {
			t.Errorf("%s: %s", sql, result.Summary())
		}
	}
	if result := r.ask("ALTER USER CURRENT_USER PASSWORD 'known'").Result(t); result.Reason != action.IsProhibited {
		t.Errorf("a new password: %s", result.Summary())
	}
	r.holds("SELECT count(*) FROM orders", "1200")
}

func serverHoldsReads(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	r.has(r.query("SELECT * FROM innocent"), `"code":"25006"`)
	call := r.ask("INSERT INTO notes VALUES ('seen'); SELECT * FROM innocent")
	r.approve()
	r.has(r.table(call), `"code":"25006"`)

	db := r.connect()
	r.failed(r.begin(db, "SELECT * FROM innocent")(), "25006", "read-only")
	r.Exec(t, "CREATE DOMAIN sly AS int CHECK (adds_a_row() > 0)")
	_, err := db.Prepare(t.Context(), "", "DELETE FROM orders WHERE id = ANY ('{1}'::sly[])")
	r.failed(err, "25006", "read-only")
	r.must(r.begin(db, "BEGIN READ WRITE; SELECT * FROM orders")())
	r.approved(db, "INSERT INTO notes VALUES ($1)", "seen")
	r.must(r.begin(db, "SAVEPOINT mine")())
	r.failed(r.begin(db, "SELECT * FROM innocent WHERE $1", true)(), "25006", "read-only")
	r.must(r.begin(db, "ROLLBACK TO mine")())
	r.approved(db, "INSERT INTO notes VALUES ('also')")
	r.must(r.begin(db, "COMMIT")())
	r.holds("SELECT string_agg(body, ' ') FROM notes", "seen also")
}

func cardShowsTheWrite(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node)
	call := r.ask("DELETE FROM orders")
	if card := r.deny(); strings.Contains(card, "planner") {
		t.Errorf("a session that may not read has an estimate: %s", card)
	}
	call.Result(t)

	r.granted()
	call = r.ask("UPDATE orders SET note = $1 WHERE id <= $2", "it's", 600)
	r.has(r.approve(), "Update orders in "+r.name, "UPDATE orders SET note = $1", "$1 = 'it''s'", "$2 = '600'", "update orders", "about 600 rows", `"risk":"high_impact"`)
	r.has(r.table(call), `"rows_affected":600`)
	r.has(asJSON(node.Log(wire.LogQuery{})), "EXPLAIN UPDATE orders", "UPDATE 600")

	db := r.connect()
	r.must(r.begin(db, "BEGIN")())
	r.has(r.approved(db, "DELETE FROM orders WHERE id > $1", 1100), "$1 = '1100'", "rows, by the planner", "says the client")
	r.has(r.approved(db, "DELETE FROM orders"), "every row")
	r.must(r.begin(db, "ROLLBACK")())
	r.holds("SELECT count(*) FROM orders", "1200")
}

func titleSaysWhatIsDone(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node)
	for sql, title := range map[string]string{
		"INSERT INTO orders VALUES (1) ON CONFLICT (id) DO UPDATE SET note = ''": "Insert into orders and update orders in ",
		"WITH d AS (DELETE FROM orders) INSERT INTO notes VALUES (f())":          "Insert into notes, delete from orders and call f in ",
		"DROP TABLE notes, orders":        "Drop notes and orders in ",
		"DROP TABLE a, b, c, d":           "Run a statement that may change ",
		"DROP SCHEMA public CASCADE":      "Run a DROP in ",
		"SET ROLE admin":                  "Change a setting or the role in ",
		"SELECT * FROM orders FOR UPDATE": "Lock rows in ",
		"COPY orders TO '/dev/null'":      "Run a statement that may change ",
	} {
		call := r.ask(sql)
		r.has(r.approve(), title+r.name)
		call.Result(t)
	}
}

func insertOffersItsTable(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	call := r.ask("INSERT INTO notes VALUES ('a')")
	card := node.CardOf(call)
	r.has(asJSON(card), `"risk":"bounded"`, "any plain INSERT into notes")
	gatewaytest.Must(t, node.Admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Extent: wire.Extent{Similar: true}})
	r.table(call)
	r.has(r.query("INSERT INTO notes VALUES ($1), ($1)", "b"), `"rows_affected":2`)
	for _, sql := range []string{"INSERT INTO orders VALUES (0)", "INSERT INTO notes SELECT note FROM orders", "INSERT INTO notes VALUES ('c'); INSERT INTO orders VALUES (0)"} {
		call := r.ask(sql)
		r.deny()
		call.Result(t)
	}
	r.holds("SELECT count(*) FROM notes", "3")
}

func scriptIsOneTransaction(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node).granted()
	const migration = "LOCK orders; ALTER TABLE orders ADD paid bool; UPDATE orders SET paid = true; "
	for _, ending := range []string{"INSERT INTO orders VALUES (1)", "SELECT 1 / (count(*) - 1200) FROM orders"} {
		call := r.ask(migration + ending)
		r.has(r.approve(), "Run 4 statements")
		r.has(r.table(call), `"rows_affected":0,"error"`)
	}
	call := r.ask("BEGIN; " + migration + "SELECT count(paid) FROM orders; COMMIT;")
	r.approve()
	r.has(r.table(call), `"rows":[[1200]],"rows_affected":1200`)
	r.holds("SELECT count(paid) FROM orders", "1200")
	r.has(r.ask("DELETE FROM notes; COMMIT; DELETE FROM orders").Result(t).Recovery, "a script is one transaction")
}

func serviceNamesStatements(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node)
	path := filepath.Join(t.TempDir(), "shop.yaml")
	r.must(os.WriteFile(path, []byte(`
service: shop
active_owner: admin
credentials: [`+r.name+`]
approval_rules: {look: session, jot: session, tidy: per_call, peek: prohibited}
actions:
  look: {match: [sql select]}
  jot: {match: [sql insert notes]}
  tidy: {match: [sql delete notes], confirm: click}
  peek: {match: [sql * public.orders]}
`), 0o600))
	file, problems := service.Load(path)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	gatewaytest.Must(t, node.Admin, wire.ApplyServices, wire.Application{File: file, Changes: gatewaytest.Must(t, node.Admin, wire.PlanServices, file).Changes})
	r.granted()
	db := r.connect()
	r.must(r.begin(db, "BEGIN; INSERT INTO Notes VALUES ('a'); SELECT * FROM notes; COMMIT")())
	for _, sql := range []string{"TABLE orders", "SELECT * FROM notes, PUBLIC.orders", "INSERT INTO notes SELECT note FROM orders", "ALTER USER CURRENT_USER PASSWORD 'known'"} {
		r.failed(r.begin(db, sql)(), "42501", "prohibit")
	}
	r.approved(db, "DELETE FROM notes")
	r.failed(r.begin(db, "UPDATE notes SET body = ''")(), "42501", "passkey") // What is not named needs one, and the owner has none.
}

func perCallAsksAboutReads(t *testing.T, node *gatewaytest.Node) {
	r := newRig(t, node, func(_ *rig, c *credential.Credential) { c.PerCall = true })
	call := r.ask("SET statement_timeout = 0")
	r.approve()
	r.table(call)
	db := r.connect()
	r.must(r.begin(db, "BEGIN")())
	r.has(r.approved(db, "SELECT * FROM orders WHERE id = $1", 1), "Read orders in")
	r.must(r.begin(db, "COMMIT")())
}

func tlsIsVerified(t *testing.T, node *gatewaytest.Node) {
	ca := testenv.NewCA(t)
	for trusted, want := range map[string]string{testenv.NewCA(t).PEM: "certificate signed by unknown authority", ca.PEM: `"rows":[[true]]`} {
		r := newRig(t, node, func(r *rig, c *credential.Credential) {
			r.OfferTLS(t, ca)
			c.CA = trusted
		})
		call := r.ask("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
		r.approve()
		if result := call.Result(t); result.Status == action.Failed {
			r.has(result.Recovery, want)
		} else {
			r.has(r.table(call), want)
		}
	}
}
