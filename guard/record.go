package guard

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"example.com/yett/internal/action"
)

const maxRecordedText = 512

// Unlisted is the Route of a Record whose request matched none.
const Unlisted = "(unlisted)"

// A Record says who did what, for whom, and on what assurance. As written, it
// holds no token, cookie, query or body.
type Record struct {
	Time time.Time `json:"time"`
	// RequestID is shared by a held request, its answer, and its second sending.
	RequestID string `json:"request_id,omitempty"`
	Route     string `json:"route,omitempty"`
	Tier      Tier   `json:"tier"`
	Method    string `json:"method,omitempty"`
	Path      string `json:"path,omitempty"`
	Tool      string `json:"tool,omitempty"` // of an MCP call
	// Excerpt is the start of the query and body. Only Review.Similar has it.
	Excerpt string `json:"excerpt,omitempty"`

	Actor  Actor  `json:"actor"`
	Remark string `json:"remark,omitempty"` // why a signature or marker did not count

	Credential CredentialType `json:"credential,omitempty"`
	Client     string         `json:"client,omitempty"`
	Subject    string         `json:"subject,omitempty"`
	Act        string         `json:"act,omitempty"`
	Scopes     []string       `json:"scopes,omitempty"`

	Requirement Requirement `json:"requirement"`
	Outcome     Outcome     `json:"outcome"`
	Reason      string      `json:"reason,omitempty"`
	// Enforced is false if the request went ahead whatever the Outcome.
	Enforced bool   `json:"enforced"`
	Grant    bool   `json:"grant,omitempty"`     // a standing grant was given, or used
	ReviewID string `json:"review_id,omitempty"` // the gateway's id for the card
	// AuthRequest is set if a proxy described the request, and the guard never saw it.
	AuthRequest bool `json:"auth_request,omitempty"`
}

// An Outcome is what became of a request, or what a person did.
type Outcome string

// The first four are outcomes of requests; the rest are people's answers.
const (
	Allowed    Outcome = "allowed"
	Challenged Outcome = "challenged" // to authenticate again
	Pending    Outcome = "pending"    // a person was asked
	Refused    Outcome = "refused"
	Approved   Outcome = "approved"
	Rejected   Outcome = "rejected"
	Revoked    Outcome = "revoked"
)

func (v *visit) record(refused *refusal, enforced bool) Record {
	r := Record{
		Route: v.rule.pattern, Tier: v.rule.Tier, Method: bounded(v.r.Method), Path: bounded(v.r.URL.EscapedPath()),
		Actor: v.actor, Remark: v.remark, Requirement: v.need, Outcome: Allowed, Enforced: enforced, AuthRequest: v.authRequest,
		Grant: v.granted && v.need == NeedConfirmation,
	}
	if v.call != nil {
		r.Tool = bounded(v.call.Tool)
	}
	if c := v.credential; c != nil {
		r.Credential, r.Client, r.Subject, r.Act, r.Scopes = c.Type, c.Client, c.Subject, c.Act, slices.Clone(c.Scopes)
	}
	if refused != nil {
		r.RequestID, r.Reason, r.Outcome = refused.RequestID, string(refused.Reason), Refused
		switch {
		case !refused.Final() || refused.Status == action.Status(Approved):
			r.Outcome = Pending
		case refused.Reason == reauthRequired:
			r.Outcome = Challenged
		case refused.Reason == "":
			r.Reason = string(refused.Status)
		}
	}
	if v.spent != nil {
		r.RequestID = v.spent.ID
	}
	return r
}

// bounded copies, so that a remembered record does not pin a large request.
func bounded(s string) string {
	if len(s) > maxRecordedText {
		return s[:maxRecordedText] + "…"
	}
	return strings.Clone(s)
}

// commit returns once the file, and a gateway that is not optional, have the
// record. Of those the file comes last, so that it never says "allowed" of a
// request that was not.
func (g *Guard) commit(ctx context.Context, r Record, service string) error {
	r.Time = time.Now().UTC()
	if send := g.config.Gateway.Record; send != nil && !g.config.Gateway.Optional {
		if err := g.recording.call(ctx, hookTimeout, func(ctx context.Context) error { return send(ctx, service, r) }); err != nil {
			return err
		}
	}
	err := g.keep(r)
	if err == nil && g.config.Gateway.Optional {
		g.forward(r, service)
	}
	return err
}

// note writes a record that nothing depends on.
func (g *Guard) note(r Record, service string) {
	r.Time = time.Now().UTC()
	g.logLoss(r, g.keep(r))
	g.forward(r, service)
}

// forward sends the gateway a record in the background. Those of callers without
// a credential stay out of its log, which anyone could otherwise fill.
func (g *Guard) forward(r Record, service string) {
	if send := g.config.Gateway.Record; send != nil && r.significant() {
		_, err := g.trailing.start(func() error {
			ctx, cancel := context.WithTimeout(context.Background(), hookTimeout)
			defer cancel()
			g.logLoss(r, send(ctx, service, r))
			return nil
		})
		g.logLoss(r, err)
	}
}

func (g *Guard) logLoss(r Record, err error) {
	if err != nil {
		g.config.Log.Error("guard: lost a record", "route", r.Route, "outcome", r.Outcome, "error", err)
	}
}

func (r Record) significant() bool {
	return r.Subject != "" && (r.Tier == High || r.Requirement == NeedReview)
}

func (g *Guard) keep(r Record) error {
	if g.config.Records == nil {
		return nil
	}
	line, _ := json.Append(make([]byte, 0, 512), &r, json.EscapeHTML) // a Record always encodes
	g.recordsMu.Lock()
	defer g.recordsMu.Unlock()
	_, err := g.config.Records.Write(append(line, '\n'))
	return err
}
