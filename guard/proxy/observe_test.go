package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/yett/guard"
	"example.com/yett/internal/action"
)

// serve runs a guard file's settings in front of upstream.
func serve(t testing.TB, upstream, settings string, changes ...func(*guard.Config)) *httptest.Server {
	f := must(Load(write(t.TempDir(), "guard.yaml", "listen: ':8080'\nrecords: records.jsonl\nupstream: "+upstream+"\n"+settings)))
	for _, change := range changes {
		change(&f.Config)
	}
	server := must(f.Open())
	front := httptest.NewServer(server)
	t.Cleanup(func() { front.Close(); must(0, server.Close()) })
	return front
}

// mirror says what reached it, but for the headers that a proxy and the guard set.
// It answers a body a line at a time, so a client can tell if either is held back.
func mirror(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/whoami":
		<-r.Context().Done()
		return
	case "/socket":
		conn := must(websocket.Accept(w, r, nil))
		stream := websocket.NetConn(r.Context(), conn, websocket.MessageText)
		_, _ = io.Copy(stream, stream)
		_ = stream.Close()
		return
	}
	control := http.NewResponseController(w)
	must(0, control.EnableFullDuplex())
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Forwarded-") || strings.HasPrefix(name, "Yett-") {
			delete(r.Header, name)
		}
	}
	w.Header()["Content-Type"], w.Header()["Set-Cookie"] = nil, []string{"a=1", "b=2"}
	w.Header().Set("Saw", fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Host, " ", r.ContentLength, r.TransferEncoding, r.Header))
	if r.ContentLength > 0 {
		w.Header().Set("Content-Length", fmt.Sprint(r.ContentLength))
	}
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		fmt.Fprintln(w, lines.Text())
		_ = control.Flush()
	}
}

// converse sends each line of a body only when the last has come back.
func converse(address, head string, lines []string) (string, error) {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	must(0, conn.SetDeadline(time.Now().Add(20*time.Second)))
	var body io.Writer = conn
	first, rest, _ := strings.Cut(head, "\n")
	if strings.Contains(rest, "chunked") {
		body = httputil.NewChunkedWriter(conn)
	} else if len(lines) > 0 {
		rest += fmt.Sprintf("Content-Length: %d\n", len(strings.Join(lines, "\n"))+1)
	}
	fmt.Fprint(conn, strings.ReplaceAll(first+" HTTP/1.1\nHost: app.example.com\n"+rest+"\n", "\n", "\r\n"))
	var resp *http.Response
	var got []byte
	for i := 0; i < len(lines) || resp == nil; i++ {
		echo := []byte{}
		if i < len(lines) {
			fmt.Fprintln(body, lines[i])
			echo = make([]byte, len(lines[i])+1)
		}
		var err error
		if resp == nil {
			resp, err = http.ReadResponse(bufio.NewReader(conn), nil)
		}
		if err == nil {
			_, err = io.ReadFull(resp.Body, echo)
		}
		if got = append(got, echo...); err != nil {
			return "", err
		}
	}
	if body != conn {
		fmt.Fprint(conn, "0\r\n\r\n")
	}
	end, err := io.ReadAll(resp.Body)
	resp.Header.Del("Date")
	return fmt.Sprint(resp.Status, resp.Header, string(got), string(end)), err
}

func TestObserveIsInvisible(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(mirror))
	defer app.Close()
	front := serve(t, app.URL, "mode: observe\nsession: {whoami: /whoami}\nroutes: {/: low, 'DELETE /files': high, GET /account: high, tool remove: high}",
		func(c *guard.Config) {
			describe := c.Session
			c.Session = func(r *http.Request) (*guard.Credential, error) {
				ctx, cancel := context.WithCancel(r.Context())
				defer context.AfterFunc(t.Context(), cancel)() // whoami hangs for the whole test
				return describe(r.WithContext(ctx))
			}
		})
	defer app.CloseClientConnections()
	form, upload := "Content-Type: application/x-www-form-urlencoded\n", slices.Repeat([]string{strings.Repeat("a", 20_000)}, 60)
	requests := map[string][]string{
		"POST /files\n" + form: append(upload, "&_method=DELETE"), "PUT /files\n": {"one", "two"},
		"POST /mcp\nContent-Type: application/json\nTransfer-Encoding: chunked\n":                                           {`{"method":`, `"tools/call"`, "broken"},
		"GET /account\nCookie: a=1\nAuthorization: Bearer x\nAuthorization: y\nSignature-Input: a=(\nAccept-Encoding: br\n": nil,
	}
	for _, target := range strings.Fields(`/a|b{c} /a%2Fb%2f|?q=|;%zz /a/../b/./ //a//b /%61%252e /a"b^\c /é /a? /a#b /.yett/grants /a;b=c/ /.well-known/oauth-protected-resource`) {
		requests["GET "+target+"\n"] = nil
	}
	for head, lines := range requests {
		want := must(converse(app.Listener.Addr().String(), head, lines))
		if got, err := converse(front.Listener.Addr().String(), head, lines); got != want {
			t.Errorf("%q: %v\n got %.400s\nwant %.400s", head, err, got, want)
		}
	}

	for _, server := range []*httptest.Server{app, front} {
		conn, _, err := websocket.Dial(t.Context(), server.URL+"/socket", nil) //nolint:bodyclose // The library owns it.
		must(0, err)
		for _, message := range []string{"one", upload[0]} {
			must(0, conn.Write(t.Context(), websocket.MessageText, []byte(message)))
			if _, got, err := conn.Read(t.Context()); string(got) != message {
				t.Errorf("the socket gave %.20q, %v", got, err)
			}
		}
		_ = conn.Close(websocket.StatusNormalClosure, "")
	}
}

func TestWaitingClaimsOnlyWhatTheProxySaw(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	front := serve(t, app.URL, "mode: enforce\nroutes: {POST /pay: {tier: high, review: true}}", func(c *guard.Config) {
		c.Session = func(*http.Request) (*guard.Credential, error) { return &guard.Credential{Subject: "owner"}, nil }
		c.Gateway.Review = func(context.Context, string, guard.Review, func(guard.Result)) guard.Result {
			return guard.Result{Status: action.Completed}
		}
	})
	send := func(method, url string) (code int, text string) {
		resp := must(front.Client().Do(must(http.NewRequest(method, url, nil))))
		defer resp.Body.Close()
		return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
	}
	for _, want := range []string{"outcome_unknown", "approved"} {
		_, held := send("POST", front.URL+"/pay")
		_, id, _ := strings.Cut(held, `"request_id":"`)
		code, _ := send("POST", front.URL+"/pay")
		if _, got := send("GET", front.URL+"/.yett/requests/"+id[:24]); code != http.StatusBadGateway || !strings.Contains(got, `"status":"`+want) {
			t.Errorf("after %d, waiting gave %s, want %s", code, got, want)
		}
		app.Close()
	}
}

// BenchmarkLowRoute takes turns between the guard's proxy and a bare, tuned one, each
// with 32 connections. The client and the app run in this process too.
func BenchmarkLowRoute(b *testing.B) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1024)) }))
	defer app.Close()
	upstream := must(url.Parse(app.URL))
	bare := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:    func(p *httputil.ProxyRequest) { p.SetURL(upstream); p.SetXForwarded() },
		BufferPool: new(bufferPool), Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
	})
	defer bare.Close()
	guarded := serve(b, app.URL, "mode: enforce\nsession: {whoami: /whoami}\nroutes: {GET /projects: low, POST /projects: medium, 'DELETE /projects/{id}': high}")
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}}
	round := func(server *httptest.Server) float64 {
		var senders sync.WaitGroup
		start := time.Now()
		for range 32 {
			senders.Go(func() {
				for range 10 {
					r := must(http.NewRequest(http.MethodGet, server.URL+"/projects?page=2", nil))
					r.Header = http.Header{"Accept": {"text/html"}, "Cookie": {"session=abc"}, "Sec-Fetch-Site": {"none"}, "User-Agent": {"Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0.0.0"}}
					resp := must(client.Do(r))
					if n := must(io.Copy(io.Discard, resp.Body)); n != 1024 {
						b.Errorf("got %d bytes", n)
					}
					resp.Body.Close()
				}
			})
		}
		senders.Wait()
		return time.Since(start).Seconds()
	}
	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, round(bare)/round(guarded))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "of-bare-rate")
}
