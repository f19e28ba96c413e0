package termcard

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A Key is what one key sends.
type Key string

// The keys that send something other than a letter.
const (
	Enter     Key = "\r"
	Tab       Key = "\t"
	Escape    Key = "\x1b"
	Interrupt Key = "\x03"
	Up        Key = "\x1b[A"
	Down      Key = "\x1b[B"
	PageUp    Key = "\x1b[5~"
	PageDown  Key = "\x1b[6~"
)

var keystroke = regexp.MustCompile(`(?s)\x1b(?:\[[0-9;]*|O)?.?|.`)

// A Screen is a terminal in raw mode, on its alternate screen.
type Screen struct {
	in, out *os.File
	before  *term.State
	last    string
}

// OpenScreen takes over a terminal until Close.
func OpenScreen(in, out *os.File) (*Screen, error) {
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	_, _ = out.WriteString("\x1b[?1049h\x1b[?25l") // Show reports a terminal that has gone.
	return &Screen{in: in, out: out, before: before}, nil
}

// Close gives the terminal back as it was.
func (s *Screen) Close() error {
	_, err := s.out.WriteString("\x1b[?25h\x1b[?1049l")
	return errors.Join(err, term.Restore(int(s.in.Fd()), s.before))
}

// Size is the terminal's, or the customary one if it has none.
func (s *Screen) Size() (width, height int) {
	if width, height, _ = term.GetSize(int(s.out.Fd())); width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// Show replaces what is on the screen.
func (s *Screen) Show(lines []string) error {
	// Each line is erased before it is written: afterwards, a full one would lose
	// its last character.
	frame := "\x1b[H\x1b[2K" + strings.Join(lines, "\r\n\x1b[2K")
	if _, height := s.Size(); len(lines) < height {
		frame += "\r\n\x1b[J"
	}
	if frame == s.last {
		return nil
	}
	s.last = frame
	_, err := s.out.WriteString(frame)
	return err
}

// Ring sounds the bell.
func (s *Screen) Ring() { _, _ = s.out.WriteString("\a") }

// Keys waits up to a time for keys. If it returns none, none was waiting: nothing
// reads ahead of it.
func (s *Screen) Keys(wait time.Duration) (keys []Key, err error) {
	fd, ready := int(s.in.Fd()), 0
	// macOS cannot poll a terminal, but can select on one.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		var set unix.FdSet
		set.Set(fd)
		ready, err = unix.Select(fd+1, &set, nil, nil, new(unix.NsecToTimeval(wait.Nanoseconds())))
	}
	if err != nil || ready == 0 {
		return nil, err
	}
	typed := make([]byte, 4096)
	n, err := s.in.Read(typed)
	if errors.Is(err, io.EOF) {
		return []Key{Interrupt}, nil
	}
	for _, key := range keystroke.FindAllString(string(typed[:n]), -1) {
		keys = append(keys, Key(strings.Replace(key, "\n", "\r", 1)))
	}
	return keys, err
}
