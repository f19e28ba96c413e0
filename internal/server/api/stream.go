package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	helloTimeout = 10 * time.Second
	lastWords    = 2 * time.Second
)

// stream upgrades a connection on the socket, and serves an agent's calls on it.
func (s *server) stream(w http.ResponseWriter, r *http.Request) {
	caller, err := s.agent(r)
	if err != nil {
		s.refuse(w, err)
	} else if conn := s.upgrade(w, http.Header{}); conn != nil {
		defer conn.Close()
		if socket, ok := conn.(*net.UnixConn); ok {
			// With room for a few frames, both ends of a download work at once.
			_ = socket.SetWriteBuffer(wire.MaxInline)
		}
		s.converse(caller, wire.NewStream(conn))
	}
}

// agent identifies the sender of a request for a stream.
func (s *server) agent(r *http.Request) (state.Caller, error) {
	caller, err := s.identify(r, wire.Agents)
	if err == nil && !strings.EqualFold(r.Header.Get("Upgrade"), wire.StreamProtocol) {
		err = wire.Errorf(wire.Invalid, "this gateway speaks %s: use the same version of yett on both sides, and have any proxy pass on the Upgrade header", wire.StreamProtocol)
	}
	return caller, err
}

// upgrade takes over w's connection. If it returns nil, the request is over.
func (s *server) upgrade(w http.ResponseWriter, header http.Header) net.Conn {
	conn, out, err := http.NewResponseController(w).Hijack()
	if err != nil {
		s.refuse(w, err)
		return nil
	}
	_ = conn.SetDeadline(time.Time{})
	header.Set("Connection", "Upgrade")
	header.Set("Upgrade", wire.StreamProtocol)
	switching := http.Response{StatusCode: http.StatusSwitchingProtocols, ProtoMajor: 1, ProtoMinor: 1, Header: header}
	if errors.Join(switching.Write(out), out.Flush()) != nil {
		_ = conn.Close()
		return nil
	}
	return conn
}

// converse greets an agent and serves its calls, until either side goes.
func (s *server) converse(caller state.Caller, stream *wire.Stream) {
	session, err := s.greet(caller, stream)
	var welcome wire.Welcome
	if err != nil {
		welcome.Error = s.refusal(err)
	} else {
		defer session.Detach()
	}
	if errors.Join(err, stream.WriteJSON(wire.WelcomeFrame, welcome), stream.Flush()) != nil {
		return
	}

	calls := make(chan *port)
	go func() {
		defer close(calls)
		read(stream, calls)
	}()
	defer stream.Close()
	// When the session ends, a call under way is cancelled, and has a moment in
	// which to tell its agent what became of it.
	life := session.Life()
	defer context.AfterFunc(life, func() { time.AfterFunc(lastWords, func() { _ = stream.Close() }) })()
	for reused, ended := false, life.Done(); ; reused = true {
		select {
		case <-ended:
			ended = nil
			_ = stream.Close()
		case p, more := <-calls:
			if !more {
				return
			}
			if ended == nil || reused && !caller.Local && s.Gateway.OtherIsReady() {
				s.decline(p)
			} else if s.answer(session, p) != nil {
				_ = stream.Close()
			}
		}
	}
}

// decline withdraws the stream's welcome, which tells the agent that its ask was
// not taken. It asks again on a new stream, and so reaches a node that is ready.
func (s *server) decline(p *port) {
	p.finish()
	_ = errors.Join(p.stream.WriteJSON(wire.WelcomeFrame, wire.Welcome{Error: s.refusal(errNotReady)}), p.stream.Flush(), p.stream.Close())
}

func (s *server) answer(session *gateway.Session, p *port) error {
	defer context.AfterFunc(session.Life(), p.hangUp)()
	result := s.Gateway.Call(p.ctx, session, p.ask, p.content, p)
	p.finish()
	return errors.Join(p.stream.WriteJSON(wire.DoneFrame, result), p.stream.Flush())
}

func (s *server) greet(caller state.Caller, stream *wire.Stream) (*gateway.Session, error) {
	silence := time.AfterFunc(helloTimeout, func() { _ = stream.Close() })
	frame, payload, err := stream.Read()
	silence.Stop() // Attach may take longer, to hash the agent's program.
	var hello wire.Hello
	if err != nil || frame != wire.HelloFrame || json.Unmarshal(payload, &hello) != nil {
		return nil, wire.Errorf(wire.Invalid, "a stream starts with a hello")
	}
	return s.Gateway.Attach(caller, hello)
}

// read hands on each ask, and feeds the call under way. It returns when the
// agent hangs up or breaks the protocol, and either cancels that call.
func read(stream *wire.Stream, calls chan<- *port) {
	current := newPort(stream)
	current.finish()
	defer func() { current.hangUp() }()
	for {
		frame, payload, err := stream.Read()
		if err != nil {
			return
		}
		switch frame {
		case wire.AskFrame:
			next := newPort(stream)
			if !current.finished() || next.readAsk(payload) != nil {
				next.finish()
				return
			}
			current = next
			calls <- current
		case wire.DataFrame, wire.EndFrame:
			if !current.feed(frame, payload) {
				return
			}
		case wire.CancelFrame:
			current.hangUp()
		default:
			return
		}
	}
}

// A port is one call on a stream.
type port struct {
	stream  *wire.Stream
	ask     wire.Ask
	content []byte
	ctx     context.Context
	cancel  context.CancelFunc

	mu   sync.Mutex
	body *io.PipeWriter
	done bool
}

func newPort(stream *wire.Stream) *port {
	p := &port{stream: stream}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

func (p *port) readAsk(payload []byte) (err error) {
	if p.ask, err = wire.ParseAsk(payload); err != nil || !p.ask.Inline {
		return err
	}
	frame, content, err := p.stream.Read()
	if err == nil && frame != wire.DataFrame {
		return errors.New("an inline body is missing")
	}
	p.content = bytes.Clone(content)
	return err
}

// feed passes on a piece of the body, and reports false if none was asked for.
func (p *port) feed(frame wire.Frame, payload []byte) bool {
	p.mu.Lock()
	body := p.body
	p.mu.Unlock()
	switch {
	case body == nil:
		return false
	case frame == wire.EndFrame:
		_ = body.Close()
	default:
		_, _ = body.Write(payload) // A call that is over needs no more.
	}
	return true
}

var errHungUp = errors.New("the agent hung up")

func (p *port) hangUp() {
	p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.body != nil {
		p.body.CloseWithError(errHungUp)
	}
}

// finish ends the call's use of the stream, before its result is written.
func (p *port) finish() {
	p.hangUp()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = true
}

func (p *port) finished() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.done
}

func (p *port) Body() io.Reader {
	r, w := io.Pipe()
	p.mu.Lock()
	p.body = w
	p.mu.Unlock()
	if p.ctx.Err() != nil || p.stream.Send(wire.ContinueFrame, nil) != nil {
		p.hangUp()
	}
	return r
}

func (p *port) Progress(result action.Result) {
	if errors.Join(p.stream.WriteJSON(wire.ProgressFrame, result), p.stream.Flush()) != nil {
		p.hangUp()
	}
}

func (p *port) Head(head wire.Head) error { return p.stream.WriteHead(head) }

func (p *port) Write(frame wire.Frame, data []byte) error {
	for chunk := range slices.Chunk(data, wire.MaxInline) {
		if p.finished() {
			return errHungUp
		}
		if err := p.stream.Write(frame, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (p *port) Abort() {
	if !p.finished() {
		_ = p.stream.Close()
	}
}

func (p *port) Flush() error { return p.stream.Flush() }
