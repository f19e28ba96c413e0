// Package gateway is the one door between agents and credentials. Every action
// climbs the ladder here, waits for its card, is recorded, and only then reaches
// a channel.
//
// All authority lives in the store's rows, and changes only inside a txn, which
// commits with its records and is serialised across every node. What a Gateway
// keeps for itself (calls under way, processes that are present) can stop an
// action but never allow one.
package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/identity/botauth"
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

// A Gateway is one node. Its methods that take a Caller are the API's routes;
// package wire documents them, and package api has checked their Access.
type Gateway struct {
	cfg   Config
	name  string
	store *store.Store
	party *approver.RelyingParty
	http  *httpcall.Client
	ssh   *sshcall.Client

	// term is nil unless this node is open for new actions.
	term    atomic.Pointer[term]
	catalog atomic.Pointer[catalog]
	signer  atomic.Pointer[botauth.Signer]
	// turning is held while the vault opens or closes.
	turning sync.Mutex
	// grace is how long a lock lets running actions go on.
	grace time.Duration
	// lockOwed is set while a lock of every node has yet to reach the store.
	lockOwed atomic.Bool
	// stopping is set by Close, after which nothing unlocks.
	stopping atomic.Bool

	mu       sync.Mutex
	calls    map[string]*call
	sessions map[string]*Session

	clock    clockWatch
	guesses  *approver.Throttle
	limits   limits
	finger   finger
	herald   herald
	renewals renewals
	counts   counts

	withdrawals withdrawals

	wake     chan struct{}
	feedsDue chan struct{}
	// readingFeeds is full while refreshFeeds runs.
	readingFeeds chan struct{}
	background   sync.WaitGroup
	life         context.Context
	stop         context.CancelFunc
}

// New starts a locked gateway on s. Close it before closing s.
func New(s *store.Store, cfg Config) (*Gateway, error) {
	party, err := approver.NewRelyingParty(cfg.URL)
	if err != nil {
		return nil, err
	}
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.ApprovalTimeout = cmp.Or(cfg.ApprovalTimeout, stopClassTimeout)
	g := &Gateway{
		cfg: cfg, name: name, store: s, party: party, ssh: sshcall.New(), grace: lockGrace,
		calls: map[string]*call{}, sessions: map[string]*Session{},
		guesses: approver.NewThrottle(), limits: newLimits(), herald: newHerald(cfg),
		finger: finger{sensor: cfg.Sensor}, wake: make(chan struct{}, 1), feedsDue: make(chan struct{}, 1),
		readingFeeds: make(chan struct{}, 1),
	}
	g.http = httpcall.New(httpcall.Config{Keeper: keeper{g}, Sign: g.sign})
	g.clock.read(g.now(), false)
	g.life, g.stop = context.WithCancel(context.Background())
	g.background.Go(g.tend)
	g.background.Go(g.watchSensor)
	g.background.Go(g.watchFeeds)
	return g, nil
}

// Close cancels this node's cards, gives running actions until ctx ends, and
// locks. Other nodes carry on.
func (g *Gateway) Close(ctx context.Context) error {
	g.stopping.Store(true)
	err := g.closeVault(ctx, closing{reason: action.ByShutdown, detail: "the gateway was stopped"})
	g.stop()
	g.background.Wait()
	flush, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	g.herald.sender.Close(flush)
	return err
}

// Ready reports why this node cannot act now, or nil if it can.
func (g *Gateway) Ready() error {
	if !g.view().open() {
		return errLocked
	}
	return g.explain(g.store.Healthy())
}

// now is the wall clock, which unlike the monotonic one counts time asleep.
func (g *Gateway) now() time.Time { return g.cfg.Now().Round(0).UTC() }

// executor names this node on cards and records.
func (g *Gateway) executor() string { return g.name + "/" + g.store.Run()[:6] }

// cardURL is where a person decides on a request.
func (g *Gateway) cardURL(id string) string { return g.cfg.URL + "/#/inbox/" + id }
