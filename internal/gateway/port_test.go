package gateway_test

import (
	"io"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

// A quietPort drops what a call says on the way, and notes that it has a card.
type quietPort struct{ carded chan struct{} }

func (quietPort) Body() io.Reader                { return nil }
func (quietPort) Head(wire.Head) error           { return nil }
func (quietPort) Write(wire.Frame, []byte) error { return nil }
func (quietPort) Abort()                         {}
func (quietPort) Flush() error                   { return nil }

func (p quietPort) Progress(action.Result) {
	select {
	case p.carded <- struct{}{}:
	default:
	}
}
