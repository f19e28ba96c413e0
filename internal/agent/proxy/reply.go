package proxy

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/wire"
)

// statusHeader marks an answer as Yett's own. A target cannot send it.
const statusHeader = "Yett-Status"

// A reply writes the answer to one request.
type reply struct {
	w      http.ResponseWriter
	r      *http.Request
	upload *upload
	push   push
	// head waits for the first of the body, so that a call that ends badly right
	// after it can still be answered with its result.
	head *wire.Head
	sent bool
	// replaced is set when the target's body is not passed on.
	replaced bool

	// upgraded is closed when socket carries a WebSocket.
	upgraded chan struct{}
	socket   *bufferedConn
}

func (a *reply) setHead(head wire.Head) (err error) {
	delete(head.Header, statusHeader)
	a.head = &head
	switch {
	case head.StatusCode == http.StatusSwitchingProtocols && a.upgraded != nil:
		var text strings.Builder
		_ = head.Header.Write(&text)
		a.sent = true
		if a.socket, err = takeOver(a.w, "HTTP/1.1 101 Switching Protocols\r\n"+text.String()+"\r\n"); err == nil {
			close(a.upgraded)
		}
	case head.StatusCode == http.StatusUnauthorized && fromGit(a.r):
		// git would ask for a password, which could not help.
		a.replaced = true
	}
	return err
}

func fromGit(r *http.Request) bool {
	program, _, _ := strings.Cut(r.UserAgent(), "/")
	return program == "git" || program == "git-lfs"
}

func (a *reply) sendHead() {
	if a.sent || a.head == nil {
		return
	}
	a.sent = true
	header := a.w.Header()
	header["Content-Type"] = nil // or net/http guesses one
	maps.Copy(header, a.head.Header)
	if a.upload != nil && !a.upload.whole.Load() && a.r.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}
	a.w.WriteHeader(a.head.StatusCode)
}

func (a *reply) sendTrailers(response *action.Response) {
	if response == nil {
		return
	}
	for name, value := range response.Trailers {
		a.w.Header().Set(http.TrailerPrefix+name, value)
	}
}

func (a *reply) Write(p []byte) (int, error) {
	switch {
	case a.socket != nil:
		return a.socket.Write(p)
	case a.replaced:
		return len(p), nil
	}
	a.sendHead()
	return a.w.Write(p)
}

func (a *reply) flush() {
	// A head with no body to follow is the whole answer, and waits for the result.
	if a.head != nil && a.head.Length != 0 && a.socket == nil && !a.replaced {
		a.sendHead()
		_ = http.NewResponseController(a.w).Flush() // The next Write meets the same error.
	}
}

// own answers in Yett's own words.
func (a *reply) own(code int, header http.Header, body []byte) {
	if fromGit(a.r) {
		header.Set("Content-Type", "text/plain; charset=utf-8") // git prints no other kind.
	}
	a.whole(code, header, append(body, '\n'))
}

func (a *reply) whole(code int, header http.Header, body []byte) {
	header.Set("Content-Length", strconv.Itoa(len(body)))
	a.head, a.replaced = &wire.Head{StatusCode: code, Header: header, Length: int64(len(body))}, false
	_, _ = a.Write(body)
}

// refuse answers with a result. Tools retry a 5xx, 408, 409 or 429 unasked, which
// could run an action twice, and a 403 would claim that it had not run.
func (a *reply) refuse(result action.Result) {
	code := http.StatusForbidden
	if result.Status == action.Failed || result.Status == action.OutcomeUnknown {
		code = http.StatusFailedDependency
	}
	header, body := inDialect(a.r, result)
	a.own(code, header, body)
}

// conclude finishes the answer to a call that is over.
func (p *Proxy) conclude(a *reply, result action.Result) {
	completed := result.Status == action.Completed && a.head != nil
	if !completed && result.Reason != action.ByAgent && p.life.Err() == nil {
		p.person.Tell(describe(a.r) + ": " + result.Summary())
	}
	if completed && result.Response != nil && result.Response.Masked > 0 {
		p.person.Tell(describe(a.r) + ": " + result.Recovery)
	}
	switch {
	case a.socket != nil:
		_ = a.socket.Close()
	case completed && a.replaced:
		text := "the server answered 401 to the credential that Yett holds for it. Ask the user to renew it with `yett credential rotate`."
		p.person.Tell(describe(a.r) + ": " + text)
		a.own(http.StatusForbidden, http.Header{}, []byte("yett: "+text))
	case completed:
		a.sendHead()
		a.sendTrailers(result.Response)
	case grpcwire.Is(a.r.Header) && a.r.ProtoMajor == 2:
		a.refuseGRPC(result)
	case a.sent && a.r.ProtoMajor == 2:
		panic(http.ErrAbortHandler) // This resets the one stream.
	case a.sent:
		callerOf(a.r).reset() // A cut body must never look whole.
	case len(a.push.refs) > 0:
		a.refusePush(result)
	default:
		// git prints the body of a refused GET, and drops that of a POST.
		if fromGit(a.r) && a.r.Method == http.MethodPost {
			p.person.TellAlso(callerOf(a.r).process(), result.Summary())
		}
		a.refuse(result)
	}
	if a.upload != nil && a.r.ProtoMajor == 1 {
		a.upload.close(a.w, a.head.Length >= 0)
	}
}

// turnAway refuses a process that is no part of the session.
func (p *Proxy) turnAway(w http.ResponseWriter, r *http.Request, why error) {
	if r.Context().Err() == nil {
		p.person.Tell(fmt.Sprintf("refused a connection: %v.", why))
	}
	w.Header().Set("Connection", "close")
	if callerOf(r).onSocket() && r.Host == apiHost {
		writeRefusal(w, http.StatusForbidden, wire.Errorf(wire.Forbidden, "%v", why))
		return
	}
	(&reply{w: w, r: r}).refuse(action.Result{
		Status: action.Denied, RequestID: action.NewRequestID(), Reason: action.InvalidRequest, Next: action.Stop,
		Recovery: fmt.Sprintf("Nothing was sent: %v. Start it under a `yett run` of its own.", why),
	})
}
