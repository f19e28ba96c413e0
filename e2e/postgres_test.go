package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/pgcall"
)

// approving approves every card until the test ends.
func (h *home) approving(t *testing.T) {
	local := client.Local(client.Socket(h.state))
	admin := local.As(gatewaytest.Must(t, local, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token)
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		approveAll(ctx, admin)
	}()
	t.Cleanup(func() {
		stop()
		<-done
		local.Close()
	})
}

func TestPostgresClientsConnectWithNoPassword(t *testing.T) {
	t.Parallel()
	db := testenv.SharedPostgres(t).NewAccount(t, "CREATE TABLE notes (client text, n int, day date)")
	psql := testenv.Program(t, "psql", "postgresql") + " -XAtq -v ON_ERROR_STOP=1"
	withPassword := strings.Replace(db.URL, "@", ":"+db.Password+"@", 1)
	h := newHome(t)
	h.write(".env", "DATABASE_URL="+withPassword+"\n")
	h.ok("credential", "import", ".env")
	if err := os.CopyFS(h.dir, os.DirFS(filepath.Join("testdata", "postgres"))); err != nil {
		t.Fatal(err)
	}
	h.env = []string{"ANOTHER_URL=" + withPassword + "?sslmode=require&keepalives=1"}
	sh := h.agentShell()
	h.env = nil
	omits(t, sh.ok("env"), db.Password)

	t.Run("a refusal is an SQL error", func(t *testing.T) {
		sh.approved(h, `%s "$ANOTHER_URL" -c 'SELECT 1'`, psql)
		wait := sh.begin(`%s "$DATABASE_URL" -c 'DELETE FROM notes'`, psql)
		card := h.cards(1)[0]
		mentions(t, h.ok("pending"), "DELETE FROM notes", "every row")
		h.ok("deny", card.RequestID)
		mentions(t, sh.expect(false, wait), "NOTICE:  yett: waiting for approval at http", "ERROR:  yett: denied, rejected")
	})
	h.approving(t)
	t.Run("psql", func(t *testing.T) {
		h.write("rows.csv", "psql,2\npsql,3\n")
		h.write("script.sql", `BEGIN; INSERT INTO notes VALUES ('psql', 1); SELECT count(*) FROM notes;
\copy notes (client, n) FROM rows.csv CSV
COMMIT;
\copy (SELECT sum(n) * 111 FROM notes) TO STDOUT
`)
		mentions(t, sh.ok(`%s "$DATABASE_URL" -f script.sql`, psql), "666")
		described := sh.ok(`%s "$YETT_POSTGRES_%s" -c '\d+ notes' -c '\dt+' -c '\l' -c '\du' -c '\df' -c '\di' -c '\dn+' -c '\dp' -c '\dx'`, psql, strings.ToUpper(db.User))
		mentions(t, described, "day|date")
		omits(t, described, "waiting for approval")
	})
	t.Run("psql at the database's own address", func(t *testing.T) {
		testenv.Sandbox(t)
		mentions(t, sh.ok(`%s -w %s -c 'SELECT current_user'`, psql, db.URL), db.User)
		mentions(t, sh.ok(`%s -w '%s' -c 'SELECT current_user'`, psql, db.Admin), "yett") // It has no credential, and is passed on.
	})
	t.Run("psycopg", func(t *testing.T) {
		if exec.Command(python(t), "-c", "import psycopg").Run() != nil {
			testenv.Missing(t, "psycopg is not installed: it comes with python3-psycopg")
		}
		mentions(t, sh.ok("%s psycopg_client.py", python(t)), "copied 1 2 3 4", "cancelled")
	})
	t.Run("node-postgres", func(t *testing.T) {
		mentions(t, sh.ok("NODE_PATH=%s %s node_client.cjs", testenv.NodeModules(t, "pg"), testenv.Node(t)), "read 1 2 3 4")
	})
	t.Run("pgx", func(t *testing.T) {
		goTool(t, ".", nil, "build", "-o", filepath.Join(h.dir, "client"), "./testdata/postgres/pgx_client")
		mentions(t, sh.ok("./client"), "[1 2 3 4] <nil>")
	})
	t.Run("only the command's own processes", func(t *testing.T) {
		open := h.agentShell("--no-sandbox")
		mentions(t, open.ok(`%s "$DATABASE_URL" -c 'SELECT 6 * 7'`, psql), "42")
		outsider := h.start(h.program("sh", "-c", fmt.Sprintf("%s '%s' -c 'SELECT 1'", psql, open.ok(`printf %%s "$DATABASE_URL"`))))
		outsider.wait()
		mentions(t, outsider.output(), "is not part of the command")
	})
	t.Run("sql_query", func(t *testing.T) {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: h.command("mcp")}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		call := func(tool string, arguments map[string]any) string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
			if err != nil {
				t.Fatal(err)
			}
			structured, _ := json.Marshal(result.StructuredContent)
			return string(structured) + result.Content[0].(*mcp.TextContent).Text
		}
		mentions(t, call("access_list", nil), db.URL)
		mentions(t, call("sql_query", map[string]any{"database": db.User, "sql": "UPDATE notes SET n = $1 WHERE client = 'psql' AND n = 1 RETURNING client, n", "params": []int{5}}),
			`"columns":["client","n"],"rows":[["psql",5]],"rows_affected":1`, "rows_affected: 1", "[\"client\",\"n\"]\n[\"psql\",5]")
	})
	t.Run("explain", func(t *testing.T) {
		mentions(t, h.ok("service", "explain", "sql", db.User, "INSERT INTO notes VALUES ('a')"), "per_call", "any plain INSERT into notes")
	})
	t.Run("add warns of a superuser", func(t *testing.T) {
		add := func(name, password string) string {
			cmd := h.person("credential", "add", name, "--postgres", db.URL)
			cmd.Stdin = strings.NewReader(password)
			added := h.start(cmd)
			added.succeeds()
			return added.output()
		}
		omits(t, add("ordinary", db.Password), "superuser", "could not")
		mentions(t, add("mistyped", "not-its-password"), "password authentication failed")
		db.Exec(t, "ALTER USER "+db.User+" SUPERUSER")
		mentions(t, add("powerful", db.Password), "superuser")
	})
	h.wantNowhere(db.Password, sh.output(), h.ok("audit", "log", "--json"))
}

func postgresCrashTarget(h *home) crashTarget {
	db := testenv.SharedPostgres(h.t).NewAccount(h.t, "CREATE TABLE seen (id text)")
	h.feed(db.Password, "credential", "add", "granted", "--postgres", db.URL, "--writes", "session")
	h.feed(db.Password, "credential", "add", "carded", "--postgres", db.URL)
	on := func(database string) func(string) client.Call {
		return func(id string) (call client.Call) {
			call.Action, call.Content = pgcall.Query("INSERT INTO seen VALUES ($1)", []pgcall.Param{{Text: &id}}).Action(database)
			return call
		}
	}
	return crashTarget{
		callers: []func(string) client.Call{on("granted"), on("granted"), on("granted"), on("carded"), on("carded")},
		seen: func() map[string]int {
			testenv.Eventually(h.t, "the killed gateways' connections to end", func() bool {
				return db.Exec(h.t, "SELECT count(*) FROM pg_stat_activity WHERE usename = '"+db.User+"'") == "0"
			})
			return decode[map[string]int](h.t, db.Exec(h.t, "SELECT json_object_agg(id, times) FROM (SELECT id, count(*) AS times FROM seen GROUP BY id) s"))
		},
	}
}
