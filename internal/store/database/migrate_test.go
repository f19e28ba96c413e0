package database

import (
	"errors"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect opens a database and leaves its schema alone.
func connect(t *testing.T, home, url string) (db DB) {
	t.Helper()
	var err error
	if url != "" {
		db, err = openPostgres(t.Context(), url)
	} else {
		db, err = openSQLite(home, Create)
	}
	must(t, err)
	return db
}

// makeFormat1 makes a database as the first release left it.
func makeFormat1(t *testing.T, home, url string) DB {
	db := connect(t, home, url)
	for _, sql := range append(migrations[0], `CREATE TABLE yett_outcomes (id TEXT PRIMARY KEY)`, `UPDATE yett_format SET version = 1`) {
		must(t, db.Exec(t.Context(), stmt(db.dialect().types.Replace(sql))))
	}
	must(t, db.Exec(t.Context(), stmt(`INSERT INTO yett_head VALUES (1, 7, $1, 0, 'key', 'note')`, []byte("chain"))))
	return db
}

func wantHead(t *testing.T, home, url string, mode Mode) {
	t.Helper()
	db, err := Open(t.Context(), home, url, mode)
	must(t, err)
	defer db.Close()
	must(t, db.Snapshot(t.Context(), func(q Querier) error {
		head, err := ReadHead(t.Context(), q)
		if head.Size != 7 {
			t.Errorf("the head is %+v", head)
		}
		return errors.Join(err, Summaries(t.Context(), q, 1, nil))
	}))
}

func TestAMigrationCutOffAtAnyStepLosesNothing(t *testing.T) {
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			home, url := t.TempDir(), ""
			if kind == "postgres" {
				url = testenv.SharedPostgres(t).NewDatabase(t)
			}
			db := makeFormat1(t, home, url)
			steps := migrationSteps(db, 1)
			must(t, db.Close())
			for last := range steps {
				db := connect(t, home, url)
				must(t, db.beginSchema(t.Context()))
				for _, step := range steps[:last+1] {
					must(t, db.Exec(t.Context(), step))
				}
				must(t, db.Close())
				wantHead(t, home, url, Read)
			}
			wantHead(t, home, url, Write)
			wantHead(t, home, url, Read)
		})
	}
}

func TestARunningNodeOfAnOlderFormatStopsAndSaysWhy(t *testing.T) {
	url := testenv.SharedPostgres(t).NewDatabase(t)
	old := makeFormat1(t, "", url)
	defer old.Close()
	begin := stmt(`SELECT size, chain, epoch, verifier, note FROM yett_head WHERE id = 1 FOR UPDATE`) // As format 1 has it.
	must(t, old.Exec(t.Context(), begin))
	current, err := Open(t.Context(), "", url, Write)
	must(t, err)
	defer current.Close()
	if err := old.Exec(t.Context(), begin); err == nil || !strings.Contains(err.Error(), "upgrade Yett on this node") {
		t.Errorf("a node of format 1 got %v", err)
	}
	must(t, old.Exec(t.Context(), stmt(`UPDATE yett_format SET version = version + 1`)))
	if _, _, err := current.Begin(t.Context()); !errors.Is(err, ErrNewer) {
		t.Errorf("a node of this format got %v from the next", err)
	}
}

// Begin gives up after the documented wait, so its success is the proof.
func TestAFrozenNodeIsDroppedWithinTheWait(t *testing.T) {
	for name, freeze := range map[string]func(*postgresDB) error{
		"between statements": func(*postgresDB) error { return nil },
		"within a statement": func(db *postgresDB) error {
			pipeline := db.conn.PgConn().StartPipeline(t.Context())
			pipeline.SendQueryParams(`SELECT 1`, nil, nil, nil, nil)
			return pipeline.Flush()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := testenv.SharedPostgres(t).NewDatabase(t)
			must(t, makeFormat1(t, "", url).Close())
			var nodes [2]DB
			for i := range nodes {
				db, err := Open(t.Context(), "", url, Write)
				must(t, err)
				defer db.Close()
				nodes[i] = db
			}
			_, _, err := nodes[0].Begin(t.Context())
			must(t, errors.Join(err, freeze(nodes[0].(*postgresDB))))
			_, _, err = nodes[1].Begin(t.Context())
			must(t, err)
		})
	}
}
