package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"example.com/yett/internal/action"
)

// Every call has an Ask and most have a Head, so these two frames are not JSON,
// which took a seventh of the time of `yett run`. They are a row of fields: a
// number is a varint, and a text is its length and then its bytes.

// A Head starts an HTTP response. Length is -1 if unknown.
type Head struct {
	StatusCode int
	Header     http.Header
	Length     int64
}

// WriteHead writes a HeadFrame.
func (s *Stream) WriteHead(h Head) error {
	payload := binary.AppendVarint(make([]byte, 0, 512), int64(h.StatusCode))
	payload = binary.AppendVarint(payload, h.Length)
	return s.Write(HeadFrame, appendHeader(payload, h.Header))
}

// ParseHead reads the payload of a HeadFrame.
func ParseHead(payload []byte) (Head, error) {
	f := newFields(payload)
	head := Head{StatusCode: int(f.number()), Length: f.number(), Header: f.header()}
	return head, f.err
}

// The bits of an Ask's flags.
const (
	askInline = 1 << iota
	askFromTool
)

// Payload gives a as the payload of an AskFrame. What few calls have, such as a
// purpose, follows the fields as JSON.
func (a Ask) Payload() []byte {
	var flags int64
	if a.Inline {
		flags |= askInline
	}
	if a.FromTool {
		flags |= askFromTool
	}
	payload := binary.AppendVarint(make([]byte, 0, 512), flags)
	payload = binary.AppendVarint(payload, a.Length)
	for _, text := range []string{a.ID, string(a.Action.Channel), a.Action.Operation, a.Action.Target} {
		payload = appendText(payload, text)
	}
	payload = appendHeader(payload, a.Action.Header)

	a.Inline, a.FromTool, a.Length, a.ID = false, false, 0, ""
	a.Action.Channel, a.Action.Operation, a.Action.Target, a.Action.Header = "", "", "", nil
	if reflect.ValueOf(a).IsZero() {
		return payload
	}
	rest, _ := json.Marshal(a) // An Ask is plain data.
	return append(payload, rest...)
}

// ParseAsk reads the payload of an AskFrame.
func ParseAsk(payload []byte) (a Ask, err error) {
	f := newFields(payload)
	flags, length := f.number(), f.number()
	id, channel, operation, target, header := f.text(), f.text(), f.text(), f.text(), f.header()
	if f.err == nil && f.at < len(payload) {
		f.err = json.Unmarshal(payload[f.at:], &a)
	}
	a.Inline, a.FromTool, a.Length, a.ID = flags&askInline != 0, flags&askFromTool != 0, length, id
	a.Action.Channel, a.Action.Operation, a.Action.Target, a.Action.Header = action.Channel(channel), operation, target, header
	if f.err == nil && !a.Action.IsText() {
		return a, errors.New("the action is not UTF-8")
	}
	return a, f.err
}

func appendText(payload []byte, text string) []byte {
	return append(binary.AppendVarint(payload, int64(len(text))), text...)
}

// appendHeader writes the number of values, and then each after its name.
func appendHeader(payload []byte, header http.Header) []byte {
	count := 0
	for _, values := range header {
		count += len(values)
	}
	payload = binary.AppendVarint(payload, int64(count))
	for name, values := range header {
		for _, value := range values {
			payload = appendText(appendText(payload, name), value)
		}
	}
	return payload
}

var errFields = errors.New("the frame's fields are malformed")

// fields reads a payload. After an error it gives zeros.
type fields struct {
	payload []byte
	// copied is the payload as one string, of which every text is a part.
	copied string
	at     int
	err    error
}

func newFields(payload []byte) *fields { return &fields{payload: payload, copied: string(payload)} }

func (f *fields) number() int64 {
	n, size := binary.Varint(f.payload[f.at:])
	if size <= 0 || f.err != nil {
		f.err = errFields
		return 0
	}
	f.at += size
	return n
}

func (f *fields) text() string {
	size := f.number()
	if size < 0 || size > int64(len(f.payload)-f.at) {
		f.err = errFields
		return ""
	}
	start := f.at
	f.at += int(size)
	return f.copied[start:f.at]
}

func (f *fields) header() http.Header {
	header := http.Header{}
	for count := f.number(); count > 0 && f.err == nil; count-- {
		name, value := f.text(), f.text()
		header[name] = append(header[name], value)
	}
	return header
}
