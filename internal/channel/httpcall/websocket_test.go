package httpcall

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/coder/websocket"

	"example.com/yett/internal/secret/mask"
)

// upgrade carries a real WebSocket client's handshake and frames through g.
func (g *target) upgrade(ctx context.Context) roundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		frames, send := io.Pipe()
		context.AfterFunc(ctx, func() { _ = send.Close() })
		call := g.call("GET", "/").with(frames, -1)
		call.Action.Header = r.Header
		response, err := g.client.Do(ctx, call)
		if err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: response.StatusCode, Header: response.Header, Body: struct {
			io.ReadCloser
			io.Writer
		}{response.Body, send}}, nil
	}
}

func TestAWebSocketIsMaskedAcrossFrames(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		c, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1})
		if err != nil {
			return
		}
		c.SetReadLimit(-1)
		for {
			kind, message, err := c.Read(r.Context())
			if err != nil || string(message) == "bye" {
				_ = c.Close(websocket.StatusPolicyViolation, token)
				return
			}
			fragments, _ := c.Writer(r.Context(), kind)
			for _, fragment := range []string{string(message), token[:5], token[5:], " tok-"} {
				_, _ = io.WriteString(fragments, fragment)
			}
			_ = fragments.Close()
		}
	})
	ctx := t.Context()
	c, _, err := websocket.Dial(ctx, g.URL, &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: g.upgrade(ctx)}, CompressionMode: websocket.CompressionContextTakeover,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.CloseNow() }()
	c.SetReadLimit(-1)
	for _, size := range []int{0, 200, maxFragment - 3, 3 * maxFragment} {
		message := strings.Repeat("t", size)
		_ = c.Write(ctx, websocket.MessageText, []byte(message))
		if kind, got, err := c.Read(ctx); err != nil || kind != websocket.MessageText || string(got) != message+maskedToken+" tok-" {
			t.Fatalf("%d bytes: got %.60q, %v", size, got, err)
		}
	}
	_ = c.Write(ctx, websocket.MessageText, []byte("bye"))
	_, _, err = c.Read(ctx)
	if closed, _ := errors.AsType[websocket.CloseError](err); closed.Reason != maskedToken {
		t.Errorf("got %v", err)
	}
}

func TestARefusedUpgradeNeverReadsTheBody(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, token, http.StatusForbidden) })
	frames := strings.NewReader("GET /smuggled HTTP/1.1\r\n\r\n")
	_, body := g.do(t, g.call("GET", "/", "Connection", "Upgrade", "Upgrade", "websocket").with(frames, -1))
	if body != maskedToken+"\n" || int64(frames.Len()) != frames.Size() {
		t.Errorf("got %q, with %d bytes unread", body, frames.Len())
	}
}

func TestCancellingClosesAWebSocket(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if c, err := websocket.Accept(w, r, nil); err == nil {
			_, _, _ = c.Read(context.Background())
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	c, _, err := websocket.Dial(t.Context(), g.URL, &websocket.DialOptions{HTTPClient: &http.Client{Transport: g.upgrade(ctx)}})
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	if _, _, err := c.Read(t.Context()); err == nil {
		t.Error("the socket outlived its context")
	}
}

func readFrames(wire string) (string, error) {
	m := mask.New("12345678")
	out, err := io.ReadAll(&frameReader{wire: bufio.NewReader(iotest.OneByteReader(strings.NewReader(wire))), masker: m, message: m.Stream()})
	return string(out), err
}

func TestFrames(t *testing.T) {
	if got, err := readFrames("\x01\x041234" + "\x89\x01p" + "\x80\x045678"); err != nil || got != "\x89\x01p"+"\x81\x08YETTMASK" {
		t.Errorf("a ping inside a message gave %q, %v", got, err)
	}
	for name, wire := range map[string]string{
		"compressed": "\xc1\x01a", "masked": "\x81\x81\x01\x01\x01\x01a", "continuing nothing": "\x80\x01a",
		"long control": "\x89\x7e\x00\x80", "cut short": "\x81\x7f\xff\xff\xff\xff\xff\xff\xff\xffabc",
	} {
		if got, err := readFrames(wire); err == nil || got != "" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
