// Package secret keeps a secret out of reach until something has the right to use it.
// Only this package can open a Sealed value, by a Lease of one kind for each use, and a
// test lists the files that may take each kind.
package secret

import (
	"encoding/json"
	"errors"
	"sync/atomic"
)

// A Sealed value can be moved and compared, but not read. It prints as a mask. Its
// JSON form is the value itself, for the store, which encrypts each row.
type Sealed[T any] struct{ value *T }

// Seal hides value.
func Seal[T any](value T) Sealed[T] { return Sealed[T]{&value} }

// IsZero reports whether nothing has been sealed.
func (s Sealed[T]) IsZero() bool { return s.value == nil }

func (Sealed[T]) String() string { return "[secret]" }

// GoString hides the value from the %#v verb.
func (Sealed[T]) GoString() string { return "[secret]" }

// MarshalJSON is for the store's rows. No type of the API or the log can hold a Sealed.
func (s Sealed[T]) MarshalJSON() ([]byte, error) { return json.Marshal(s.value) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Sealed[T]) UnmarshalJSON(data []byte) error {
	s.value = nil
	return json.Unmarshal(data, &s.value)
}

// ErrEnded refuses a lease whose use is over.
var ErrEnded = errors.New("the lease on the secret has ended")

// A Lease opens one secret until it is ended. The zero Lease opens nothing.
type Lease[T any] struct{ value atomic.Pointer[T] }

// Reveal gives the secret.
func (l *Lease[T]) Reveal() (value T, err error) {
	held := l.value.Load()
	if held == nil {
		return value, ErrEnded
	}
	return *held, nil
}

// End makes every later Reveal fail.
func (l *Lease[T]) End() { l.value.Store(nil) }

func lease[T any](s Sealed[T]) *Lease[T] {
	l := new(Lease[T])
	l.value.Store(s.value)
	return l
}

// ForAction leases a secret to a channel. Call it only once action.started is durable.
func ForAction[T any](s Sealed[T]) *Lease[T] { return lease(s) }

// ForRenewal leases a refresh token, once its claim is durable.
func ForRenewal[T any](s Sealed[T]) *Lease[T] { return lease(s) }

// ForFeed leases what reads an on-call schedule, once that reading is on the record.
func ForFeed[T any](s Sealed[T]) *Lease[T] { return lease(s) }

// ForSignIn leases what is sent to the issuer of single sign-on.
func ForSignIn[T any](s Sealed[T]) *Lease[T] { return lease(s) }

// ForListing leases a secret to ask an MCP server for its tools, once that is on the record.
func ForListing[T any](s Sealed[T]) *Lease[T] { return lease(s) }

// ForMask leases a secret to the index that finds it in answers.
func ForMask[T any](s Sealed[T]) *Lease[T] { return lease(s) }

// ForNotification leases a person's notification address.
func ForNotification[T any](s Sealed[T]) *Lease[T] { return lease(s) }
