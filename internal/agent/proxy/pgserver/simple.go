package pgserver

import (
	"errors"
	"io"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/yett/internal/platform/lazyregexp"
	"example.com/yett/internal/wire/pgcall"
)

// These only choose how a query is put to the gateway, which parses it properly.
var (
	copyIn     = lazyregexp.New(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*COPY\s.*\bFROM\s+STDIN\b(.*)`)
	binaryCopy = lazyregexp.New(`(?i)\bBINARY\b`)
	deallocate = lazyregexp.New(`(?i)^\s*DEALLOCATE\s+(?:PREPARE\s+)?"?(\w+)"?\s*;?\s*$`)
)

// query answers a message of the simple protocol.
func (c *session) query(sql string) {
	if len(c.steps) > 0 {
		c.run(true)
	}
	if c.skipping {
		return
	}
	if name := deallocate().FindStringSubmatch(sql); name != nil && c.statements[name[1]] != nil {
		delete(c.statements, name[1])
		c.send(&pgproto3.CommandComplete{CommandTag: []byte("DEALLOCATE")})
		c.ready()
		return
	}
	if options := copyIn().FindStringSubmatch(sql); options != nil {
		c.copyIn(sql, binaryCopy().MatchString(options[1]))
	} else {
		c.do(pgcall.Request{SQL: sql}, nil)
	}
	c.unsynced = false
	c.ready()
}

// copyIn asks for the data at once, so that the card and its digest cover it.
func (c *session) copyIn(sql string, isBinary bool) {
	response := &pgproto3.CopyInResponse{}
	if isBinary {
		response.OverallFormat = 1
	}
	c.send(response)
	c.flush()
	data, feed := io.Pipe()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		_ = feed.CloseWithError(c.feedCopy(feed))
	}()
	c.do(pgcall.Request{Protocol: pgcall.Copy, SQL: sql}, data)
	_ = data.Close()
	c.flush() // A client that hears of a refusal stops sending.
	<-fed
}

// feedCopy reads to the end of the client's data, even if nobody wants it.
func (c *session) feedCopy(w io.Writer) error {
	var pending []byte
	for {
		var message []byte
		select {
		case message = <-c.incoming:
		case <-c.life.Done():
		}
		if message == nil {
			return io.ErrUnexpectedEOF
		}
		switch kind, body := message[0], message[pgcall.HeaderSize:]; kind {
		case 'd', 'c':
			// Some clients send a message for each row.
			if pending = append(pending, body...); kind == 'c' || len(pending) >= 32<<10 {
				_, _ = w.Write(pending) // It fails only once the call is over.
				pending = pending[:0]
			}
			if kind == 'c' {
				return nil
			}
		case 'H', 'S':
		default:
			return errors.New("the client gave up: " + strings.TrimSuffix(string(body), "\x00"))
		}
	}
}
