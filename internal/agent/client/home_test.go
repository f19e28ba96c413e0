package client

import "testing"

func TestHome(t *testing.T) {
	t.Setenv("HOME", "/home/sre-one")
	for given, want := range map[string]string{"": "/home/sre-one/.yett", "~/work": "/home/sre-one/work", "/srv/~/yett/": "/srv/~/yett"} {
		t.Setenv("YETT_HOME", given)
		if got, err := Home(); got != want || err != nil {
			t.Errorf("%q gave %q, %v", given, got, err)
		}
	}
}
