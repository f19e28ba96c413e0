// Package storetest gives tests real places to keep a store, and makes the
// database fail.
package storetest

import (
	"os"
	"testing"

	"example.com/yett/internal/store"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/testenv"
)

// Location returns an empty location: on SQLite, or on PostgreSQL if
// YETT_TEST_STORE is "postgres".
func Location(t testing.TB) store.Location {
	t.Helper()
	if os.Getenv("YETT_TEST_STORE") == "postgres" {
		return Postgres(t)
	}
	return SQLite(t)
}

// SQLite returns an empty home.
func SQLite(t testing.TB) store.Location {
	t.Helper()
	return store.Location{Home: testenv.ShortDir(t)}
}

// Postgres returns an empty home and a new database, on a server that the whole
// test binary shares.
func Postgres(t testing.TB) store.Location {
	t.Helper()
	return store.Location{Home: testenv.ShortDir(t), DatabaseURL: testenv.SharedPostgres(t).NewDatabase(t)}
}

// Peer returns another node's location: a new home and the same database.
func Peer(t testing.TB, loc store.Location) store.Location {
	t.Helper()
	return store.Location{Home: testenv.ShortDir(t), DatabaseURL: loc.DatabaseURL}
}

// Exec runs one SQL statement behind the store's back. Arguments are $1, $2 and
// so on, each once and in order; numbers are int64.
func Exec(t testing.TB, loc store.Location, sql string, args ...any) {
	t.Helper()
	db := open(t, loc)
	defer db.Close()
	if err := db.Exec(t.Context(), database.Statement{SQL: sql, Args: args}); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// Atomically runs SQL statements behind the store's back, so that a running store
// sees all of them or none.
func Atomically(t testing.TB, loc store.Location, sql ...string) {
	t.Helper()
	db := open(t, loc)
	defer db.Close()
	statements := make([]database.Statement, len(sql))
	for i := range sql {
		statements[i].SQL = sql[i]
	}
	_, _, err := db.Begin(t.Context())
	if err == nil {
		err = db.Commit(t.Context(), statements...)
	}
	if err != nil {
		t.Fatalf("%q: %v", sql, err)
	}
}

func open(t testing.TB, loc store.Location) database.DB {
	t.Helper()
	db, err := database.Open(t.Context(), loc.Home, loc.DatabaseURL, database.Write)
	if err != nil {
		t.Fatal(err)
	}
	return db
}
