// Package api serves the gateway's routes, on the socket and on the network. It
// settles who is calling once, for every route.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strings"
	"time"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/gateway/inbox"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// Limits on a request's body, and on the time that it may take to arrive.
const (
	maxPublicBody = 64 << 10
	maxBody       = 16 << 20
	bodyTimeout   = 30 * time.Second
)

// Parts are the parts of a node that answer routes.
type Parts struct {
	Gateway *gateway.Gateway
	Inbox   *inbox.Inbox
	People  *identity.Directory
	Roster  *oncall.Roster
	Admin   *admin.Admin
	// Pairings pass from the socket to the pages on the network.
	Pairings *Pairings
}

// A server routes the calls that arrive one way.
type server struct {
	Parts
	mux *http.ServeMux
	log *slog.Logger
	// caller says what a request's connection shows of its sender.
	caller func(*http.Request) (state.Caller, error)
	// admit limits those who have shown no proof.
	admit func(r *http.Request, source string, proven bool) bool
}

// routes adds the routes that are served alike on the socket and the network.
func (s *server) routes() {
	handle(s, wire.Status, s.Admin.Status)
	handle(s, wire.Lock, notForAuditors(s.Admin.Lock))
	handle(s, wire.Doctor, s.Admin.Doctor)
	handle(s, wire.Slots, s.Admin.Slots)
	handle(s, wire.AddSlot, s.Admin.AddSlot)
	handle(s, wire.RemoveSlot, s.Admin.RemoveSlot)
	handle(s, wire.Rekey, s.Admin.Rekey)

	handle(s, wire.SignIn, s.People.SignIn)
	handle(s, wire.SignOut, s.People.SignOut)
	handle(s, wire.ChangePassphrase, s.Admin.ChangePassphrase)
	handle(s, wire.GeneratePassphrase, s.Admin.GeneratePassphrase)
	handle(s, wire.Recover, s.Admin.Recover)
	handle(s, wire.ShowSSO, s.People.ShowSSO)
	handle(s, wire.SetSSO, s.People.SetSSO)
	handle(s, wire.RemoveSSO, s.People.RemoveSSO)
	handle(s, wire.StartSSO, s.People.StartSSO)
	handle(s, wire.FinishSSO, s.People.FinishSSO)
	handle(s, wire.Join, s.People.Join)
	handle(s, wire.NewChallenge, s.People.NewChallenge)
	handle(s, wire.ListApprovers, s.Admin.ListApprovers)
	handle(s, wire.AddApprover, s.People.AddApprover)
	handle(s, wire.EditApprover, s.Admin.EditApprover)
	handle(s, wire.RemoveApprover, s.Admin.RemoveApprover)
	handle(s, wire.AddPasskey, s.People.AddPasskey)
	handle(s, wire.RemovePasskey, s.Admin.RemovePasskey)
	handle(s, wire.SetRoute, s.People.SetRoute)
	handle(s, wire.ConfirmRoute, s.People.ConfirmRoute)
	handle(s, wire.Enrol, s.People.Enrol)
	handle(s, wire.ConfirmDevice, s.People.ConfirmDevice)
	handle(s, wire.ListDevices, s.People.ListDevices)
	handle(s, wire.RenameDevice, s.People.RenameDevice)
	handle(s, wire.RevokeDevice, s.People.RevokeDevice)
	handle(s, wire.LeaveDevice, s.People.LeaveDevice)
	handle(s, wire.AddRunner, s.People.AddRunner)

	handle(s, wire.Pending, s.Inbox.Pending)
	handle(s, wire.Live, s.Inbox.Live)
	handle(s, wire.CardBody, s.Inbox.CardBody)
	handle(s, wire.Approve, s.Inbox.Approve)
	handle(s, wire.Deny, notForAuditors(s.Inbox.Deny))
	handle(s, wire.Pass, s.Inbox.Pass)
	handle(s, wire.Scan, s.Inbox.Scan)
	handle(s, wire.CancelScan, s.Inbox.CancelScan)
	handle(s, wire.RestoreSensor, s.Inbox.RestoreSensor)
	handle(s, wire.Fate, s.Inbox.RequestStatus)
	handle(s, wire.AskAgain, s.Inbox.AskAgain)
	handle(s, wire.Nudges, s.Inbox.Nudges)
	handle(s, wire.Sessions, s.Inbox.Sessions)
	handle(s, wire.Revoke, notForAuditors(s.Inbox.Revoke))

	handle(s, wire.ListCredentials, s.Admin.ListCredentials)
	handle(s, wire.CredentialForms, s.Admin.CredentialForms)
	handle(s, wire.CheckCredential, s.Admin.CheckCredential)
	handle(s, wire.AddCredential, s.Admin.AddCredential)
	handle(s, wire.EditCredential, s.Admin.EditCredential)
	handle(s, wire.RotateCredential, s.Admin.RotateCredential)
	handle(s, wire.RemoveCredential, s.Admin.RemoveCredential)
	handle(s, wire.Hints, s.Gateway.Hints)
	handle(s, wire.AccessList, s.Gateway.AccessList)

	handle(s, wire.ListServices, s.Roster.ListServices)
	handle(s, wire.PlanServices, s.Admin.PlanServices)
	handle(s, wire.ApplyServices, s.Admin.ApplyServices)
	handle(s, wire.RemoveService, s.Admin.RemoveService)
	handle(s, wire.OnCall, s.Roster.OnCall)
	handle(s, wire.Explain, s.Gateway.Explain)
	handle(s, wire.Shifts, s.Inbox.Shifts)
	handle(s, wire.OfferShift, s.Roster.OfferShift)
	handle(s, wire.EndOffer, s.Roster.EndOffer)
	handle(s, wire.AcceptShift, s.Roster.AcceptShift)
	handle(s, wire.AdoptGrant, s.Inbox.AdoptGrant)
	handle(s, wire.ListIncidents, s.Roster.ListIncidents)
	handle(s, wire.OpenIncident, s.Roster.OpenIncident)
	handle(s, wire.DelegateIncident, s.Roster.DelegateIncident)
	handle(s, wire.CloseIncident, s.Roster.CloseIncident)
	handle(s, wire.ListExceptions, s.Roster.ListExceptions)
	handle(s, wire.OpenException, s.Roster.OpenException)
	handle(s, wire.EndException, s.Roster.EndException)
	handle(s, wire.ReviewException, s.Roster.ReviewException)

	handle(s, wire.ReadLog, s.Admin.ReadLog)
	handle(s, wire.ReadCSV, s.Admin.ReadCSV)
	handle(s, wire.LoggedSessions, s.Admin.LoggedSessions)
	handle(s, wire.ReportSession, s.Admin.ReportSession)
	handle(s, wire.ReadTrends, s.Admin.ReadTrends)
	handle(s, wire.TellStory, s.Admin.TellStory)
	handle(s, wire.Receipt, s.Admin.Receipt)
	handle(s, wire.Verify, s.Admin.Verify)
	handle(s, wire.Checkpoint, s.Admin.Checkpoint)
	handle(s, wire.AdoptLog, s.Admin.AdoptLog)
	handle(s, wire.Archive, s.Admin.Archive)
	handle(s, wire.ListTools, s.Gateway.ListTools)
	handle(s, wire.RecordHosts, s.Gateway.RecordHosts)
	handle(s, wire.RecordGuard, s.Gateway.RecordGuard)
	handle(s, wire.SigningKey, s.Gateway.SigningKey)

	s.mux.HandleFunc("POST /v1/", func(w http.ResponseWriter, _ *http.Request) {
		s.refuse(w, wire.Errorf(wire.Invalid, "this gateway has no such route: use the same version of yett on both sides, and restart the gateway after an upgrade"))
	})
}

// notForAuditors marks a route that is open to every local process, and changes something.
func notForAuditors[In, Out any](fn func(context.Context, state.Caller, In) (Out, error)) func(context.Context, state.Caller, In) (Out, error) {
	return func(ctx context.Context, c state.Caller, in In) (none Out, _ error) {
		if c.Auditor {
			return none, identity.ErrAuditor
		}
		return fn(ctx, c, in)
	}
}

func handle[In, Out any](s *server, route wire.Route[In, Out], fn func(context.Context, state.Caller, In) (Out, error)) {
	s.mux.HandleFunc("POST "+route.Path(), func(w http.ResponseWriter, r *http.Request) {
		var in In
		caller, err := s.identify(r, route.Access)
		if err == nil {
			err = decode(w, r, route.Access, &in)
		}
		if err != nil {
			s.refuse(w, err)
			return
		}
		out, err := fn(r.Context(), caller, in)
		if route.Access == wire.Anyone && !caller.Local && wire.Is(err, wire.Unavailable) {
			err = errors.New(err.Error()) // It may name the database's host and user, so it goes to the log.
		}
		if err != nil {
			s.refuse(w, err)
			return
		}
		answer(w, http.StatusOK, out)
	})
}

func (s *server) identify(r *http.Request, access wire.Access) (state.Caller, error) {
	caller, err := s.caller(r)
	if err != nil {
		return caller, err
	}
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	caller, err = s.People.Identify(caller, token, r.Header.Get(wire.DeviceHeader), access)
	if !s.admit(r, caller.Source, err == nil && (access != wire.Anyone || caller.Approver != "")) {
		return caller, errTooMany
	}
	return caller, err
}

func decode(w http.ResponseWriter, r *http.Request, access wire.Access, in any) error {
	// A form on another site cannot send this type without asking first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return wire.Errorf(wire.Invalid, "the body must be application/json")
	}
	limit := int64(maxBody)
	if access <= wire.Agents {
		limit = maxPublicBody
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return wire.Errorf(wire.Invalid, "the request is over the limit of %d KiB", limit>>10)
	} else if err != nil {
		return wire.Errorf(wire.Invalid, "the request's body did not arrive whole within %s", bodyTimeout)
	}
	// Only now: net/http reads on through an unfinished body, for as long as it may.
	_ = control.SetReadDeadline(time.Time{})
	// The parser's own words may quote a secret.
	if json.Unmarshal(body, in) != nil {
		return wire.Errorf(wire.Invalid, "the request is not the JSON that this route takes")
	}
	return nil
}

var statusOf = map[wire.Code]int{
	wire.Invalid:         http.StatusBadRequest,
	wire.Unauthenticated: http.StatusUnauthorized,
	wire.WrongProof:      http.StatusUnauthorized,
	wire.Forbidden:       http.StatusForbidden,
	wire.PasskeyNeeded:   http.StatusForbidden,
	wire.NotFound:        http.StatusNotFound,
	wire.Conflict:        http.StatusConflict,
	wire.Damaged:         http.StatusConflict,
	wire.Elsewhere:       http.StatusConflict,
	wire.Locked:          http.StatusLocked,
	wire.TooMany:         http.StatusTooManyRequests,
	wire.Unavailable:     http.StatusServiceUnavailable,
}

func (s *server) refuse(w http.ResponseWriter, err error) {
	refusal := s.refusal(err)
	answer(w, statusOf[refusal.Code], refusal)
}

func (s *server) refusal(err error) *wire.Error {
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok {
		s.log.Warn("a request failed", "error", err)
		return &wire.Error{Code: wire.Unavailable, Message: "the gateway could not answer: its own log says why"}
	}
	return refusal
}

func answer(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTimeout))
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // A caller who has gone needs no answer.
}
