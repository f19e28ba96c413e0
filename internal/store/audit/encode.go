package audit

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"example.com/yett/internal/action"
)

// A stored record leaves out what an earlier one already says. It is
//
//	flags (1) | seconds | nanoseconds | like | of | headers | JSON of the other fields
//
// with numbers as uvarints. Like, of and headers each count back to an earlier
// record, or are 0. That record gives this one its common fields, its request
// id, or its action's headers.
type references struct{ like, of, headers uint64 }

// The flags name fields that follow from others.
const (
	// actionOfRequest: Action is that of the record at of.
	actionOfRequest byte = 1 << iota
	// actionOfExact: Action is Exact's operation and target.
	actionOfExact
	// digestOfExact: Digest is Exact's, for this session and credential.
	digestOfExact
)

// common holds the fields that are the same for every call under one grant. It
// is a stored format only in that a field must never be taken out of it.
type common struct {
	event                                                Event
	session, service, requester, owner, executor, unlock string
	agent, machine, approver, role, incident, exception  string
	grant, credential, name                              string
	requesterIsOwner, reads                              bool
	sessionRecord                                        uint64
	credentialVersion, statusCode                        int
	rule                                                 action.Rule
	risk                                                 action.Risk
	status                                               action.Status
}

func swap[T any](a, b *T) { *a, *b = *b, *a }

// swap exchanges c with the same fields of e.
func (c *common) swap(e *Entry) {
	swap(&c.event, &e.Event)
	swap(&c.session, &e.SessionID)
	swap(&c.service, &e.Service)
	swap(&c.requester, &e.Requester)
	swap(&c.owner, &e.Owner)
	swap(&c.executor, &e.Executor)
	swap(&c.unlock, &e.Unlock)
	swap(&c.agent, &e.Agent)
	swap(&c.machine, &e.Machine)
	swap(&c.approver, &e.Approver)
	swap(&c.role, &e.Role)
	swap(&c.incident, &e.Incident)
	swap(&c.exception, &e.Exception)
	swap(&c.grant, &e.Grant)
	swap(&c.credential, &e.Credential)
	swap(&c.name, &e.Name)
	swap(&c.requesterIsOwner, &e.RequesterIsOwner)
	swap(&c.reads, &e.Reads)
	swap(&c.sessionRecord, &e.SessionRecord)
	swap(&c.credentialVersion, &e.CredentialVersion)
	swap(&c.statusCode, &e.StatusCode)
	swap(&c.rule, &e.Rule)
	swap(&c.risk, &e.Risk)
	swap(&c.status, &e.Status)
}

// An Encoded is a record that is ready to be sealed.
type Encoded struct {
	bytes []byte
	// creates is the id of the request that this record creates, if it does.
	creates string
}

// An Encoder remembers the records that it has encoded, for later ones to refer
// to. It forgets them with each segment and each hour, which gives an archive
// places to cut. The zero value is ready, and a nil one encodes records whole.
type Encoder struct {
	segment  uint64
	hour     int64
	models   map[common]*model
	requests map[string]created
}

// A model is the first record with some common fields, and the last of its like
// that spelt out its headers.
type model struct {
	index, headersAt uint64
	headers          http.Header
}

type created struct {
	index  uint64
	action string
}

// Reset must be called when a record that was encoded will not be in the log.
func (c *Encoder) Reset() {
	if c != nil {
		*c = Encoder{}
	}
}

// Encode encodes e as the record at e.Index.
func (c *Encoder) Encode(e Entry) (Encoded, error) {
	var out Encoded
	if e.Event == RequestCreated {
		out.creates = e.RequestID
	}
	event := e.Event
	flags, refs := byte(0), references{}
	if c != nil && e.RequestID != "" {
		flags, refs = c.shorten(&e)
	}
	seconds, nanoseconds := uint64(e.Time.Unix()), uint64(e.Time.Nanosecond())
	e.Index, e.Unsigned, e.Shown = 0, false, nil
	rest, err := json.Marshal(struct {
		*Entry
		Time  *struct{} `json:"time,omitempty"`
		Event Event     `json:"event,omitempty"`
	}{Entry: &e, Event: e.Event})
	if err != nil {
		return out, fmt.Errorf("cannot record %s: %w", event, err)
	} else if len(rest) > MaxEntry {
		return out, fmt.Errorf("cannot record %s: it is larger than %d MiB", event, MaxEntry>>20)
	}
	out.bytes = append(make([]byte, 0, 24+len(rest)), flags)
	for _, n := range []uint64{seconds, nanoseconds, refs.like, refs.of, refs.headers} {
		out.bytes = binary.AppendUvarint(out.bytes, n)
	}
	if string(rest) != "{}" {
		out.bytes = append(out.bytes, rest...)
	}
	return out, nil
}

// shorten clears the fields of e that a reader can fill in, and says how.
func (c *Encoder) shorten(e *Entry) (flags byte, refs references) {
	segment, hour := SegmentOf(e.Index), e.Time.Unix()/3600
	if c.models == nil || c.segment != segment || c.hour != hour {
		*c = Encoder{segment, hour, map[common]*model{}, map[string]created{}}
	}
	creates := e.Event == RequestCreated
	if creates {
		c.requests[e.RequestID] = created{e.Index, e.Action}
		flags = dropDerived(e)
	} else if request, ok := c.requests[e.RequestID]; ok {
		refs.of, e.RequestID = e.Index-request.index, ""
		if e.Action == request.action {
			flags, e.Action = actionOfRequest, ""
		}
	}

	var fields common
	fields.swap(e)
	m := c.models[fields]
	if m != nil {
		refs.like = e.Index - m.index
	} else {
		m = &model{index: e.Index}
		c.models[fields] = m
		fields.swap(e)
	}
	if !creates || e.Exact == nil || len(e.Exact.Header) == 0 {
		return flags, refs
	}
	if maps.EqualFunc(m.headers, e.Exact.Header, slices.Equal) {
		exact := *e.Exact
		exact.Header, e.Exact, refs.headers = nil, &exact, e.Index-m.headersAt
	} else {
		m.headersAt, m.headers = e.Index, e.Exact.Header.Clone()
	}
	return flags, refs
}

func lineOf(a *action.Action) string { return a.Operation + " " + a.Target }

func digestOf(e *Entry) string { return e.Exact.Digest(e.SessionID, e.Credential, e.CredentialVersion) }

func dropDerived(e *Entry) (flags byte) {
	if e.Exact == nil || !survivesJSON(e.Exact) {
		return 0
	}
	if e.Action == lineOf(e.Exact) {
		flags, e.Action = flags|actionOfExact, ""
	}
	if e.Digest == digestOf(e) {
		flags, e.Digest = flags|digestOfExact, ""
	}
	return flags
}

func survivesJSON(a *action.Action) bool {
	invalid := func(s string) bool { return !utf8.ValidString(s) }
	for name, values := range a.Header {
		if invalid(name) || slices.ContainsFunc(values, invalid) {
			return false
		}
	}
	return !invalid(a.Target) && !invalid(a.Operation)
}

// A referent is what later records can take from one.
type referent struct {
	common
	requestID, action string
	headers           http.Header
}

func referentOf(e Entry) *referent {
	r := &referent{requestID: e.RequestID, action: e.Action}
	if r.swap(&e); e.Exact != nil {
		r.headers = e.Exact.Header
	}
	return r
}

// A stored record, with its parts told apart.
type stored struct {
	flags byte
	time  time.Time
	references
	rest []byte
}

var errMalformed = errors.New("malformed record")

func parseStored(b []byte) (s stored, err error) {
	in := cursor{rest: b}
	s.flags = in.byte()
	s.time = time.Unix(int64(in.uvarint()), int64(in.uvarint())).UTC()
	s.references = references{like: in.uvarint(), of: in.uvarint(), headers: in.uvarint()}
	if s.rest = in.rest; in.short {
		return s, errMalformed
	}
	return s, nil
}

// decode gives the whole entry. back gives the record that many places before it.
func (s stored) decode(back func(uint64) (*referent, error)) (e Entry, err error) {
	if len(s.rest) > 0 {
		err = json.Unmarshal(s.rest, &e)
	}
	take := func(distance uint64, use func(*referent)) {
		var r *referent
		if distance != 0 && err == nil {
			if r, err = back(distance); err == nil {
				use(r)
			}
		}
	}
	e.Time = s.time
	take(s.like, func(r *referent) {
		fields := r.common
		fields.swap(&e)
	})
	take(s.of, func(r *referent) {
		if e.RequestID = r.requestID; s.flags&actionOfRequest != 0 {
			e.Action = r.action
		}
	})
	if e.Exact == nil {
		return e, err
	}
	take(s.headers, func(r *referent) { e.Exact.Header = r.headers })
	if s.flags&actionOfExact != 0 {
		e.Action = lineOf(e.Exact)
	}
	if s.flags&digestOfExact != 0 {
		e.Digest = digestOf(&e)
	}
	return e, err
}
