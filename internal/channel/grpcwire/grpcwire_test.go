package grpcwire

import (
	"slices"
	"testing"
)

func TestShow(t *testing.T) {
	for body, want := range map[string][]string{
		"\x00\x00\x00\x00\x0d\x0a\x04a\"bc\x12\x05\x08\x96\x01\x10\x01\x00\x00\x00\x00\x00": {`{1: "a\"bc", 2: {1: 150, 2: 1}}`, `{}`},
		"\x00\x00\x00\x00\x05\x0d\x00\x00\x80\x3f":                                          {`{1: bytes 0000803f}`},

		"\x00\x00\x00\x00\x09\x08\x01": nil, "\x01\x00\x00\x00\x02\x08\x01": nil, "\x00\x00\x00\x00\x02\x0a\x05": nil, "\x00\x00": nil,
	} {
		if got := Show([]byte(body)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q", body, got)
		}
	}
}
