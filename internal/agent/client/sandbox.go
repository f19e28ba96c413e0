package client

import (
	"context"
	"sync"

	"example.com/yett/internal/wire"
)

// SandboxedSession is the Session of a `yett run` that has confined child.
func (c *Client) SandboxedSession(child int) *Session {
	s := c.Session(wire.Run, child)
	plain := s.hello
	s.hello = sync.OnceValue(func() wire.Hello {
		hello := plain()
		hello.Sandboxed = true
		return hello
	})
	return s
}

// RecordHosts puts hosts on the session's record.
func (s *Session) RecordHosts(ctx context.Context, uses []wire.HostUse) error {
	_, err := Do(ctx, s.client, wire.RecordHosts, wire.HostUses{Hello: s.hello(), Uses: uses})
	if err == nil && s.client.login != nil {
		// A remote session lasts only while it holds a stream.
		s.leasing.Do(func() { s.lessor.Go(s.keepLease) })
	}
	return err
}
