package database

import (
	"fmt"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestCommitsAreDurable(t *testing.T) {
	for url, settings := range map[string]map[string]string{
		"": {"PRAGMA journal_mode": "[wal]", "PRAGMA synchronous": "[2]", "PRAGMA fullfsync": "[1]"},
		testenv.SharedPostgres(t).NewDatabase(t) + "&synchronous_commit=off": {"SHOW synchronous_commit": "[on]"},
	} {
		db, err := Open(t.Context(), t.TempDir(), url, Create)
		if err != nil {
			t.Fatal(err)
		}
		for sql, want := range settings {
			var got string
			if err := db.Query(t.Context(), stmt(sql), func(v Values) bool { got = fmt.Sprint(v); return false }); err != nil || got != want {
				t.Errorf("%s: got %s, %v; want %s", sql, got, err, want)
			}
		}
		db.Close()
	}
}
