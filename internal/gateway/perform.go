package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/state"
)

// sealedSecrets are those that a started action may use.
type sealedSecrets struct {
	own secret.Sealed[credential.Secret]
	via state.StoredCredential
}

// perform leases c's secrets to its channel, and notes in end how the action went.
// This is the only place in which an action gets a secret, and action.started is durable.
func (g *Gateway) perform(ctx context.Context, c *call, end *ending) error {
	if ctx.Err() != nil {
		return channel.Unsent(context.Cause(ctx))
	}
	masker, err := g.masker()
	if err != nil {
		return channel.Unsent(err)
	}
	running := c.running.Load()
	act := &channel.Call{
		Plan: c.plan.Plan, Approver: c.row.By.Name, Grant: c.row.Grant, FromTool: c.ask.FromTool, Private: c.private,
		Secret: secret.ForAction(running.secrets.own), ViaCredential: running.secrets.via.Credential, ViaSecret: secret.ForAction(running.secrets.via.Secret),
		Mask: masker, Unmasked: c.stream, Memory: &c.session.memory, Lifetime: &running.Lifetime,
	}
	defer act.Secret.End()
	defer act.ViaSecret.End()
	act.Body, act.Length = c.body()
	if streamed, ok := act.Body.(*streamedBody); ok {
		defer func() { end.entry.Sent = streamed.describe() }()
	}

	err = g.channels[c.plan.Action.Channel].Perform(ctx, act)
	if err == nil {
		err = act.Finish()
	}
	err = channel.Masked(masker, err)
	end.take(act)
	return err
}

// take notes what a channel says of an action, with its words masked.
func (e *ending) take(act *channel.Call) {
	m := act.Mask
	e.response, e.tail, e.recovery = act.Response, act.Tail, m.String(act.Recovery)
	e.entry.Detail, e.entry.Stdout, e.entry.Stderr = action.Clip(withSentence(act.Plan, m.String(act.Note)), 1000), m.String(act.LoggedStdout), m.String(act.LoggedStderr)
	if e.entry.Masked = m.Count(); e.entry.Masked > 0 {
		e.response = cmp.Or(e.response, new(action.Response))
		e.response.Masked = e.entry.Masked
	}
	if e.response != nil {
		e.entry.StatusCode, e.entry.ExitCode = e.response.StatusCode, e.response.ExitCode
	}
}

// withSentence puts the sentence of p's card before the note in its last record,
// since a line such as POST /graphql does not say what was changed.
func withSentence(p channel.Plan, note string) string {
	if p.Terms.Risk == action.Routine || p.Sentence == "" {
		return note
	}
	return strings.TrimSuffix(action.Capital(p.Sentence)+" · "+note, " · ")
}

// withMaskNotice tells an agent that its answer is not quite the target's, if that is so.
func (e *ending) withMaskNotice(recovery string) string {
	masks := e.entry.Masked
	if e.cutArchive {
		masks--
	}
	if masks <= 0 {
		return recovery
	}
	var places string
	if masks > 1 {
		places = fmt.Sprintf(" in %d places,", masks)
	}
	return strings.TrimSpace(fmt.Sprintf("%s Yett masked a secret in this answer,%s as ***%s***. Do not write a mask back.", recovery, places, mask.Marker))
}

func (c *call) body() (io.Reader, int64) {
	switch spooled := c.spooled.Load(); {
	case spooled != nil && c.plan.Action.Body.Size > 0:
		return spooled.Open(), c.plan.Action.Body.Size
	case c.plan.Action.Body.Streamed:
		open := &c.running.Load().fed
		open.Store(true)
		return &streamedBody{from: c.streamed(), open: open, hash: sha256.New()}, c.ask.Length
	case len(c.content) > 0:
		return bytes.NewReader(c.content), int64(len(c.content))
	default:
		return nil, 0
	}
}

// streamed asks the agent for its body, which fails at a mask that the target would store.
func (c *call) streamed() io.Reader {
	if c.plan.MayCarryMask {
		return c.stream.Body()
	}
	return mask.RefuseMasks(c.stream.Body())
}

// A streamedBody hashes what passes, for the action's last record.
type streamedBody struct {
	from io.Reader
	// open is cleared at the body's end.
	open *atomic.Bool

	mu   sync.Mutex
	hash hash.Hash
	size int64
}

func (b *streamedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if err != nil {
		b.open.Store(false)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hash.Write(p[:n])
	b.size += int64(n)
	return n, err
}

func (b *streamedBody) describe() action.Body {
	b.mu.Lock()
	defer b.mu.Unlock()
	return action.Body{Size: b.size, SHA256: hex.EncodeToString(b.hash.Sum(nil)), Streamed: true}
}
