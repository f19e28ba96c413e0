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

	"example.com/yett/internal/gateway"
	"example.com/yett/internal/wire"
)

// Limits on a request's body, and on the time that it may take to arrive.
const (
	maxPublicBody = 64 << 10
	maxBody       = 16 << 20
	bodyTimeout   = 30 * time.Second
)

// A server routes the calls that arrive one way.
type server struct {
	gateway *gateway.Gateway
	mux     *http.ServeMux
	log     *slog.Logger
	// caller says what a request's connection shows of its sender.
	caller func(*http.Request) (gateway.Caller, error)
	// admit limits those who have shown no proof.
	admit func(r *http.Request, source string, proven bool) bool
}

// routes adds the routes that are served alike on the socket and the network.
func (s *server) routes() {
	g := s.gateway
	handle(s, wire.Status, g.Status)
	handle(s, wire.Lock, g.Lock)
	handle(s, wire.Doctor, g.Doctor)
	handle(s, wire.Slots, g.Slots)
	handle(s, wire.AddSlot, g.AddSlot)
	handle(s, wire.RemoveSlot, g.RemoveSlot)

	handle(s, wire.SignIn, g.SignIn)
	handle(s, wire.SignOut, g.SignOut)
	handle(s, wire.ChangePassphrase, g.ChangePassphrase)
	handle(s, wire.GeneratePassphrase, g.GeneratePassphrase)
	handle(s, wire.Recover, g.Recover)
	handle(s, wire.Join, g.Join)
	handle(s, wire.NewChallenge, g.NewChallenge)
	handle(s, wire.ListApprovers, g.ListApprovers)
	handle(s, wire.AddApprover, g.AddApprover)
	handle(s, wire.EditApprover, g.EditApprover)
	handle(s, wire.RemoveApprover, g.RemoveApprover)
	handle(s, wire.AddPasskey, g.AddPasskey)
	handle(s, wire.RemovePasskey, g.RemovePasskey)
	handle(s, wire.SetRoute, g.SetRoute)
	handle(s, wire.ConfirmRoute, g.ConfirmRoute)
	handle(s, wire.Enrol, g.Enrol)
	handle(s, wire.ConfirmDevice, g.ConfirmDevice)
	handle(s, wire.ListDevices, g.ListDevices)
	handle(s, wire.RevokeDevice, g.RevokeDevice)
	handle(s, wire.LeaveDevice, g.LeaveDevice)
	handle(s, wire.AddRunner, g.AddRunner)

	handle(s, wire.Pending, g.Pending)
	handle(s, wire.Live, g.Live)
	handle(s, wire.CardBody, g.CardBody)
	handle(s, wire.Approve, g.Approve)
	handle(s, wire.Deny, g.Deny)
	handle(s, wire.Pass, g.Pass)
	handle(s, wire.Scan, g.Scan)
	handle(s, wire.CancelScan, g.CancelScan)
	handle(s, wire.RestoreSensor, g.RestoreSensor)
	handle(s, wire.Fate, g.Fate)
	handle(s, wire.AskAgain, g.AskAgain)
	handle(s, wire.Nudges, g.Nudges)
	handle(s, wire.Sessions, g.Sessions)
	handle(s, wire.Revoke, g.Revoke)

	handle(s, wire.ListCredentials, g.ListCredentials)
	handle(s, wire.AddCredential, g.AddCredential)
	handle(s, wire.EditCredential, g.EditCredential)
	handle(s, wire.RotateCredential, g.RotateCredential)
	handle(s, wire.RemoveCredential, g.RemoveCredential)
	handle(s, wire.Hints, g.Hints)
	handle(s, wire.AccessList, g.AccessList)

	handle(s, wire.ListServices, g.ListServices)
	handle(s, wire.PlanServices, g.PlanServices)
	handle(s, wire.ApplyServices, g.ApplyServices)
	handle(s, wire.RemoveService, g.RemoveService)
	handle(s, wire.OnCall, g.OnCall)
	handle(s, wire.Explain, g.Explain)
	handle(s, wire.Shifts, g.Shifts)
	handle(s, wire.OfferShift, g.OfferShift)
	handle(s, wire.AcceptShift, g.AcceptShift)
	handle(s, wire.AdoptGrant, g.AdoptGrant)
	handle(s, wire.ListIncidents, g.ListIncidents)
	handle(s, wire.OpenIncident, g.OpenIncident)
	handle(s, wire.DelegateIncident, g.DelegateIncident)
	handle(s, wire.CloseIncident, g.CloseIncident)
	handle(s, wire.ListExceptions, g.ListExceptions)
	handle(s, wire.OpenException, g.OpenException)
	handle(s, wire.EndException, g.EndException)
	handle(s, wire.ReviewException, g.ReviewException)

	handle(s, wire.ReadLog, g.ReadLog)
	handle(s, wire.TellStory, g.TellStory)
	handle(s, wire.Receipt, g.Receipt)
	handle(s, wire.Verify, g.Verify)
	handle(s, wire.Checkpoint, g.Checkpoint)
	handle(s, wire.AdoptLog, g.AdoptLog)
	handle(s, wire.Archive, g.Archive)
	handle(s, wire.RecordGuard, g.RecordGuard)
	handle(s, wire.SigningKey, g.SigningKey)

	s.mux.HandleFunc("POST /v1/", func(w http.ResponseWriter, _ *http.Request) {
		s.refuse(w, wire.Errorf(wire.Invalid, "this gateway has no such route: use the same version of yett on both sides, and restart the gateway after an upgrade"))
	})
}

func handle[In, Out any](s *server, route wire.Route[In, Out], fn func(context.Context, gateway.Caller, In) (Out, error)) {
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

func (s *server) identify(r *http.Request, access wire.Access) (gateway.Caller, error) {
	caller, err := s.caller(r)
	if err != nil {
		return caller, err
	}
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	caller, err = s.gateway.Identify(caller, token, r.Header.Get(wire.DeviceHeader), access)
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
