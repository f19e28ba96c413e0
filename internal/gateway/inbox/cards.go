package inbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

const (
	// A card comes with the start of its body; the rest comes in pages.
	bodyPreview = 4 << 10
	bodyPage    = 256 << 10
)

// Pending lists the open cards, oldest first.
func (box *Inbox) Pending(_ context.Context, c state.Caller, _ wire.None) ([]wire.Card, error) {
	snap := box.View()
	// On the socket, anyone may have the summaries.
	return box.cardViews(snap, c, func(r state.Request) bool { return c.Local || maySee(snap, c, r) }), nil
}

// maySee reports whether c may read all of r's card.
func maySee(snap state.Snapshot, c state.Caller, r state.Request) bool {
	return c.ReadsAll() || c.Approver != "" && (c.Approver == r.Requester || oncall.Concerned(snap, c.Approver, r.Service))
}

func (box *Inbox) cardViews(snap state.Snapshot, c state.Caller, keep func(state.Request) bool) []wire.Card {
	groups := map[string][]state.Request{}
	for _, r := range state.Requests.All(snap.State) {
		if snap.Unlocked() && r.State.Phase == approval.Pending && !r.State.Overdue(snap.Now) && box.gateway.Withdrawals.Reason(r.Session, r) == "" && keep(r) {
			groups[r.Card.Group] = append(groups[r.Card.Group], r)
		}
	}
	cards := []wire.Card{}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b state.Request) int { return cmp.Compare(a.First, b.First) })
		cards = append(cards, box.cardView(snap, c, group))
	}
	slices.SortFunc(cards, func(a, b wire.Card) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.RequestID, b.RequestID))
	})
	return cards
}

// cardView shows the requests that share a card. The first one leads.
func (box *Inbox) cardView(snap state.Snapshot, c state.Caller, group []state.Request) wire.Card {
	r := group[0]
	s, _ := state.Sessions.Get(snap.State, r.Session)
	a, level := oncall.WhoDecides(snap, r), r.Card.LevelAt(snap.Now)
	view := wire.Card{
		RequestID: r.ID, Scope: r.Scope(), Service: r.Service, Owner: a.Owner, Credential: r.Credential,
		Action: summary(r.Line), ExpiresAt: r.State.Expires, CreatedAt: r.Card.Created,
		Channel: r.Card.Action.Channel, Digest: r.Subject().Digest, Terms: r.Terms, URL: snap.Node.CardURL(r.ID),
		Asker: visibleAsker(s.Asker), RequesterIsOwner: r.Requester == a.Owner, Executor: r.Executor,
		Routing: action.Visible(a.Why), Incident: a.Incident.Reference, Notices: box.cardNotices(snap, c, r, a),
	}
	if r.Requester != s.Requester {
		view.Requester, view.Device = action.Visible(r.Requester), ""
	}
	view.Terms.Confirm = r.State.Confirm
	view.Terms.Impact, view.Terms.Rollback = action.VisibleLines(r.Terms.Impact), action.VisibleLines(r.Terms.Rollback)
	view.Deciders, view.Later = a.Split(level, r.Card.Created, r.Card.Lasts)
	_, view.CanDecide = a.DeciderNamed(c.Approver, level)
	if view.FirstApprover = r.Card.FirstApprover; view.FirstApprover != "" {
		view.Deciders = slices.DeleteFunc(view.Deciders, func(d wire.Decider) bool { return d.Name == view.FirstApprover })
		view.CanDecide = view.CanDecide && c.Approver != view.FirstApprover
	}
	_, further := a.NextLevel(level)
	view.CanPass = view.CanDecide && further
	if r.Card.Offer != nil {
		view.Grant = &r.Card.Offer.Grant
	}
	if offer := r.Card.Similar; offer != nil {
		view.Similar = similarSentence(offer.Similar, offer.Lasts)
	}
	line := summary
	described := card.Action{Title: "A card that is not yours to read", Blocks: []card.Block{card.Exact(card.Line{card.Plain.Of(view.Action)}, "")}}
	if maySee(snap, c, r) {
		line, described = action.Visible, r.Card.Described
		showInFull(&view, r)
	}
	if r.Card.Offer != nil {
		for _, waiting := range group {
			view.Waiting = append(view.Waiting, line(waiting.Line))
		}
	}
	view.Document = document(view, described)
	return view
}

// showInFull adds everything that the digest covers, and the agent's own words.
func showInFull(view *wire.Card, r state.Request) {
	exact := r.Card.Action
	// A purpose runs on as one paragraph, or it could draw a card of its own
	// beside the buttons and push the real one out of sight.
	paragraph := strings.FieldsFunc(r.Card.Purpose, func(c rune) bool { return c == ' ' || c == '\t' || c == '\n' })
	view.Action, view.Purpose = action.Visible(r.Line), action.Visible(strings.Join(paragraph, " "))
	view.Operation, view.Target = action.VisibleLines(exact.Operation), action.Visible(exact.Target)
	for name, values := range exact.Header {
		if view.Headers == nil {
			view.Headers = http.Header{}
		}
		for _, value := range values {
			view.Headers[action.Visible(name)] = append(view.Headers[action.Visible(name)], action.Visible(value))
		}
	}
	if r.Card.Offer == nil && exact.Body != (action.Body{}) {
		page := pageOf(exact.Body, 0, r.Card.Content[:min(len(r.Card.Content), bodyPreview)])
		view.Body = &page
	}
	if git := r.Card.Git; git != nil {
		view.Git = &action.Git{Step: git.Step, Repository: action.Visible(git.Repository), Refs: slices.Clone(git.Refs)}
		for i, ref := range git.Refs {
			view.Git.Refs[i].Name = action.Visible(ref.Name)
		}
	}
}

// summary is an action's line for those who have not signed in. It leaves out
// the query, where a short-lived key may be.
func summary(line string) string {
	if before, _, found := strings.Cut(line, "?"); found {
		line = before + "?…"
	}
	return action.Visible(line)
}

func visibleAsker(a wire.Asker) wire.Asker {
	p := &a.Process
	p.Chain = slices.Clone(p.Chain)
	for i, name := range p.Chain {
		p.Chain[i] = action.Visible(name)
	}
	for _, text := range []*string{&a.Requester, &p.User, &p.Executable, &p.Script, &p.SHA256, &p.Supplier} {
		*text = action.Visible(*text)
	}
	return a
}

func (box *Inbox) cardNotices(snap state.Snapshot, c state.Caller, r state.Request, a oncall.Authority) (notices []string) {
	add := func(when bool, sentence string) {
		if when {
			notices = append(notices, sentence)
		}
	}
	finger, offer := snap.Node.Sensor.Status(), r.Card.Offer
	me, _ := state.People.Get(snap.State, c.Approver)
	add(r.State.NoPath, box.gateway.NoPathAdvice(r))
	add(r.State.Retry, "The last scan was not recognised. Try again.")
	add(r.State.Confirm == action.Click && finger.LockedOut, "The fingerprint sensor is locked out. You can still approve with a click.")
	add(r.State.Confirm == action.Passkey && !r.State.NoPath && me.ID != "" && len(snap.Node.RelyingParty.Usable(me.Approver)) == 0,
		"This card needs a passkey, and you have none here. Add one, or pass the card on. You can still deny it.")
	if offer != nil && len(offer.ListingOnly) > 0 {
		notices = append(notices, r.Credential+" is a per-call credential. This grant lets the session use it only to "+offer.Preliminary+"; each call still gets a card of its own.")
	}
	for _, s := range a.Deciders {
		add(s.Exception != "", s.Name+" may decide under exception "+s.Exception+".")
	}
	return notices
}

// pageOf shows chunk, which starts at offset, without splitting a character.
func pageOf(body action.Body, offset int64, chunk []byte) wire.BodyPage {
	page := wire.BodyPage{Body: body}
	if offset+int64(len(chunk)) < body.Size {
		for end := len(chunk); end > 0 && len(chunk)-end < utf8.UTFMax; end-- {
			if utf8.RuneStart(chunk[end-1]) && !utf8.FullRune(chunk[end-1:]) {
				chunk = chunk[:end-1]
				break
			}
		}
		page.NextOffset = offset + int64(len(chunk))
	}
	page.Text = action.VisibleLines(string(chunk))
	return page
}

// CardBody gives a page of a call card's body. What is past the first MiB is
// only on the node that holds the call.
func (box *Inbox) CardBody(_ context.Context, c state.Caller, in wire.BodyRange) (wire.BodyPage, error) {
	snap := box.View()
	r, err := snap.OpenCard(in.RequestID)
	if err != nil {
		return wire.BodyPage{}, err
	}
	body := r.Card.Action.Body
	if !maySee(snap, c, r) || r.Card.Offer != nil || in.Offset < 0 || in.Offset > body.Size {
		return wire.BodyPage{}, wire.Errorf(wire.NotFound, "that card has no such body to show you")
	}
	var from io.Reader = bytes.NewReader(r.Card.Content)
	if min(in.Offset+bodyPage, body.Size) > int64(len(r.Card.Content)) {
		if from, err = box.gateway.HeldBody(r.ID); err != nil {
			return wire.BodyPage{}, err
		}
	}
	chunk := make([]byte, min(bodyPage, body.Size-in.Offset))
	if _, err = io.CopyN(io.Discard, from, in.Offset); err == nil {
		_, err = io.ReadFull(from, chunk)
	}
	if err != nil {
		return wire.BodyPage{}, wire.Errorf(wire.Unavailable, "the body could not be read: %v", err)
	}
	return pageOf(body, in.Offset, chunk), nil
}

// Live gives an approver's overview, once it differs from the version they have.
func (box *Inbox) Live(ctx context.Context, c state.Caller, in wire.Named) (wire.Overview, error) {
	ctx, cancel := context.WithTimeout(ctx, state.MaxLongPoll)
	defer cancel()
	for {
		changed, snap := box.Store.Changed(), box.View()
		me, signedIn := snap.PersonOf(c)
		if !snap.Unlocked() {
			return wire.Overview{}, state.ErrLocked
		} else if !signedIn {
			return wire.Overview{}, state.ErrSignedOut
		}
		view := wire.Overview{
			Me: box.people.ApproverView(me), LocksAt: snap.Period.LocksAt, Sensor: box.Sensor.Status(), Sessions: box.sessionList(snap, c, ""),
			Cards: box.cardViews(snap, c, func(r state.Request) bool { return maySee(snap, c, r) }),
		}
		content, err := json.Marshal([]any{view.Me, view.Sensor, view.Sessions, view.Cards})
		if err != nil {
			return view, err
		}
		view.Version = state.HashKey(string(content))[:16]
		if view.Version != in.Name || !state.WaitForChange(ctx, changed) {
			view.Now = box.Now()
			return view, nil
		}
	}
}
