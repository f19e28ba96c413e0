package database

import "testing"

func TestAURLWhosePasswordWouldBeQuotedIsRefused(t *testing.T) {
	for url, valid := range map[string]bool{
		"postgres://yett:a%40b%2Fc@db/yett?sslmode=require&application_name=a@b": true,
		"host=db user=yett password=a@b://c":                                     true,
		"postgres://yett:a@b@db/yett":                                            false,
		"postgres://yett:12/b@db/yett":                                           false,
		`"postgres://yett:secret@db/yett?sslmode=require"`:                       false,
		" postgres://yett:secret@db/yett?sslmode=require":                        false,
	} {
		db, err := openPostgres(t.Context(), url) // It connects only when it is used.
		if (err == nil) != valid {
			t.Errorf("%s gave %v", url, err)
		}
		if err == nil {
			_ = db.Close()
		}
	}
}
