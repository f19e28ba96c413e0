// Package gatewaylink connects a guard to a Yett gateway: reviews become cards
// for the service's owner, and high-tier records go into the audit log.
//
// It is apart from package guard so that an app with no gateway links none of this.
package gatewaylink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"unicode/utf8"

	"example.com/yett/guard"
	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

// A Link is this process's way to the gateway that the yett command would use:
// the one on this machine, or the one that `yett login` named.
type Link struct {
	client  *client.Client
	session *client.Session
}

// Open returns a link. It connects when it is first used, and again as needed.
func Open() (*Link, error) {
	home, err := client.Home()
	if err != nil {
		return nil, err
	}
	c, err := client.Open(home)
	if err != nil {
		return nil, err
	}
	return &Link{client: c, session: c.Session(wire.Guard, 0)}, nil
}

// Gateway is the value for guard.Config.Gateway. With no service, the gateway is
// optional: it gets reviews and records whenever it runs, and its admins decide.
func (l *Link) Gateway(service string) guard.Gateway {
	if service != "" {
		return guard.Gateway{Service: service, Review: l.review, Record: l.record}
	}
	// An outage is reported once, and a gateway that never ran is none.
	var last atomic.Value
	last.Store(client.ErrNoGateway.Error())
	return guard.Gateway{Optional: true, Review: l.review, Record: func(ctx context.Context, service string, r guard.Record) error {
		err := l.record(ctx, service, r)
		if errors.Is(err, client.ErrNoGateway) {
			err = client.ErrNoGateway
		}
		if state := fmt.Sprint(err); last.Swap(state) == state || err == nil {
			return nil
		}
		return fmt.Errorf("the gateway's log lacks this record, and will lack those that follow: %w", err)
	}}
}

// Close drops the link's connections.
func (l *Link) Close() {
	l.session.Close()
	l.client.Close()
}

// evidence is a review as its card shows it, with a body that is text as text. What
// matters most comes first, since a terminal folds the rest.
type evidence struct {
	Actor      guard.Actor      `json:"actor"`
	Body       string           `json:"body,omitempty"`
	BodyBase64 []byte           `json:"body_base64,omitempty"`
	Credential guard.Credential `json:"credential"`
	guard.Review
}

func (l *Link) review(ctx context.Context, service string, r guard.Review, progress func(guard.Result)) guard.Result {
	shown := evidence{Actor: r.Actor, Body: string(r.Body), Credential: r.Credential, Review: r}
	if !utf8.Valid(r.Body) {
		shown.Body, shown.BodyBase64 = "", r.Body
	}
	content, _ := json.MarshalIndent(shown, "", "  ") // A Review is plain data.
	ask := wire.Ask{Action: action.Action{Channel: action.Review, Operation: r.Method, Target: r.URL}, Service: service}
	if !r.Resumed { // The card has the id that the agent was given, unless an earlier card took it.
		ask.ID = r.RequestID
	}
	return l.session.Do(ctx, client.Call{Ask: ask, Content: content, Progress: progress})
}

func (l *Link) record(ctx context.Context, service string, r guard.Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = client.Do(ctx, l.client, wire.RecordGuard, wire.GuardRecord{Service: service, Action: r.Method + " " + r.Path + ": " + string(r.Outcome), Data: data})
	return err
}
