package spelling

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

var errRefused = errors.New("refused")

func refuse(string) error { return errRefused }

func TestWatchPassesOrdinaryBodiesAndNoByteOfAnOverride(t *testing.T) {
	for _, c := range bodies {
		for _, body := range []io.Reader{strings.NewReader(c.body), iotest.OneByteReader(strings.NewReader(c.body))} {
			sent, err := io.ReadAll(Watch(typed(c.contentType), body, -1, refuse))
			if c.want == "" && (err != nil || string(sent) != c.body) {
				t.Errorf("%.60q: %d bytes were sent, then %v", c.body, len(sent), err)
			}
			if c.want != "" && (!errors.Is(err, errRefused) || bytes.Contains(sent, []byte("DELETE"))) {
				t.Errorf("%.60q: %d bytes were sent, then %v", c.body, len(sent), err)
			}
		}
	}
}

func TestWatchHoldsBackNoLineOfAConversation(t *testing.T) {
	const line = `{"say": "hello"}` + "\n"
	body := io.MultiReader(strings.NewReader(line), iotest.ErrReader(io.ErrNoProgress))
	if sent, _ := io.ReadAll(Watch(typed("application/x-ndjson"), body, -1, refuse)); string(sent) != line {
		t.Errorf("before the next line, %q was sent", sent)
	}
}

func TestWatchSeesIntoCompressedJSON(t *testing.T) {
	h, noise := typed(jsonType), make([]byte, 100<<10)
	h.Set("Content-Encoding", "gzip")
	_, _ = rand.Read(noise)
	for members, want := range map[string]error{"": nil, `, "_method": "PUT"`: errRefused} {
		var body bytes.Buffer
		w := gzip.NewWriter(&body)
		_, _ = io.WriteString(w, `{"a": "`+hex.EncodeToString(noise)+`"`+members+"}")
		_ = w.Close()
		if sent, err := io.ReadAll(Watch(h, bytes.NewReader(body.Bytes()), -1, refuse)); !errors.Is(err, want) || bytes.Equal(sent, body.Bytes()) != (want == nil) {
			t.Errorf("with %q, %d of %d bytes were sent, then %v", members, len(sent), body.Len(), err)
		}
	}
}

func TestWatchSendsNoFieldThatTheStatedLengthWouldCut(t *testing.T) {
	const seen = "_method=DELETE"
	sent, err := io.ReadAll(Watch(typed(form), strings.NewReader(seen+"X&"), int64(len(seen)), func(string) error { return nil }))
	if len(sent) > 0 || !errors.Is(err, errTooLong) {
		t.Errorf("%q was sent, then %v", sent, err)
	}
}
