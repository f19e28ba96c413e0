package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"example.com/yett/internal/wire"
)

const (
	maxIdleStreams = 64
	// patience bounds the wait for a gateway that has nothing to ask a person.
	patience = 15 * time.Second
)

// A Session makes this process's calls. It connects when it first needs to, and
// again after the gateway restarts. It is safe for concurrent use.
type Session struct {
	client *Client
	hello  wire.Hello

	mu     sync.Mutex
	idle   []*wire.Stream
	closed bool
}

// Session returns this process's session. Child is the pid of the command that
// `yett run` started, and zero for the other doors.
func (c *Client) Session(door wire.Door, child int) *Session {
	return &Session{client: c, hello: wire.Hello{Door: door, Child: child}}
}

// Close drops the idle streams, and the others as their calls end.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stream := range s.idle {
		_ = stream.Close()
	}
	s.idle, s.closed = nil, true
}

// pooled returns an idle stream, or nil.
func (s *Session) pooled() *wire.Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return nil
	}
	stream := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return stream
}

func (s *Session) release(stream *wire.Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.idle) >= maxIdleStreams {
		_ = stream.Close()
		return
	}
	s.idle = append(s.idle, stream)
}

func (s *Session) dial(ctx context.Context) (*wire.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := s.client.upgrade(ctx)
	if err != nil {
		return nil, err
	}
	stream := wire.NewStream(conn)
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if err := greet(stream, s.hello); err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

func greet(stream *wire.Stream, hello wire.Hello) error {
	if err := errors.Join(stream.WriteJSON(wire.HelloFrame, hello), stream.Flush()); err != nil {
		return err
	}
	_, payload, err := stream.Read()
	if err != nil {
		return err
	}
	var welcome wire.Welcome
	if err := json.Unmarshal(payload, &welcome); err != nil {
		return err
	}
	if welcome.Error != nil {
		return welcome.Error
	}
	return nil
}

func (c *Client) upgrade(ctx context.Context) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+wire.StreamPath, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", wire.StreamProtocol)
	resp, err := c.send(req, http.StatusSwitchingProtocols)
	if err != nil {
		return nil, err
	}
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		_ = resp.Body.Close()
		return nil, errors.New("the gateway did not open a stream")
	}
	return conn, nil
}
