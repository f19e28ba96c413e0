package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

// Relay plays the gateway on a stream that another process has opened, and makes
// that process's calls in s, whatever its hello says. An ask with no purpose gets
// the one given. Seen hears each call's progress and its result.
//
// It returns when either side hangs up, which cancels the call under way.
func (s *Session) Relay(ctx context.Context, conn io.ReadWriteCloser, purpose string, seen func(action.Action, action.Result)) {
	guest := wire.NewStream(conn)
	defer guest.Close()
	if frame, _, err := guest.Read(); err != nil || frame != wire.HelloFrame {
		return
	}
	var welcome wire.Welcome
	gateway, err := s.dial(ctx)
	if err == nil {
		defer gateway.Close()
	} else if !errors.As(err, &welcome.Error) {
		welcome.Error = &wire.Error{Code: wire.Unavailable, Message: err.Error()}
	}
	if errors.Join(err, guest.WriteJSON(wire.WelcomeFrame, welcome), guest.Flush()) != nil {
		return
	}
	var current atomic.Pointer[action.Action]
	current.Store(new(action.Action))
	go pass(gateway.Stream, guest, func(frame wire.Frame, payload []byte) []byte {
		if frame != wire.AskFrame {
			return payload
		}
		ask, err := wire.ParseAsk(payload)
		if err != nil {
			return payload // The gateway refuses it.
		}
		current.Store(&ask.Action)
		ask.Purpose = cmp.Or(ask.Purpose, purpose)
		return ask.Payload()
	})
	pass(guest, gateway.Stream, func(frame wire.Frame, payload []byte) []byte {
		var result action.Result
		if (frame == wire.ProgressFrame || frame == wire.DoneFrame) && json.Unmarshal(payload, &result) == nil {
			seen(*current.Load(), result)
		}
		return payload
	})
}

// pass copies frames through filter, and closes to when from ends.
func pass(to, from *wire.Stream, filter func(wire.Frame, []byte) []byte) {
	defer to.Close()
	for {
		frame, payload, err := from.Read()
		if err != nil || to.Send(frame, filter(frame, payload)) != nil {
			return
		}
	}
}
