package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// The client sends most of the body only after it has the head of the answer.
func TestAnUploadOutlastsAnEarlyAnswer(t *testing.T) {
	const first, size = 1000, 520_000
	for _, answer := range []string{
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", "HTTP/1.1 204 No Content\r\n\r\n",
	} {
		got := make(chan string, 1)
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, answer)
			got <- fmt.Sprint(io.CopyN(io.Discard, buffered, size))
		}))
		front := httptest.NewServer(must(must(Load(write(t.TempDir(), "guard.yaml", "{listen: ':8080', mode: observe, records: r, upstream: '"+upstream.URL+"'}"))).Open()))
		conn := must(net.Dial("tcp", front.Listener.Addr().String()))
		must(0, conn.SetDeadline(time.Now().Add(20*time.Second)))
		fmt.Fprintf(conn, "PUT /files HTTP/1.1\r\nHost: app\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("a", first))
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil || resp.StatusCode/100 != 2 {
			t.Errorf("%q: the client got %v, %v", answer, resp, err)
		}
		time.Sleep(100 * time.Millisecond) // longer than net/http waits for a body that has been answered
		fmt.Fprint(conn, strings.Repeat("a", size-first))
		if read := <-got; read != fmt.Sprint(size, nil) {
			t.Errorf("%q: the app read %s", answer, read)
		}
		conn.Close()
		front.Close()
		upstream.Close()
	}
}
