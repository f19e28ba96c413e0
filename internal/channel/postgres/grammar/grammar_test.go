package grammar

import (
	"fmt"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestClasses(t *testing.T) {
	var p Parser
	defer p.Close()
	effects := []string{"control", "read", "insert", "write", "password"}
	for sql, want := range map[string]string{
		"-- ping":                                "control: ",
		"BEGIN ISOLATION LEVEL SERIALIZABLE":     "control: ",
		"SET TRANSACTION READ ONLY":              "control: ",
		"SET TIME ZONE 'UTC'":                    "control: ",
		"SET NAMES 'utf8'":                       "control: ",
		"select count(*), lower(a) from s.t":     "read: select s.t",
		"SELECT e.key FROM jsonb_each('{}') e":   "read: select",
		"SELECT g.n, (a)[1] FROM unnest(a) g(n)": "read: select",
		"EXPLAIN DELETE FROM t":                  "read: select t",
		"COPY t TO STDOUT":                       "read: select t",
		"DECLARE c CURSOR FOR TABLE t":           "read: select t",
		"SELECT 'é'; DROP TABLE a, b.c":          "read: select; write: drop a, drop b.c",

		`INSERT INTO "T" VALUES ($1, now()) ON CONFLICT DO NOTHING RETURNING id`: `insert: insert "T"`,
		"INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2":           "write: insert t, update t",
		"INSERT INTO t SELECT * FROM u":                                          "write: insert t, select u",
		"INSERT INTO t VALUES (f())":                                             "write: insert t, call f",
		"WITH d AS (DELETE FROM u) INSERT INTO t VALUES (1)":                     "write: insert t, delete u",

		// A read-only transaction refuses these.
		"WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d": "write: delete t, select d",
		"DO $$ BEGIN DELETE FROM t; END $$":                     "write: call",
		"EXPLAIN ANALYZE DELETE FROM t":                         "write: delete t",
		"SELECT adds_a_row()":                                   "write: call adds_a_row",
		"SELECT nextval('s')":                                   "write: call nextval",
		"SET TRANSACTION READ WRITE":                            "write: set",
		// It lets these through.
		"RESET transaction_read_only":                            "write: set",
		"SELECT set_config('transaction_read_only', null, true)": "write: call set_config",
		"SELECT pg_catalog.pg_terminate_backend(1)":              "write: call pg_catalog.pg_terminate_backend",
		"SELECT 1 FROM t ORDER BY pg_reload_conf()":              "write: call pg_reload_conf, select t",
		"COPY t TO '/tmp/t'":                                     "write: select t, other t",
		"SELECT lo_from_bytea(0, '')":                            "write: call lo_from_bytea",
		"LOCK TABLE t":                                           "write: lock t",
		"NOTIFY c":                                               "write: other",

		"SELECT (1).pg_terminate_backend":                      "write: call pg_terminate_backend",
		"SELECT x.pg_terminate_backend FROM abs(1) x":          "write: call pg_terminate_backend",
		"SELECT abs.pg_terminate_backend FROM abs(1)":          "write: call pg_terminate_backend",
		"SELECT int4.pg_terminate_backend FROM CAST(1 AS int)": "write: call pg_terminate_backend",
		"SELECT public.lower('a')":                             "write: call public.lower",
		"EXPLAIN SELECT f()":                                   "write: call f",
		"SELECT * INTO u FROM t":                               "write: create u, select t",
		"(SELECT 1 FROM t FOR UPDATE) UNION SELECT 2":          "write: lock, select t",
		"SELECT * FROM pg_shadow":                              "write: other pg_shadow, select pg_shadow",
		"COPY pg_authid TO STDOUT":                             "write: other pg_authid, select pg_authid",
		"COPY (DELETE FROM t RETURNING *) TO STDOUT":           "write: delete t",
		"COPY t FROM STDIN":                                    "write: copy t",
		"DECLARE c CURSOR WITH HOLD FOR SELECT 1":              "write: select, other",
		`SET search_path = "$user", public`:                    "control: ",
		"SET search_path = billing":                            "write: set",
		"SET ROLE admin":                                       "write: set",
		"SET standard_conforming_strings = off":                "write: set",
		"SET client_encoding = 'SJIS'":                         "write: set",
		"COMMIT PREPARED 'x'":                                  "write: other",
		"ALTER USER me PASSWORD 'known'":                       "password: password",
		"SELEC 1":                                              "write: other",
		"SELECT 1\x00; DROP TABLE t":                           "write: other",
		"SELECT " + strings.Repeat("1+", 20_000) + "1":         "write: other",
	} {
		var got []string
		for _, s := range p.Parse(sql) {
			var uses []string
			for _, u := range s.Uses {
				uses = append(uses, strings.TrimSpace(u.Kind+" "+u.Object()))
			}
			got = append(got, fmt.Sprint(effects[s.Effect], ": ", strings.Join(uses, ", ")))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%.80s: got %q, want %s", sql, got, want)
		}
	}
}

func TestTheCompiledParserTakesOver(t *testing.T) {
	t.Parallel()
	var p Parser
	defer p.Close()
	n := 0
	testenv.Eventually(t, "the compiled parser", func() bool {
		done := p.compiled.answered.Load() && !p.interpreted.answered.Load()
		n++
		if s := p.Parse(fmt.Sprintf("SELECT %d -- %s", n, strings.Repeat("x", 1000))); s[0].Effect != Read {
			t.Fatalf("statement %d became %+v", n, s)
		}
		return done
	})
}

// BenchmarkParse is of statements that the parser has not seen.
func BenchmarkParse(b *testing.B) {
	var p Parser
	defer p.Close()
	p.compile()
	for n := 0; b.Loop(); n++ {
		p.Parse(fmt.Sprint("SELECT id, lower(note) FROM orders o JOIN users u USING (id) WHERE o.id = ", n))
	}
}
