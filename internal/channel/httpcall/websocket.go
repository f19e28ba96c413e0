package httpcall

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"

	"example.com/yett/internal/secret/mask"
)

func askUpgrade(h http.Header) {
	h.Set("Connection", "Upgrade")
	h.Set("Upgrade", "websocket")
}

// openWebSocket joins the call's Body and the answer's to the connection.
func (x *exchange) openWebSocket(ctx context.Context, answer *http.Response) (*Response, error) {
	socket, ok := answer.Body.(interface {
		io.ReadWriteCloser
		CloseWrite() error
	})
	if !ok || !x.upgrade || !strings.EqualFold(answer.Header.Get("Upgrade"), "websocket") || answer.Header.Get("Sec-WebSocket-Extensions") != "" {
		return nil, errors.New("switched to a protocol or extension that was not asked for, and that Yett cannot mask")
	}
	ctx, hangUp := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if x.Body != nil {
		go func() {
			// A failed write shows as a failed read too, after the server's last frames.
			_, _ = io.Copy(socket, x.Body)
			_ = socket.CloseWrite()
		}()
	}
	header := maskHeader(x.masker, answer.Header)
	askUpgrade(header)
	frames := &frameReader{wire: bufio.NewReader(socket), masker: x.masker, message: x.masker.Stream()}
	body := &responseBody{Reader: frames, Closer: closerFunc(hangUp), masker: x.masker}
	return &Response{StatusCode: answer.StatusCode, Header: header, Length: -1, Body: body}, nil
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

// The parts of a frame's first two bytes (RFC 6455, section 5.2).
const (
	finalBit     = 0x80
	reservedBits = 0x70
	controlBit   = 0x08
	opcodeBits   = 0x0f
	maskedBit    = 0x80
	length16     = 126
	length64     = 127

	maxFragment = 64 << 10
)

var errFrame = errors.New("the target sent a WebSocket frame that Yett cannot mask")

// A frameReader reads a server's frames and writes them anew with each message
// masked as one text. Where fragments begin and end may change, as RFC 6455
// allows when there is no extension.
type frameReader struct {
	wire    *bufio.Reader
	masker  *mask.Masker
	message *mask.Stream

	inMessage bool
	opcode    byte   // of the next fragment to write: the message's, then zero
	left      uint64 // unread payload of the current data frame
	final     bool   // whether that frame ends its message
	buf       [maxFragment]byte
	out       bytes.Buffer
}

func (f *frameReader) Read(p []byte) (int, error) {
	for f.out.Len() == 0 {
		next := f.readFrame
		if f.left > 0 {
			next = f.readPayload
		}
		if err := next(); err != nil {
			return 0, err
		}
	}
	return f.out.Read(p)
}

func (f *frameReader) readFrame() error {
	first, length, err := f.readHead()
	if err != nil {
		return err
	}
	opcode, final := first&opcodeBits, first&finalBit != 0
	if opcode&controlBit != 0 {
		if !final || length >= length16 {
			return errFrame
		}
		if _, err := io.ReadFull(f.wire, f.buf[:length]); err != nil {
			return unexpected(err)
		}
		f.write(first, f.masker.Stream().Next(f.buf[:length], true))
		return nil
	}
	if continues := opcode == 0; continues != f.inMessage {
		return errFrame
	}
	if !f.inMessage {
		f.opcode = opcode
	}
	f.inMessage, f.left, f.final = !final, length, final
	return f.readPayload()
}

func (f *frameReader) readHead() (first byte, length uint64, err error) {
	head := f.buf[:2]
	if _, err := io.ReadFull(f.wire, head); err != nil {
		return 0, 0, err
	}
	if head[0]&reservedBits != 0 || head[1]&maskedBit != 0 {
		return 0, 0, errFrame
	}
	switch length = uint64(head[1]); length {
	case length16:
		var short uint16
		err = binary.Read(f.wire, binary.BigEndian, &short)
		length = uint64(short)
	case length64:
		err = binary.Read(f.wire, binary.BigEndian, &length)
	}
	return head[0], length, unexpected(err)
}

func (f *frameReader) readPayload() error {
	piece := f.buf[:min(f.left, maxFragment)]
	if _, err := io.ReadFull(f.wire, piece); err != nil {
		return unexpected(err)
	}
	f.left -= uint64(len(piece))
	ends := f.final && f.left == 0
	switch piece = f.message.Next(piece, ends); {
	case ends:
		f.write(f.opcode|finalBit, piece)
	case len(piece) > 0:
		f.write(f.opcode, piece)
		f.opcode = 0
	}
	return nil
}

func (f *frameReader) write(first byte, payload []byte) {
	head := f.out.AvailableBuffer()
	switch n := len(payload); {
	case n < length16:
		head = append(head, first, byte(n))
	case n <= math.MaxUint16:
		head = binary.BigEndian.AppendUint16(append(head, first, length16), uint16(n))
	default:
		head = binary.BigEndian.AppendUint64(append(head, first, length64), uint64(n))
	}
	f.out.Write(head)
	f.out.Write(payload)
}
