// Package state holds the rows, and the one transaction through which the gateway,
// identity, oncall and admin packages change them. It may touch the store, and
// holds secrets only sealed.
//
// All authority lives in rows, and changes only inside a Txn, which commits with its
// records and is serialised across every node. What a node keeps for itself can stop
// an action, and never allow one.
package state

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/identity/biometric"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/store"
)

// Config is how one node is set up.
type Config struct {
	// Home holds spooled bodies and archives.
	Home string
	// URL is the console's origin.
	URL string
	// ApprovalTimeout is how long a card lasts unless its service says; zero
	// means two minutes.
	ApprovalTimeout time.Duration
	// AutoLock is how long the vault stays open; zero means until it is locked.
	AutoLock time.Duration
	// LockGrace is how long a lock lets running actions go on; zero means five seconds.
	LockGrace time.Duration
	// Sensor and Desktop are nil where no person sits at the machine.
	Sensor  sensor.Sensor
	Desktop func(title, text string)
	// WhenLocked is told of a locked vault even before the first unlock, when
	// the approvers' own routes are still sealed.
	WhenLocked []notify.Route
	// WorkFactor is scrypt's, for new passphrase slots; zero means age's own.
	WorkFactor int
	// Now must be the store's clock too. It defaults to time.Now.
	Now func() time.Time
	Log *slog.Logger
}

// Hooks let the gateway, which this package cannot import, keep cards, grants and
// running actions in step with a change that any package makes.
type Hooks struct {
	// Begin comes first in every transaction.
	Begin func(*Txn)
	// Reconcile comes before and after each Change, and ConfigChanged after one that
	// altered the configuration.
	Reconcile, ConfigChanged func(*Txn)
	// Enforce stops the running actions that a commit has cut.
	Enforce func()
}

// A Node is one running gateway's hold on the store. It starts locked.
type Node struct {
	Config       Config
	Hostname     string
	Store        *store.Store
	Hooks        Hooks
	RelyingParty *approver.RelyingParty
	Sensor       *biometric.Reader
	Notifier     *Notifier
	Refusals     *RefusalLimiter
	Clock        ClockWatch

	// Period is nil unless this node is open for new actions.
	Period atomic.Pointer[UnlockPeriod]
	// Stopping is set once the node shuts down, after which nothing unlocks.
	Stopping atomic.Bool
	// Life ends with Stop, which then waits for the Background goroutines.
	Life       context.Context
	Background sync.WaitGroup
	// Wake has a value when ReconcileSoon has been called.
	Wake chan struct{}

	catalog atomic.Pointer[Catalog]
	endLife context.CancelFunc
}

// NewNode returns a node on s. Stop it before closing s.
func NewNode(s *store.Store, cfg Config) (*Node, error) {
	party, err := approver.NewRelyingParty(cfg.URL)
	if err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.ApprovalTimeout = cmp.Or(cfg.ApprovalTimeout, 2*time.Minute)
	cfg.LockGrace = cmp.Or(cfg.LockGrace, 5*time.Second)
	n := &Node{
		Config: cfg, Hostname: hostname, Store: s, RelyingParty: party, Sensor: biometric.NewReader(cfg.Sensor),
		Notifier: newNotifier(cfg), Refusals: newRefusalLimiter(), Wake: make(chan struct{}, 1),
	}
	n.Notifier.Sender.Attempted = n.noteDelivery
	n.Clock.read(n.Now(), false)
	n.Life, n.endLife = context.WithCancel(context.Background())
	return n, nil
}

// Stop ends the node's background work, and gives notifications a moment to leave.
func (n *Node) Stop() {
	n.endLife()
	n.Background.Wait()
	flush, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	n.Notifier.Sender.Close(flush)
}

// DropCatalog forgets what was derived from the configuration, as a lock must.
func (n *Node) DropCatalog() { n.catalog.Store(nil) }

// Ready reports why this node cannot act now, or nil if it can.
func (n *Node) Ready() error {
	if !n.View().Unlocked() {
		return ErrLocked
	}
	return n.StoreError(n.Store.Healthy())
}

// Now is the wall clock, which unlike the monotonic one counts time asleep.
func (n *Node) Now() time.Time { return n.Config.Now().Round(0).UTC() }

// Executor names this node on cards and records.
func (n *Node) Executor() string { return n.Hostname + "/" + n.Store.Run()[:6] }

// CardURL is where a person decides on a request.
func (n *Node) CardURL(id string) string { return n.Config.URL + "/#/inbox/" + id }

// ReconcileSoon has the reconcile loop run now.
func (n *Node) ReconcileSoon() {
	select {
	case n.Wake <- struct{}{}:
	default:
	}
}
