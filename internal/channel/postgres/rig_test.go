package postgres_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/proxy/pgserver"
	"example.com/yett/internal/channel/postgres"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const schema = `
	CREATE TABLE orders (id int PRIMARY KEY, note text);
	INSERT INTO orders SELECT n, 'first' FROM generate_series(1, 1200) n;
	CREATE TABLE notes (body text);
	CREATE SEQUENCE ids;
	CREATE FUNCTION adds_a_row() RETURNS int AS $$ INSERT INTO notes VALUES ('hidden') RETURNING 1 $$ LANGUAGE sql;
	CREATE VIEW innocent AS SELECT adds_a_row();
	ANALYZE orders`

// A rig is one session with one database, on a gateway that other rigs share.
type rig struct {
	*testing.T
	testenv.Account
	node    *gatewaytest.Node
	session *client.Session
	name    string
}

// newRig binds a new database.
func newRig(t *testing.T, node *gatewaytest.Node, adjust ...func(*rig, *credential.Credential)) *rig {
	r := &rig{T: t, node: node, Account: testenv.SharedPostgres(t).NewAccount(t, schema), session: node.Local.Session(wire.MCP, 0)}
	t.Cleanup(r.session.Close)
	r.name = r.User
	c := credential.Credential{Name: r.name, Kind: credential.Postgres, Target: r.URL}
	for _, f := range adjust {
		f(r, &c)
	}
	node.AddCredential(c, credential.Secret(r.Password))
	return r
}

// granted approves the session's card for the database.
func (r *rig) granted() *rig {
	r.Helper()
	call := r.ask("SELECT 1")
	r.approve()
	r.table(call)
	return r
}

// ask makes the call of sql_query.
func (r *rig) ask(sql string, params ...any) *gatewaytest.Call {
	arguments, _ := json.Marshal(map[string]any{"database": r.name, "sql": sql, "params": params})
	asked, err := postgres.Definition.Tools[0].Call(arguments)
	r.must(err)
	return gatewaytest.Ask(r, r.session, client.Call{Ask: wire.Ask{Action: asked.Action}, Content: asked.Body})
}

// table gives the response of sql_query, in JSON.
func (r *rig) table(call *gatewaytest.Call) string {
	r.Helper()
	result := call.Result(r)
	if result.Status != action.Completed {
		r.Fatal(result.Summary())
	}
	asked, _ := postgres.Definition.Tools[0].Call([]byte("{}"))
	asked.Page(result.Response, []byte(call.Output(r)), 0, 30_000)
	return asJSON(result.Response)
}

func (r *rig) query(sql string, params ...any) string {
	r.Helper()
	return r.table(r.ask(sql, params...))
}

// approve and deny decide the one open card, and give it in JSON.
func (r *rig) approve() string { return asJSON(r.node.ApproveNext()) }

func (r *rig) deny() string {
	r.Helper()
	card := r.node.Cards(1)[0]
	gatewaytest.Must(r, r.node.Admin, wire.Deny, wire.Named{Name: card.RequestID})
	return asJSON(card)
}

// connect is a client of the front door that `yett run` has.
func (r *rig) connect() *pgx.Conn {
	r.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	door := &pgserver.Server{Do: r.session.Do}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go door.Serve(r.Context(), conn, pgserver.Address{Find: func(string, string) (string, error) { return r.name, nil }})
		}
	}()
	db, err := pgx.Connect(r.Context(), "postgres://any@"+listener.Addr().String()+"/any")
	r.must(err)
	return db
}

// begin starts a statement. The function that it returns waits for its error.
func (r *rig) begin(db *pgx.Conn, sql string, params ...any) func() error {
	done := make(chan error, 1)
	go func() {
		_, err := db.Exec(context.Background(), sql, params...)
		done <- err
	}()
	return func() error { return <-done }
}

// approved runs a statement that has a card, and gives the card.
func (r *rig) approved(db *pgx.Conn, sql string, params ...any) string {
	r.Helper()
	wait := r.begin(db, sql, params...)
	card := r.approve()
	r.must(wait())
	return card
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) has(text string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			r.Errorf("%s is missing from %s", want, text)
		}
	}
}

// holds checks a value as the superuser sees it.
func (r *rig) holds(sql, want string) {
	r.Helper()
	if got := r.Exec(r, sql); got != want {
		r.Errorf("%s is %q, want %q", sql, got, want)
	}
}

func (r *rig) failed(err error, code, words string) {
	r.Helper()
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != code || !strings.Contains(e.Message, words) {
		r.Errorf("got %v, want %s: %s", err, code, words)
	}
}

// awaitBackends waits until the database's user has that many connections which meet a condition.
func (r *rig) awaitBackends(count, condition string) {
	r.Helper()
	testenv.Eventually(r, count+" connections with "+condition, func() bool {
		return r.Exec(r, "SELECT count(*) FROM pg_stat_activity WHERE usename = '"+r.User+"' AND "+condition) == count
	})
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
