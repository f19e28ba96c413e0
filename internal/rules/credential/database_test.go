package credential

import (
	"strings"
	"testing"
)

func TestADatabaseHasOneSpellingAndVerifiedTLSOffLoopback(t *testing.T) {
	for given, want := range map[string]string{
		"\tpostgresql://app@DB.example.com/shop\n":                               "postgres://app@db.example.com:5432/shop",
		"postgres://app@db.example.com:6432?sslmode=prefer":                      "postgres://app@db.example.com:6432/app",
		"postgres://a%40b@[::1]/shop?schema=public":                              "postgres://a%40b@[::1]:5432/shop in the clear",
		"postgres://app@localhost/shop?sslmode=require&channel_binding=require":  "postgres://app@localhost:5432/shop?sslmode=verify-full",
		"postgres://app@db.example.com/shop?sslmode=disable":                     "a database is reached without TLS only on loopback",
		"postgres://app:hunter2@db.example.com/shop":                             "the database's URL holds its password",
		"postgres://app@db.example.com/shop?password=hunter2":                    "the database's URL has an option",
		"postgres://app@db.example.com/shop?schema=billing":                      "the database's URL has an option",
		"postgres://db.example.com/shop":                                         "a database is written",
		"mysql://app@db.example.com/shop":                                        "a database is written",
		"postgres://app@169.254.169.254/shop":                                    "169.254.169.254 is a link-local",
		"postgres://app@db.example.com/shop%00options%00-csearch_path=elsewhere": "the name of the database or its user",
	} {
		c := Credential{Name: "shop", Target: given}
		err := NormalizeDatabase(&c)
		got := c.Target
		if d, _ := ParseDatabase(c.Target); err != nil {
			got = err.Error()
		} else if d.Cleartext {
			got += " in the clear"
		}
		if err == nil && got != want || !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}
