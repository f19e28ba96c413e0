package httpnorm

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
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

func gzipped(content []byte) []byte {
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	_, _ = w.Write(content)
	_ = w.Close()
	return body.Bytes()
}

func inPieces(body []byte, size int) io.Reader {
	var pieces []io.Reader
	for piece := range slices.Chunk(body, size) {
		pieces = append(pieces, bytes.NewReader(piece))
	}
	return io.MultiReader(pieces...)
}

func FuzzWatchSaysWhatTheWholeDoes(f *testing.F) {
	for i, c := range bodies {
		f.Add(c.contentType, []byte(strings.ReplaceAll(c.body, long, long[:maxField])), uint8(i), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, contentType string, content []byte, size uint8, compress bool) {
		h, body := typed(contentType), content
		want := BodyMethods(h, content, true)
		if compress = compress && isJSON(h["Content-Type"]) && !isForm(h["Content-Type"]); compress {
			h.Set("Content-Encoding", "gzip")
			body = gzipped(content)
		}
		var found []string
		sent, err := io.ReadAll(Watch(h, inPieces(body, int(size)+1), int64(len(body)), func(method string) error { found = append(found, method); return nil }))
		if err != nil || !bytes.Equal(sent, body) || len(want) < maxFound && !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("%d of %d bytes were sent, then %v; it found %q, and whole %q", len(sent), len(body), err, found, want)
		}
		sent, err = io.ReadAll(Watch(h, inPieces(body, int(size)+1), -1, refuse))
		if (err != nil) != (len(want) > 0) || !bytes.HasPrefix(body, sent) || len(BodyMethods(h, sent, false)) > len(BodyMethods(h, nil, false)) {
			t.Errorf("it asks for %q, and %q was sent, then %v", want, sent, err)
		}
	})
}

func TestWatchBoundsWhatItDecompresses(t *testing.T) {
	h, zeros := typed(jsonType), strings.Repeat("0", 4*maxHeld)
	h.Set("Content-Encoding", "gzip")
	for start, want := range map[string]error{`{"a":`: errBomb, `[`: nil} {
		if _, err := io.ReadAll(Watch(h, bytes.NewReader(gzipped([]byte(start+zeros))), -1, refuse)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", start, err, want)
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
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for members, want := range map[string]error{"": nil, `, "_method": "PUT"`: errRefused} {
		body := gzipped([]byte(`{"a": "` + hex.EncodeToString(noise) + `"` + members + "}"))
		if sent, err := io.ReadAll(Watch(h, bytes.NewReader(body), -1, refuse)); !errors.Is(err, want) || bytes.Equal(sent, body) != (want == nil) {
			t.Errorf("with %q, %d of %d bytes were sent, then %v", members, len(sent), len(body), err)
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
