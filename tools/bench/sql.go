//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/yett/internal/testenv"
)

func sql(r *rig) {
	psql := testenv.Program(r, "psql", "postgresql") + ` -XAt "$DATABASE_URL" -c `
	db, n := testenv.StartPostgres(r).NewAccount(r, `CREATE TABLE orders AS
		SELECT id, md5(id::text) AS code, id * 0.37 AS total, date '2026-01-01' + id % 365 AS day FROM generate_series(1, 1000000) id;
		ALTER TABLE orders ADD PRIMARY KEY (id); ANALYZE orders`), r.node()
	n.person(db.Password, "credential", "add", "shop", "--postgres", db.URL, "--env", "DATABASE_URL")
	direct := "DATABASE_URL=" + strings.Replace(db.URL, "@", ":"+db.Password+"@", 1)

	without, with := load{r.start([]string{direct}, r.self, "-sql")}, load{n.under(r.self, "-sql")}
	n.granted(func() { with.turn("read")() })
	r.compare("SQL: one row, by pgx", "0.7 ms more", without.turn("read"), with.turn("read"))
	p := n.pair()
	p.without.run("export " + direct)
	p.compare("SQL: one row, by a new psql", "", psql+"'SELECT * FROM orders WHERE id = 7'")
	p.compare("SQL: a million rows, by psql", "2", psql+"'SELECT * FROM orders'")
}

// querySQL prints the time of a one-row read, for each line of standard input.
func querySQL([]string) {
	ctx := context.Background()
	conn, id := must(pgx.Connect(ctx, os.Getenv("DATABASE_URL"))), 0
	read := repeated(timed(func() {
		id++
		check(conn.QueryRow(ctx, "SELECT code FROM orders WHERE id = $1", id).Scan(new(string)))
	}))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(read())
	}
}
