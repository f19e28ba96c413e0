package wire

import (
	"encoding/json"
	"net/http"
	"slices"
	"unicode/utf8"
)

// A Head starts an HTTP response. Length is -1 if unknown.
type Head struct {
	StatusCode int         `json:"status_code"`
	Header     http.Header `json:"headers"`
	Length     int64       `json:"length"`
}

// A headPayload repeats as bytes the headers that JSON would spoil, such as a
// file's name in Latin-1.
type headPayload struct {
	Head
	Exact map[string][][]byte `json:"exact,omitempty"`
}

// WriteHead writes a HeadFrame.
func (s *Stream) WriteHead(h Head) error {
	payload := headPayload{Head: h, Exact: map[string][][]byte{}}
	for name, values := range h.Header {
		if slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) }) {
			for _, v := range values {
				payload.Exact[name] = append(payload.Exact[name], []byte(v))
			}
		}
	}
	return s.WriteJSON(HeadFrame, payload)
}

// ParseHead reads the payload of a HeadFrame.
func ParseHead(data []byte) (Head, error) {
	var payload headPayload
	err := json.Unmarshal(data, &payload)
	for name, values := range payload.Header {
		if exact := payload.Exact[name]; len(exact) == len(values) {
			for i := range values {
				values[i] = string(exact[i])
			}
		}
	}
	return payload.Head, err
}
