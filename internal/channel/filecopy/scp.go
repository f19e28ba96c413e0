package filecopy

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
)

// In scp's protocol a source sends records, each a line, and a sink acknowledges
// each with a zero byte or refuses it with a line:
//
//	T MTIME 0 ATIME 0   the times of the next file or directory
//	C MODE SIZE NAME    a file; then its content and a zero, acknowledged too
//	D MODE 0 NAME       enter a directory
//	E                   leave it
//	\x01 TEXT           a warning, which is not acknowledged
//
// A source says the same whatever the sink does, short of a refusal. So all that it
// says can be taken down first, shown on a card, and played to the sink afterwards.
var record = lazyregexp.New(`^(?:[CD][0-7]{4} (\d{1,18}) ([^/\n\x00]+)|T\d+ \d+ \d+ \d+|E|[\x01\x02].*)\n$`)

const (
	maxRecord = 8 << 10
	maxDepth  = 256
)

// A File is a file or directory that a source sends.
type File struct {
	// Path is relative to the destination. A directory's ends in a slash.
	Path string
	Size int64
}

// A Transfer passes scp's protocol from a source to a sink. Either may be a stream
// that was taken down, and then has no acknowledgements.
type Transfer struct {
	Source io.Reader
	// SourceAcks takes what a live source waits for.
	SourceAcks io.Writer
	Sink       io.Writer
	// SinkAcks gives a live sink's answers.
	SinkAcks io.Reader
	// Each, if set, sees each file and directory, and returns the content to send.
	Each func(f File, content io.Reader) io.Reader
}

// A Refusal is a sink's reason for not taking something.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrProtocol means that the source does not speak as scp does.
var ErrProtocol = errors.New("that is not scp's protocol: does the account's shell print something as it starts?")

// Run passes everything on. It stops at the sink's first Refusal, since the sink
// would read the content of a file that it has refused as further records.
func (t Transfer) Run() error {
	source, answers := bufio.NewReaderSize(t.Source, maxRecord), bufio.NewReaderSize(t.SinkAcks, maxRecord)
	acknowledge := func() error {
		if t.SinkAcks != nil {
			if err := readAck(answers); err != nil {
				return err
			}
		}
		if t.SourceAcks != nil {
			_, _ = t.SourceAcks.Write([]byte{0}) // A source that has gone shows in the next read.
		}
		return nil
	}
	var dirs []string
	for err := acknowledge(); ; {
		if err != nil {
			return err
		}
		var line []byte
		if line, err = source.ReadSlice('\n'); errors.Is(err, io.EOF) && len(line) == 0 {
			return nil
		} else if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		fields := record().FindStringSubmatch(string(line))
		if fields == nil || fields[2] == ".." || line[0] == 'E' && len(dirs) == 0 || len(dirs) > maxDepth {
			return ErrProtocol
		}
		if _, err = t.Sink.Write(line); err != nil || line[0] < ' ' {
			continue
		}
		if err = acknowledge(); err != nil {
			return err
		}
		switch line[0] {
		case 'D':
			dirs = append(dirs, fields[2]+"/")
			t.content(File{Path: strings.Join(dirs, "")}, strings.NewReader(""))
		case 'E':
			dirs = dirs[:len(dirs)-1]
		case 'C':
			size, _ := strconv.ParseInt(fields[1], 10, 64) // 18 digits fit.
			if err = t.passFile(File{strings.Join(dirs, "") + fields[2], size}, source); err == nil {
				err = acknowledge()
			}
		}
	}
}

func (t Transfer) content(f File, content io.Reader) io.Reader {
	if t.Each == nil {
		return content
	}
	return t.Each(f, content)
}

// passFile passes a file's content and the zero that follows it.
func (t Transfer) passFile(f File, source *bufio.Reader) error {
	if n, err := io.Copy(t.Sink, t.content(f, io.LimitReader(source, f.Size))); err != nil || n < f.Size {
		return fmt.Errorf("%s: %w", f.Path, cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if err := readAck(source); err != nil {
		return fmt.Errorf("%s could not be read whole: %s", f.Path, err.Error())
	}
	_, err := t.Sink.Write([]byte{0})
	return err
}

func readAck(from *bufio.Reader) error {
	switch status, err := from.ReadByte(); {
	case err != nil:
		return Refusal("scp ended early")
	case status == 0:
		return nil
	case status > 2:
		return Refusal(ErrProtocol.Error())
	}
	line, _ := from.ReadSlice('\n')
	return Refusal(strings.TrimSpace(string(line)))
}

// A Listing says what an upload holds.
type Listing struct {
	// Entries counts its files and directories, of which First are the first few.
	First          []File
	Entries, Files int
}

// List reads an upload that was taken down, and names up to limit of its files.
func List(upload io.Reader, limit int) (l Listing, err error) {
	err = Transfer{Source: upload, Sink: io.Discard, Each: func(f File, content io.Reader) io.Reader {
		if l.Entries++; len(l.First) < limit {
			l.First = append(l.First, f)
		}
		if !strings.HasSuffix(f.Path, "/") {
			l.Files++
		}
		return content
	}}.Run()
	return l, err
}
