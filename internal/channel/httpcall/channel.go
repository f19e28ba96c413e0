package httpcall

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/gitcall"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

// Definition is the HTTP channel, which also carries git.
var Definition = channel.Definition{
	Name:     action.HTTP,
	Kinds:    credential.HTTPKinds(),
	Patterns: []match.Syntax{kubeSyntax, grpcSyntax},
	Tools:    []wire.Tool{requestTool},
	Forms:    forms,
	Check:    complete,
	New:      func(host channel.Host) channel.Channel { return New(Config{Keeper: host.Keeper, Sign: host.Sign}) },
}

// noticeHeader tells a tool what a result's recovery would. A target cannot send it.
const noticeHeader = "Yett-Notice"

// promptBody is the largest response whose head waits for its body.
const promptBody = 32 << 10

// Describe shows the method, the URL, the body and every header.
func (*Client) Describe(p channel.Plan, agent string) card.Action {
	a, sub := p.Action, p.Detail.(*detail).subject
	var body []card.Block
	if grpcwire.MethodOf(a, sub.URL) != "" {
		body = grpcBlocks(p, sub.Body)
	} else if object := profile.KubeObject(sub.Body); object != nil && p.Detail.(*detail).kubernetes {
		body = kubeBlocks(p, object)
	}
	if body == nil {
		body = gitcall.Blocks(p, "Body")
	}
	blocks := append([]card.Block{card.Exact(card.Address(a.Operation, a.Target), "")}, body...)
	return card.Action{
		Title: "Let " + agent + " make this call?", Blocks: append(blocks, card.Headers(a.Header)),
		Gist: cmp.Or(p.Terms.Name, "one "+a.Operation) + " on " + sub.URL.Host,
	}
}

// Perform sends the request, and passes its answer on as it comes.
func (c *Client) Perform(ctx context.Context, call *channel.Call) error {
	secret, err := call.Secret.Reveal()
	if err != nil {
		return channel.Unsent(err)
	}
	d, body, binding := call.Detail.(*detail), call.Body, call.Credential.Binding+" "
	cookies, _ := channel.Keep(call, "cookies", func() (*Jar, error) { return new(Jar), nil })
	if call.Rules != nil {
		body = call.Rules.Watch(d.subject, body, call.Length)
	}
	resp, err := c.Do(ctx, Call{
		Credential: call.Credential, Secret: secret, Mask: call.Mask, Action: call.Action, Body: body, Length: call.Length, AsStored: call.FromTool,
		Cookies: cookies, Lesson: d.lesson,
		Facts: func(key string) string { return call.Memory.Fact(binding + key) },
		Learn: func(key, value string) { call.Memory.Learn(binding+key, value) },
	})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	call.Response = &action.Response{StatusCode: resp.StatusCode}
	call.Lifetime.Endless.Store(call.Conversation || resp.StatusCode == http.StatusSwitchingProtocols || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"))
	call.Lifetime.Unbounded.Store(resp.Length < 0)
	notice := strayPlaceholder(call.Credential, call.Action, d.subject.Body)
	if d.replaced != "" {
		call.Note = fmt.Sprintf("The credential %s took the place of the request's own %s.", call.Credential.Name, d.replaced)
		notice = strings.TrimSpace(call.Note + " " + notice)
	}
	if resp.Header.Del(noticeHeader); notice != "" && call.FromTool {
		resp.Header.Set(noticeHeader, notice)
	}
	if call.Tail, err = relay(call.Unmasked, resp); err != nil {
		return err
	}
	call.Response.Trailers = resp.trailers()
	if status := cmp.Or(call.Response.Trailers["Grpc-Status"], resp.Header.Get("Grpc-Status")); status != "" {
		call.Note = strings.TrimSpace(call.Note + " The gRPC status was " + status + ".")
	}
	call.Recovery = strings.TrimSpace(botauth.Explain(resp.StatusCode, resp.Header) + " " + notice)
	return nil
}

// trailers joins the values of each trailer, and leaves out any that would pass for Yett's.
func (r *Response) trailers() (joined map[string]string) {
	if r.Trailer == nil {
		return nil
	}
	for name, values := range r.Trailer() {
		if !strings.HasPrefix(name, "Yett-") {
			if joined == nil {
				joined = map[string]string{}
			}
			joined[name] = strings.Join(values, ", ")
		}
	}
	return joined
}

// relay passes on a masked response, all but its last piece, which it returns.
func relay(to channel.Reply, resp *Response) (tail []byte, _ error) {
	if err := to.Head(wire.Head{StatusCode: resp.StatusCode, Header: resp.Header, Length: resp.Length}); err != nil {
		return nil, err
	}
	buf := copyBuffers.Get().(*[256 << 10]byte)
	defer copyBuffers.Put(buf)
	for sent := int64(0); ; {
		if sent > 0 || resp.Length < 0 || resp.Length > promptBody {
			if err := to.Flush(); err != nil {
				return nil, err
			}
		}
		n, err := resp.Body.Read(buf[:])
		if sent += int64(n); err == io.EOF || err == nil && sent == resp.Length {
			return bytes.Clone(buf[:n]), nil
		}
		if n > 0 {
			if err := to.Write(wire.DataFrame, buf[:n]); err != nil {
				return nil, err
			}
		}
		if err != nil {
			return nil, err
		}
	}
}
