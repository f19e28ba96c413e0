package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/link"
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
	hello  func() wire.Hello
	// life ends with Close.
	life    context.Context
	end     context.CancelFunc
	leasing sync.Once
	lessor  sync.WaitGroup

	mu     sync.Mutex
	idle   []*line
	leases []*line
}

// A line is a stream and, for a remote gateway, the link under it.
type line struct {
	*wire.Stream
	link *link.Conn
}

// inBreak reports whether what is written now may never arrive.
func (l *line) inBreak() bool { return l.link != nil && !l.link.Connected() }

// Session returns this process's session. Child is the pid of the command that
// `yett run` started, and zero for the other doors.
func (c *Client) Session(door wire.Door, child int) *Session {
	s := &Session{client: c, hello: sync.OnceValue(func() wire.Hello {
		hello := wire.Hello{Door: door, Child: child}
		if c.login != nil {
			hello.Instance, hello.Process = rand.Text(), declare(door, child)
		}
		return hello
	})}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close drops the idle streams, and the others as their calls end.
func (s *Session) Close() {
	s.leasing.Do(func() {})
	s.end()
	s.lessor.Wait()
	s.mu.Lock()
	lines := slices.Concat(s.idle, s.leases)
	s.idle, s.leases = nil, nil
	s.mu.Unlock()
	var closing sync.WaitGroup
	for _, l := range lines {
		closing.Go(func() { _ = l.Close() })
	}
	closing.Wait()
}

// pooled returns an idle stream, or nil.
func (s *Session) pooled() *line {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.idle) > 0 {
		l := s.idle[len(s.idle)-1]
		if s.idle = s.idle[:len(s.idle)-1]; !l.inBreak() {
			return l
		}
		// Its node may be dead, and an ask sent there would have an unknown outcome.
		go l.Close()
	}
	return nil
}

func (s *Session) release(l *line) {
	s.mu.Lock()
	keep := s.life.Err() == nil && len(s.idle) < maxIdleStreams
	if keep {
		s.idle = append(s.idle, l)
	}
	s.mu.Unlock()
	if !keep {
		_ = l.Close()
	}
}

// dial opens a stream for a call. A session that holds a lease waits out a short
// break in the network.
func (s *Session) dial(ctx context.Context) (*line, error) {
	for deadline := time.Now().Add(shortBreak); ; {
		l, err := s.open(ctx)
		if err == nil && l.link != nil && s.hello().Door != wire.OneCall {
			s.leasing.Do(func() { s.lessor.Go(s.keepLease) })
		}
		if _, down := errors.AsType[unreachable](err); !down || !s.leased() || time.Now().After(deadline) {
			return l, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(leaseCheck):
		}
	}
}

func (s *Session) open(ctx context.Context) (*line, error) {
	hello := s.hello()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()
	resp, err := s.client.seek(ctx, http.MethodGet, wire.StreamPath, upgradeHeader(), nil)
	conn, err := upgraded(resp, err)
	if err != nil {
		return nil, err
	}
	l := new(line)
	if s.client.login != nil {
		l.link = link.Dial(ctx, conn, s.client.resumer(resp.Header.Get(wire.LinkHeader)), link.Options{})
		conn = l.link
	} else {
		// The gateway is there, and may have to hash the agent's program before its welcome.
		silence.Reset(patience + process.DescribeLimit)
	}
	l.Stream = wire.NewStream(conn)
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	if err := greet(l.Stream, hello); err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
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

func upgradeHeader() http.Header {
	return http.Header{"Connection": {"Upgrade"}, "Upgrade": {wire.StreamProtocol}}
}

// upgraded gives the connection of the answer to a request for a stream.
func upgraded(resp *http.Response, err error) (io.ReadWriteCloser, error) {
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
