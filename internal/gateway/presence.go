package gateway

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	// maxSessions bounds the processes that are present on one node.
	maxSessions = 4096
	maxStreams  = 1024
	// linger keeps a remote session present between two of its streams.
	linger = time.Second
)

// A Session is a process that is present on this node: a local one until it
// exits, a remote one while it holds a stream.
type Session struct {
	g         *Gateway
	asker     wire.Asker
	local     process.ID
	deviceKey string
	// life ends with the session's presence.
	life context.Context
	end  context.CancelFunc

	streams int // guarded by g.mu
	spools  atomic.Int32
	asked   atomic.Bool
	memory  channel.Memory
}

// Attach finds or makes the session of a caller who has opened a stream. Its id
// follows from what the kernel or the device key says, never from the caller's
// word, so a process that is refused stays refused however often it connects.
func (g *Gateway) Attach(c state.Caller, hello wire.Hello) (*Session, error) {
	if !slices.Contains([]wire.Door{wire.MCP, wire.Run, wire.OneCall, wire.Guard}, hello.Door) {
		return nil, wire.Errorf(wire.Invalid, "unknown front door")
	}
	s := &Session{g: g, local: c.Process, deviceKey: c.DeviceKey, asker: wire.Asker{Door: hello.Door}}
	s.asker.SessionID = "ses_" + state.HashKey(fmt.Sprint(c.Process))[:16]
	if !c.Local {
		if c.DeviceKey == "" || hello.Process == nil || len(hello.Instance) < 16 {
			return nil, wire.Errorf(wire.Unauthenticated, "a remote agent needs an enrolled machine: run `yett login URL`")
		}
		s.asker.SessionID = "ses_" + state.HashKey(c.DeviceKey + hello.Instance)[:16]
		s.asker.Process, s.asker.Sandboxed = declared(*hello.Process), sandboxOf(c, hello)
	} else if !g.present(s.asker.SessionID) {
		s.asker.Process, s.asker.Sandboxed = describe(c.Process, hello), sandboxOf(c, hello)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if known := g.sessions[s.asker.SessionID]; known != nil {
		if known.streams >= maxStreams {
			return nil, wire.Errorf(wire.TooMany, "this session has %d calls under way, which is the limit", maxStreams)
		}
		known.streams++
		return known, nil
	}
	if len(g.sessions) >= maxSessions {
		return nil, wire.Errorf(wire.TooMany, "the gateway has %d sessions, which is the limit", maxSessions)
	}
	s.streams, g.sessions[s.asker.SessionID] = 1, s
	s.life, s.end = context.WithCancel(g.Life)
	if c.Local {
		go func() {
			_ = s.local.Wait(s.life) // If the process cannot be watched, its session ends.
			g.mu.Lock()
			defer g.mu.Unlock()
			s.leave()
		}()
	}
	return s, nil
}

// Life ends when the session's process is gone. Its streams must then close.
func (s *Session) Life() context.Context { return s.life }

// Detach says that one of the session's streams has closed.
func (s *Session) Detach() {
	s.g.mu.Lock()
	defer s.g.mu.Unlock()
	if s.streams--; s.streams > 0 || s.deviceKey == "" {
		return
	}
	time.AfterFunc(linger, func() {
		s.g.mu.Lock()
		defer s.g.mu.Unlock()
		if s.streams == 0 {
			s.leave()
		}
	})
}

// leave needs s.g.mu.
func (s *Session) leave() {
	if s.g.sessions[s.asker.SessionID] == s {
		delete(s.g.sessions, s.asker.SessionID)
	}
	s.end()
	s.memory.Forget()
	s.g.ReconcileSoon()
}

func (g *Gateway) present(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sessions[id] != nil
}

// describe gives the process that a person knows a session by: the command of
// `yett run`, or the client that started another front door. Any other program
// on the socket is shown as itself, so that it cannot pass for its parent.
func describe(peer process.ID, hello wire.Hello) action.Process {
	// Describing reads a whole executable, and the agent will not wait for two.
	self, isYett := sync.OnceValue(peer.Describe), peer.IsYett()
	if hello.Door == wire.Guard || !isYett && self().Basis == action.Verified {
		return self()
	}
	subject, err := peer.Parent()
	if hello.Door == wire.Run {
		if subject, err = process.Find(hello.Child); err == nil && !subject.DescendsFrom(peer) {
			return self()
		}
	}
	if err != nil {
		return self()
	}
	described := subject.Describe()
	if described.User == "" || !sameUser(peer, subject) {
		described.User = self().User
	}
	if !isYett {
		described.Basis = action.Declared
	}
	return described
}

func sameUser(a, b process.ID) bool {
	first, errA := a.UID()
	second, errB := b.UID()
	return errA == nil && errB == nil && first == second
}

// declared bounds what a remote machine says of its process.
func declared(p action.Process) action.Process {
	p.Basis, p.Chain = action.Declared, slices.Clone(p.Chain[:min(len(p.Chain), 16)])
	for i, name := range p.Chain {
		p.Chain[i] = action.Clip(name, 64)
	}
	for _, text := range []*string{&p.User, &p.Executable, &p.Script, &p.SHA256, &p.Supplier} {
		*text = action.Clip(*text, 256)
	}
	return p
}
