package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	// maxPairings keeps a mistyped code from being another page's.
	maxPairings = 8
	pairingLife = 5 * time.Minute
	pairingPoll = 20 * time.Second
)

// Pairings are the pages that wait to be signed in from a terminal. A page starts
// one on the console's port, and only the socket confirms one. The zero value is ready.
type Pairings struct {
	mu      sync.Mutex
	waiting []pairing
}

type pairing struct {
	code, key string
	expires   time.Time
	token     chan string
}

var errNoPairing = wire.Errorf(wire.NotFound, "no page is waiting with that code")

func (ps *Pairings) start(context.Context, state.Caller, wire.None) (wire.Pairing, error) {
	number, _ := rand.Int(rand.Reader, big.NewInt(1e6)) // The system's source does not fail.
	p := pairing{code: fmt.Sprintf("%06d", number), key: rand.Text(), expires: time.Now().Add(pairingLife), token: make(chan string, 1)}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	// A full list refuses. If it dropped its oldest, a flood could come by that page's code.
	ps.waiting = slices.DeleteFunc(ps.waiting, func(p pairing) bool { return time.Now().After(p.expires) })
	if len(ps.waiting) >= maxPairings || slices.ContainsFunc(ps.waiting, func(other pairing) bool { return other.code == p.code }) {
		return wire.Pairing{}, wire.Errorf(wire.TooMany, "too many pages are waiting to be signed in")
	}
	ps.waiting = append(ps.waiting, p)
	return wire.Pairing{Code: p.code, Key: p.key}, nil
}

func (ps *Pairings) find(is func(pairing) bool) (pairing, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	i := slices.IndexFunc(ps.waiting, is)
	if i < 0 || time.Now().After(ps.waiting[i].expires) {
		return pairing{}, errNoPairing
	}
	return ps.waiting[i], nil
}

func (ps *Pairings) await(ctx context.Context, _ state.Caller, in wire.Named) (out wire.Pairing, _ error) {
	p, err := ps.find(func(p pairing) bool { return p.key == in.Name })
	if err != nil {
		return out, err
	}
	select {
	case out.Token = <-p.token:
	case <-time.After(pairingPoll):
	case <-ctx.Done():
	}
	return out, nil
}

func (ps *Pairings) confirm(_ context.Context, _ state.Caller, in wire.Pairing) (none wire.None, _ error) {
	p, err := ps.find(func(p pairing) bool { return p.code == strings.Join(strings.Fields(in.Code), "") })
	if err != nil {
		return none, err
	}
	select {
	case p.token <- in.Token:
		return none, nil
	default:
		return none, errNoPairing
	}
}
