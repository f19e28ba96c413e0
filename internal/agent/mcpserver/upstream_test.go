package mcpserver

import (
	"regexp"
	"strings"
	"testing"
)

func TestEveryUpstreamToolGetsANameOfItsOwnThatClientsTake(t *testing.T) {
	taken, long := map[string]bool{}, strings.Repeat("x", 60)
	for _, pair := range [][2]string{{"a", "b_c"}, {"a", "b.c"}, {"a", "b/c"}, {"a", "b__c"}, {"a__b", "c"}, {"a_", "b"}, {"a", "_b"}, {"a.b", "c"}, {"a", long + "1"}, {"a", long + "2"}} {
		name := upstreamName(pair[0], pair[1])
		if taken[name] || !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString("mcp__yett__"+name) {
			t.Errorf("%q is named %s", pair, name)
		}
		taken[name] = true
	}
	if !taken["a__b_c"] {
		t.Error("a plain name was altered")
	}
}
