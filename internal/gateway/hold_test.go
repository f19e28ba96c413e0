package gateway

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestANodeHoldsOnlySoManyBytes(t *testing.T) {
	l := new(limits)
	l.heldBytes.Store(maxHeldBytes - 4)
	c := &call{session: new(Session), hold: &hold{from: strings.NewReader("12345"), limits: l}}
	if _, err := io.ReadAll(c.hold); !errors.Is(err, errNoRoom) {
		t.Errorf("reading past the node's room gave %v", err)
	}
	if c.dropSpool(); l.heldBytes.Load() != maxHeldBytes-4 {
		t.Errorf("%d bytes were not given back", l.heldBytes.Load()-(maxHeldBytes-4))
	}
}
