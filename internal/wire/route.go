// Package wire is the contract between the gateway and those who call it: the
// API's routes, who may call each, and the frames of a call.
//
// Every route is a POST of one JSON object to /v1/NAME, answered by one JSON
// value or an Error. An approver's token travels as a bearer token.
package wire

import (
	"errors"
	"fmt"
)

// Access says who may call a route.
type Access int

// The levels of access. Each admits everyone that the later ones admit.
const (
	// Anyone needs no proof. These routes are limited in rate and size.
	Anyone Access = iota
	// Agents are local processes and enrolled devices.
	Agents
	// Locals are processes on the gateway's socket.
	Locals
	// Auditors have signed in. These routes read, or concern only the caller.
	Auditors
	// Approvers have signed in, and may be asked to decide.
	Approvers
	// Admins are approvers who may change the configuration.
	Admins
)

// A Route is one operation of the API, with the types that it takes and gives.
type Route[In, Out any] struct {
	Name   string
	Access Access
}

// Path is where the route is served.
func (r Route[In, Out]) Path() string { return "/v1/" + r.Name }

// None is the input or output of a route that has none.
type None struct{}

// Named picks out one thing by its name or id.
type Named struct {
	Name string `json:"name"`
}

// Headers of calls over the network.
const (
	// DeviceHeader carries an enrolled machine's device key.
	DeviceHeader = "Yett-Device"
	// RetryHeader promises that the caller will repeat a call that is answered
	// Elsewhere. A node then says so if it cannot act and another can, or, after
	// an Unlock, if another is still locked. A last try leaves it out.
	RetryHeader = "Yett-Retry"
	// LinkHeader names a stream's link: in the answer that opens it, and in each
	// request that resumes it.
	LinkHeader = "Yett-Link"
)

// Code classifies an Error for programs.
type Code string

// The codes.
const (
	Invalid         Code = "invalid"
	Unauthenticated Code = "unauthenticated"
	WrongProof      Code = "wrong_proof"
	Forbidden       Code = "forbidden"
	// PasskeyNeeded asks for the same call again with a passkey's assertion.
	PasskeyNeeded Code = "passkey_needed"
	NotFound      Code = "not_found"
	Conflict      Code = "conflict"
	Locked        Code = "vault_locked"
	Damaged       Code = "damaged"
	TooMany       Code = "rate_limited"
	// Elsewhere means that another node holds what was asked for.
	Elsewhere   Code = "elsewhere"
	Unavailable Code = "unavailable"
)

// An Error is a refusal by the API. Its message is fit to show to a person.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err is an Error with the given code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}
