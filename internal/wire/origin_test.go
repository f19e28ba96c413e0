package wire_test

import (
	"testing"

	"example.com/yett/internal/wire"
)

func TestOrigin(t *testing.T) {
	for typed, want := range map[string]string{
		"HTTPS://Yett.Example.com:443/":  "https://yett.example.com",
		"yett.example.com":               "https://yett.example.com",
		"https://yett.example.com:08443": "https://yett.example.com:8443",
		"http://yett.example.com":        "",
		"https://yett.example.com/yett":  "",
		"https://user@yett.example.com":  "",
		"https://yett.example.com:70000": "",
		"":                               "",
	} {
		if got, err := wire.Origin(typed); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gave %v, %v", typed, got, err)
		}
	}
}
