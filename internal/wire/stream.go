package wire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"example.com/yett/internal/action"
)

// A GET of StreamPath that upgrades to StreamProtocol opens a stream. After a
// Hello it carries calls, one at a time, so that a slow one holds up no other:
//
//	door:    Ask [Data]         [Data... End]       [Cancel]
//	gateway:     Progress... [Continue]  [Head] Data... Stderr... Done
//
// A body of up to MaxInline bytes follows its Ask in one Data frame. A longer
// one waits for Continue, so that the gateway sees a hang-up while a card is open.
const (
	StreamPath     = "/v1/stream"
	StreamProtocol = "yett/2"
	MaxInline      = 1 << 20
)

// A Frame is a frame's first byte, which says what it is. Four bytes of length follow.
type Frame byte

// The frames, with what each carries.
const (
	HelloFrame    Frame = 'H' // Hello
	WelcomeFrame  Frame = 'W' // Welcome; in answer to an Ask, that it was not taken and the stream is over
	AskFrame      Frame = 'A' // Ask.Payload
	DataFrame     Frame = 'D' // bytes of a body, or of standard input or output
	EndFrame      Frame = 'E'
	CancelFrame   Frame = 'X'
	ProgressFrame Frame = 'P' // action.Result
	ContinueFrame Frame = 'C'
	HeadFrame     Frame = 'R' // Head
	StderrFrame   Frame = 'S' // bytes
	DoneFrame     Frame = 'Z' // action.Result
)

// Door is the front door that a session uses.
type Door string

// The doors. A session of OneCall ends with its first call.
const (
	MCP     Door = "mcp"
	Run     Door = "run"
	OneCall Door = "call"
	Guard   Door = "guard"
)

// Hello opens a stream. On the socket the kernel says who is calling, and only
// Door, Child and Sandboxed count.
type Hello struct {
	Door Door `json:"door"`
	// Child is the pid of the command that `yett run` started.
	Child int `json:"child,omitempty"`
	// Sandboxed says that Child is confined.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// Instance is a random id that a remote session's streams share, and
	// Process is what its machine says of it.
	Instance string          `json:"instance,omitempty"`
	Process  *action.Process `json:"process,omitempty"`
}

// Welcome answers Hello.
type Welcome struct {
	Error *Error `json:"error,omitempty"`
}

// An Ask starts a call. Asking again with an id that the gateway has seen never
// makes a second request: the answer is what became of the first.
type Ask struct {
	ID      string        `json:"id"`
	Action  action.Action `json:"action"`
	Purpose string        `json:"purpose,omitempty"`
	// Length is the body's: 0 for none, -1 if unknown.
	Length int64 `json:"length,omitempty"`
	Inline bool  `json:"inline,omitempty"`
	// FromTool marks a call by an unmodified tool. What it sent in the
	// credential's place is dropped, where another call would be refused.
	FromTool bool `json:"from_tool,omitempty"`
	// Join starts no call. It puts on the record that the front door answers a
	// repeat of the action with the request ID, which the session made earlier.
	Join bool `json:"join,omitempty"`
	// Service is the service whose owner decides on a Review.
	Service string `json:"service,omitempty"`
}

// A Stream reads and writes frames. One goroutine may read while several write.
type Stream struct {
	conn    io.ReadWriteCloser
	r       *bufio.Reader
	payload []byte

	mu sync.Mutex
	w  *bufio.Writer
}

// NewStream frames conn.
func NewStream(conn io.ReadWriteCloser) *Stream {
	return &Stream{conn: conn, r: bufio.NewReaderSize(conn, 8<<10), w: bufio.NewWriterSize(conn, 8<<10)}
}

// Read returns the next frame. Its payload is good until the next Read.
func (s *Stream) Read() (Frame, []byte, error) {
	header, err := s.r.Peek(5)
	if err != nil {
		return 0, nil, err
	}
	frame, size := Frame(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	if size > MaxInline {
		return 0, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, MaxInline)
	}
	_, _ = s.r.Discard(5)
	if size > cap(s.payload) {
		s.payload = make([]byte, size)
	}
	_, err = io.ReadFull(s.r, s.payload[:size])
	return frame, s.payload[:size], err
}

// Idle reports whether the next Read may have to wait.
func (s *Stream) Idle() bool { return s.r.Buffered() == 0 }

// Write queues a frame of at most MaxInline bytes. Flush sends it.
func (s *Stream) Write(frame Frame, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	header := binary.BigEndian.AppendUint32(append(s.w.AvailableBuffer(), byte(frame)), uint32(len(payload)))
	_, _ = s.w.Write(header) // A bufio.Writer repeats its error.
	_, err := s.w.Write(payload)
	return err
}

// WriteJSON queues a frame that carries v.
func (s *Stream) WriteJSON(frame Frame, v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.Write(frame, payload)
}

// Flush sends what is queued, and reports any earlier failure to write.
func (s *Stream) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Flush()
}

// Send writes a frame and flushes.
func (s *Stream) Send(frame Frame, payload []byte) error {
	if err := s.Write(frame, payload); err != nil {
		return err
	}
	return s.Flush()
}

// Close closes the connection.
func (s *Stream) Close() error { return s.conn.Close() }
