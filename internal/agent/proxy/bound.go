package proxy

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/wire"
)

const (
	purposeHeader = "Yett-Purpose"
	// smallBody is the largest that travels with its ask, and so is in its digest.
	smallBody = 256 << 10
	// How often a held request's caller is looked for. Once the body has been
	// read, net/http notices a hang-up at once, unless requests are pipelined.
	lookUnread, lookRead = 50 * time.Millisecond, time.Second
)

// route sends a request through the gateway if it is bound, and outside if not.
func (p *Proxy) route(w http.ResponseWriter, r *http.Request, scheme, hostport string) {
	path := r.RequestURI
	if !strings.HasPrefix(path, "/") {
		path = "/" + strings.TrimPrefix(r.URL.RequestURI(), "/")
	}
	stillBound := func() bool { return p.routes.fresh().claims(scheme, hostport, path, r.Header) }
	if p.isPublic(scheme+"://"+hostport+path) || !p.routes.last.Load().claims(scheme, hostport, path, r.Header) && !stillBound() {
		p.outside.forward(w, r, scheme, hostport)
		return
	}
	if err := callerOf(r).admitted(); err != nil {
		p.turnAway(w, r, err)
		return
	}
	if p.fallback.answer(w, r) {
		return
	}
	w = p.fallback.watch(w, r)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x := &exchange{reply: reply{w: w, r: r}, ctx: ctx, cancel: cancel, vigil: vigil{person: p.person}}
	readAheadGRPC(r)
	x.push, x.byKnownClient = peekAtPush(r), p.client != nil
	call := x.call(p.ask(r, scheme, hostport, path))
	result := p.session.Do(ctx, call)
	x.vigil.end()
	if result.Reason == action.NoCredential && !stillBound() {
		r.Header.Del(grpcwire.OpenStreamHeader)
		if len(call.Content) > 0 {
			r.Body = io.NopCloser(bytes.NewReader(call.Content))
		}
		p.outside.forward(w, r, scheme, hostport)
		return
	}
	p.conclude(&x.reply, result)
}

// ask is r as the gateway takes it.
func (p *Proxy) ask(r *http.Request, scheme, hostport, path string) wire.Ask {
	purpose := cmp.Or(r.Header.Get(purposeHeader), p.purpose)
	delete(r.Header, purposeHeader)
	if r.Host != hostport && r.Host != "" {
		r.Header.Set("Host", r.Host) // The gateway refuses one that names another host.
	}
	return wire.Ask{
		Action:  action.Action{Channel: action.HTTP, Operation: r.Method, Target: scheme + "://" + hostport + path, Header: r.Header},
		Purpose: purpose, FromTool: true,
	}
}

// An exchange is a bound request under way.
type exchange struct {
	reply
	ctx    context.Context
	cancel context.CancelFunc
	vigil  vigil
	// byKnownClient is set if the run's command is one.
	byKnownClient bool
	// stopLooking is set once the request has been held.
	stopLooking context.CancelFunc
}

// call joins an ask to the request's body, and to its reply.
func (x *exchange) call(ask wire.Ask) client.Call {
	call := client.Call{Ask: ask, Progress: x.progress, Head: x.setHead, Out: &x.reply, Flush: x.flush}
	switch r := x.r; {
	case r.ContentLength == 0 && opensWebSocket(r):
		x.upgraded = make(chan struct{})
		call.Length, call.Body = -1, readerFunc(x.readUpgraded)
	case r.ContentLength < 0 || r.ContentLength > smallBody:
		_ = http.NewResponseController(x.w).EnableFullDuplex() // Every version can.
		x.upload = &upload{body: r.Body, caller: callerOf(r)}
		call.Length, call.Body = r.ContentLength, x.upload
	case r.ContentLength > 0:
		call.Content = make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, call.Content); err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	return call
}

func opensWebSocket(r *http.Request) bool {
	protocols := r.Header["Upgrade"]
	return r.Method == http.MethodGet && len(protocols) == 1 && strings.EqualFold(protocols[0], "websocket") &&
		httpguts.HeaderValuesContainsToken(r.Header["Connection"], "upgrade")
}

// readUpgraded yields the client's bytes, once the target has agreed to take them.
func (x *exchange) readUpgraded(p []byte) (int, error) {
	select {
	case <-x.upgraded:
		return x.socket.Read(p)
	case <-x.ctx.Done():
		return 0, x.ctx.Err()
	}
}

func (x *exchange) progress(result action.Result) {
	x.vigil.see(describe(x.r), result)
	switch {
	case x.stopLooking == nil && !result.ActionStarted:
		var held context.Context
		held, x.stopLooking = context.WithCancel(x.ctx)
		if x.upload != nil {
			x.upload.held.Store(true)
		}
		go x.lookForCaller(held)
		go x.vigil.person.TellAgent(callerOf(x.r).process(), x.byKnownClient,
			describe(x.r)+" is waiting for a person's approval at "+result.ApprovalURL+" . Tell the user, and let this command run: it goes on once they decide.")
	case x.stopLooking != nil && result.ActionStarted:
		x.stopLooking()
	}
}

// lookForCaller cancels a held request whose caller has gone.
func (x *exchange) lookForCaller(held context.Context) {
	every := lookRead
	if x.upload != nil && !x.upload.whole.Load() {
		every = lookUnread
	}
	for !callerOf(x.r).gone() {
		select {
		case <-held.Done():
			return
		case <-time.After(every):
		}
	}
	x.cancel()
}

// describe names a request for the person. A query may hold a secret.
func describe(r *http.Request) string {
	host := r.Host
	if origin := callerOf(r).origin; origin != nil {
		host = origin.Host
	}
	return r.Method + " " + host + r.URL.EscapedPath()
}

// A vigil keeps the person told of one request's card.
type vigil struct {
	person Person
	over   func()
}

func (v *vigil) see(what string, result action.Result) {
	v.end()
	switch result.Status {
	case action.AwaitingHuman:
		v.over = v.person.Await("approval needed: " + result.ApprovalURL + " (or `yett watch`) for " + what)
	case action.PathUnavailable:
		v.over = v.person.Await(what + " cannot be approved yet. " + result.Recovery + " " + result.ApprovalURL)
	}
}

func (v *vigil) end() {
	if v.over != nil {
		v.over()
		v.over = nil
	}
}
