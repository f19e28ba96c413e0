// Package store keeps Yett's state and its audit log, in SQLite or PostgreSQL.
//
// It is a serialised state machine. Every row is held in memory. One goroutine,
// the committer, takes the head's lock, catches up with other nodes, runs each
// waiting function in turn, and writes their rows, their records and a new signed
// head in one SQL transaction. Only then does anyone see the new state. The
// database is trusted with nothing: docs/reference/audit.md says what is checked, and when.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/database"
)

// Errors that callers tell apart.
var (
	ErrNoVault     = database.ErrNoVault
	ErrExists      = database.ErrExists
	ErrInUse       = errors.New("another gateway is running on this home")
	ErrLocked      = errors.New("the vault is locked")
	ErrUnavailable = errors.New("the database is unavailable")

	errClosed = fmt.Errorf("%w: the store is closed", ErrUnavailable)
)

func unavailable(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Damage says that what is stored is not what Yett wrote.
type Damage struct {
	// Record is the first bad record, or 0 if none is to blame.
	Record uint64 `json:"record,omitempty"`
	// Rows says that the rows cannot be trusted to be the current ones.
	Rows    bool   `json:"rows,omitempty"`
	Problem string `json:"problem"`
}

func (d *Damage) Error() string { return "the store is damaged: " + d.Problem }

// A Location is where a store lives: in PostgreSQL if DatabaseURL is set, and
// otherwise in an SQLite file in Home.
type Location struct{ Home, DatabaseURL string }

// Options adjust a store. The zero value is right for a gateway.
type Options struct {
	// Now gives transactions their time. The default is time.Now.
	Now func() time.Time
	// Heartbeat is how often nodes on PostgreSQL show that they are alive, and the
	// unit of the waits that follow from it. The default is a second.
	Heartbeat time.Duration
	// Writer, if set, stands between the store and its writing connection.
	Writer func(database.Writer) database.Writer
}

// A Store is one gateway run's hold on a location. It is safe for concurrent
// use, but a transaction's function must not call a method that waits for a commit.
type Store struct {
	db    database.DB
	home  *os.File // holds the flock
	node  *node
	peers *peers
	queue queue
	now   atomic.Pointer[published]
	// keeper and inUse are the committer's.
	keeper headKeeper
	inUse  bool

	stop      context.CancelFunc
	workers   sync.WaitGroup
	closeOnce sync.Once
}

// published is what other goroutines may know of the committer's node.
type published struct {
	state   *State
	key     *vault.Key
	err     error
	known   knownHead
	index   *index
	changed chan struct{}
}

// Create makes a vault that holds what fill puts in it, or else nothing.
func Create(ctx context.Context, loc Location, key *vault.Key, fill func(*Tx) error) error {
	db, err := createDatabase(ctx, loc)
	if err != nil {
		return err
	}
	defer db.Close()
	n := newNode(db, time.Now).withKey(key)
	defer n.dropKey()
	if err := n.newBatch(ctx).commitOne(mustRecord(fill)); err != nil {
		return err
	}
	return n.keepFirstHead(loc)
}

// mustRecord is for transactions that change the head in ways of their own.
func mustRecord(fn func(*Tx) error) func(*Tx) error {
	return func(tx *Tx) error {
		size := tx.size
		err := fn(tx)
		if err == nil && tx.size == size {
			return errNoRecord
		}
		return err
	}
}

func createDatabase(ctx context.Context, loc Location) (database.DB, error) {
	if err := makeHome(loc.Home); err != nil {
		return nil, err
	}
	return openDatabase(ctx, loc, database.Create)
}

func makeHome(home string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	return os.Chmod(home, 0o700)
}

func openDatabase(ctx context.Context, loc Location, mode database.Mode) (database.DB, error) {
	db, err := database.Open(ctx, loc.Home, loc.DatabaseURL, mode)
	if errors.Is(err, ErrNoVault) || errors.Is(err, ErrExists) || errors.Is(err, database.ErrNewer) {
		return nil, err
	}
	return db, unavailable(err)
}

// lockHome locks the directory itself: a lock file could be deleted.
func lockHome(loc Location) (*os.File, error) {
	if _, err := os.Stat(loc.Home); errors.Is(err, os.ErrNotExist) && loc.DatabaseURL == "" {
		return nil, ErrNoVault
	}
	if err := makeHome(loc.Home); err != nil {
		return nil, err
	}
	home, err := os.Open(loc.Home)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(home.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		home.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrInUse
		}
		return nil, fmt.Errorf("cannot lock %s: %w", loc.Home, err)
	}
	return home, nil
}

// unlockHome does not leave it to Close: a child that is being started shares the lock.
func unlockHome(home *os.File) error {
	return errors.Join(syscall.Flock(int(home.Fd()), syscall.LOCK_UN), home.Close())
}

// Open opens a store, locked. A damaged one opens too, so that it can be adopted.
func Open(ctx context.Context, loc Location, opts Options) (*Store, error) {
	home, err := lockHome(loc)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, loc, database.Write)
	if err != nil {
		return nil, errors.Join(err, unlockHome(home))
	}
	s := &Store{db: db, home: home, node: newNode(db, time.Now), peers: newPeers(rand.Text(), db.Shared(), cmp.Or(opts.Heartbeat, time.Second))}
	if opts.Now != nil {
		s.node.now = opts.Now
	}
	if opts.Writer != nil {
		s.node.db = opts.Writer(db)
	}
	s.keeper.path = loc.headFile()
	if s.node.known, err = readKnownHead(ctx, loc, db); err == nil {
		err = s.node.update(ctx, nil)
	}
	if err == nil {
		err = s.keepHead()
	}
	if _, damaged := errors.AsType[*Damage](err); err != nil && !damaged {
		return nil, errors.Join(err, s.keeper.close(), db.Close(), unlockHome(home))
	}
	s.now.Store(&published{state: s.node.state, err: err, known: s.node.known, changed: make(chan struct{})})
	s.start()
	return s, nil
}

func (s *Store) start() {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.queue.init()
	s.workers.Go(s.commitLoop)
	if s.db.Shared() {
		s.workers.Go(func() { s.db.Listen(ctx, s.poll) })
		s.workers.Go(func() { s.beatLoop(ctx) })
	}
}

// publish makes the node's state the View, with err as the store's health.
func (s *Store) publish(err error) {
	old := s.now.Load()
	if old.state == s.node.state && old.index == s.node.index && old.err == nil && err == nil {
		return
	}
	_ = s.keepHead() // An older head in the file is still a true one.
	next := &published{s.node.state, s.node.key, err, s.node.known, s.node.index, old.changed}
	if next.state != old.state {
		next.changed = make(chan struct{})
		defer close(old.changed)
	}
	s.now.Store(next)
}

// View returns the last committed state.
func (s *Store) View() *State { return s.now.Load().state }

// Changed returns a channel that is closed when View next changes. To miss
// nothing, call it before View.
func (s *Store) Changed() <-chan struct{} { return s.now.Load().changed }

// key returns the store's own copy of the vault key, or nil while locked. It never
// leaves this package. Lock and Rekey wipe it.
func (s *Store) key() *vault.Key { return s.now.Load().key }

// TicketKey returns a key for what a node hands out and takes back, such as a
// challenge, or nil while locked. It opens nothing that is stored.
func (s *Store) TicketKey() *vault.Key {
	if key := s.key(); key != nil {
		return key.Subkey("tickets")
	}
	return nil
}

// SigningSeed returns the seed of the key with which the gateway signs its calls,
// or nil while locked. It outlasts a Rekey, since sites may have pinned the public half.
func (s *Store) SigningSeed() []byte {
	if key := s.key(); key != nil {
		return key.Generations()[0].Derive("web bot auth key")
	}
	return nil
}

// Healthy returns why the last commit or poll failed, or the damage that is
// marked, or nil. It does no I/O.
func (s *Store) Healthy() error {
	p := s.now.Load()
	if d, marked := marks.Get(p.state, markName); marked && p.err == nil {
		return &d
	}
	return p.err
}

// Log returns the store's log, which opens records until the key that the store has
// now is dropped or replaced. It is closed with the store.
func (s *Store) Log() *Log {
	now := s.now.Load()
	return &Log{db: s.db, store: s, known: now.known, key: now.key}
}

// Close commits what is waiting, drops the key and releases the home.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.stop()
		s.queue.close()
		s.workers.Wait()
		s.peers.goodbye(s.node.db)
		s.node.dropKey()
		s.publish(errClosed)
		err = errors.Join(s.releaseHead(), s.db.Close(), unlockHome(s.home))
	})
	return err
}
