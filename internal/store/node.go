package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// A node is what one store knows, and checks the database against. Only the
// committer touches it. A copy serves to try something that may be refused.
type node struct {
	db  database.Writer
	now func() time.Time

	// These are nil while locked.
	key     *vault.Key
	keys    *audit.Keys
	sealer  *audit.Sealer
	encoder *audit.Encoder
	index   *index
	reader  *reader
	// recent is kept only while locked.
	recent recentRequests
	// proven is the log's key, once a vault key has vouched for it.
	proven string

	state *State
	// head is the newest that was found sound, and signed is its signed part.
	// They outlast a lock.
	head   database.Head
	signed audit.Head
	// known is from the head file. It stands in for head until a sound one is found.
	known knownHead
	// recheck says to reread every row, even if the head has not moved.
	recheck bool
}

func newNode(db database.Writer, now func() time.Time) *node {
	return &node{db: db, now: now, state: &State{stamp: stamps.Add(1)}, recheck: true}
}

// withKey returns a copy of n that has its own copy of key, and no rows yet.
func (n *node) withKey(key *vault.Key) *node {
	open := *n
	open.forget()
	open.setKey(key.Clone())
	open.state, open.recheck = &State{open: true, stamp: stamps.Add(1)}, true
	for class := range open.state.sets {
		open.state.sets[class].draft = true
		open.state.sets[class].finish()
	}
	return &open
}

func (n *node) setKey(key *vault.Key) {
	n.key, n.keys, n.encoder = key, audit.NewKeys(key), new(audit.Encoder)
	n.proven = n.keys.Verifier()
}

func (n *node) dropKey() {
	if n.key != nil {
		n.key.Wipe()
		n.forget()
		n.state, n.recheck = n.state.locked(), true
	}
}

// forget drops the key, without wiping it, and all that came from it.
func (n *node) forget() {
	n.key, n.keys, n.sealer, n.encoder, n.index, n.reader, n.recent = nil, nil, nil, nil, nil, nil, recentRequests{}
}

// currentSealer keeps nothing while locked, so that a locked node cannot read
// back what it wrote.
func (n *node) currentSealer() (*audit.Sealer, error) {
	if n.keys == nil {
		return audit.NewLockedSealer(n.signed)
	}
	if n.sealer == nil || n.sealer.Worn() {
		n.sealer = n.keys.NewSealer()
	}
	return n.sealer, nil
}

// unsigned returns the records that the signed head does not cover.
func (n *node) unsigned() audit.Range {
	if n.signed.Size >= n.head.Size {
		return audit.Range{}
	}
	return audit.Range{First: n.signed.Size + 1, Last: n.head.Size}
}

// begin takes the head's lock and catches up. On nil, a transaction is open.
func (n *node) begin(ctx context.Context) error {
	head, touched, err := n.db.Begin(ctx)
	if err != nil {
		return unavailable(err)
	}
	if n.recheck = n.recheck || touched; !n.recheck && head == n.head {
		return nil
	}
	if err := n.catchUp(ctx, head); err != nil {
		n.db.Rollback()
		n.recheck = true
		return err
	}
	n.recheck = false
	return nil
}

func (n *node) catchUp(ctx context.Context, head database.Head) error {
	signed, damage := n.checkHead(ctx, head)
	if damage != nil && (n.key != nil || errors.Is(damage, ErrUnavailable)) {
		return damage
	}
	// A locked node follows the hints even of a damaged store: adopting it takes a slot.
	state := *n.state
	for class := range classes {
		if !n.recheck && damage == nil && state.sets[class].digest == signedDigest(signed, class) {
			continue
		}
		set, broken, err := n.readSet(ctx, class)
		if err != nil {
			return err
		}
		if n.key != nil && (len(broken) > 0 || set.digest != signedDigest(signed, class)) {
			return rowDamage(class)
		}
		if class == Config && set.digest != state.sets[class].digest {
			state.stamp = stamps.Add(1)
		}
		set.keepImplied(state.sets[class])
		state.sets[class] = set
	}
	if n.key != nil {
		if err := n.follow(ctx, &state.sets[Live], signed, head.Size); err != nil {
			return err
		}
	}
	if damage == nil {
		n.head, n.signed, n.known = head, signed, knownHead{}
		state.size, state.epoch = head.Size, head.Epoch
	}
	if old := n.state; state.size != old.size || state.epoch != old.epoch || state.stamp != old.stamp ||
		state.sets[Live].digest != old.sets[Live].digest {
		n.state = &state
	}
	return damage
}

func (n *node) readSet(ctx context.Context, class Class) (set, []database.Row, error) {
	stored, err := database.Rows(ctx, n.db, int(class))
	if err != nil {
		return set{}, nil, unavailable(err)
	}
	return newSet(stored, n.key, n.state.sets[class])
}

func headDamage(err error) *Damage {
	return &Damage{Rows: true, Problem: "the signed head is damaged: " + err.Error()}
}

func chainDamage(c *audit.Chain) *Damage {
	return &Damage{Record: c.FirstBad, Rows: c.Stale, Problem: c.Problem}
}

func rowDamage(class Class) *Damage {
	what := map[Class]string{Config: "configuration", Live: "sessions and requests"}[class]
	return &Damage{Rows: true, Problem: "the stored " + what + " and the signed head disagree: a row was edited, deleted, added or replayed"}
}

// checkHead returns head's signed part, if head is genuine and goes on from the
// last one that this node saw.
func (n *node) checkHead(ctx context.Context, head database.Head) (signed audit.Head, err error) {
	if n.proven != "" && head.Key != n.proven || n.head.Key != "" && head.Key != n.head.Key {
		return signed, &Damage{Rows: true, Problem: "the log's head is missing, or is under another key than this vault's"}
	}
	seen, sameNote := n.head.Key != "", head.Checkpoint == n.head.Checkpoint
	if signed = n.signed; !seen || !sameNote {
		if signed, err = head.Open(); err != nil {
			return signed, headDamage(err)
		}
	}
	if err := n.known.check(ctx, n.db, head.Key, signed); err != nil {
		return signed, err
	}
	if n.keys != nil {
		if err := n.keys.CheckCurrent(signed); err != nil {
			return signed, keyError(err)
		}
	}
	// Not even an adoption excuses this, since whoever held the old key could sign one.
	if !signed.Keys.Extends(n.signed.Keys) {
		return signed, headDamage(audit.ErrReplacedKey)
	}
	// An admin's adoption on another node settles whatever this one had seen.
	seen = seen && signed.Adoptions <= n.signed.Adoptions
	switch {
	case seen && (signed.Size < n.signed.Size || signed.Adoptions < n.signed.Adoptions):
		return signed, &Damage{Record: signed.Size + 1, Rows: true, Problem: rolledBack(signed.Size, n.signed.Size)}
	case head.Size < signed.Size || seen && head.Size < n.head.Size:
		return signed, &Damage{Record: head.Size + 1, Problem: rolledBack(head.Size, max(signed.Size, n.head.Size))}
	case head.Epoch < signed.Epoch || seen && head.Epoch < n.head.Epoch:
		return signed, &Damage{Problem: epochLowered}
	}
	from := signed.Position
	if seen && (sameNote || n.head.Size <= signed.Size) && n.head.Size >= signed.Archived.Size {
		from = n.head.Position
	}
	chain := audit.NewChain(signed, from)
	if seen {
		chain.Expect(n.head.Position, "what this gateway saw")
	}
	return signed, n.checkRecords(ctx, chain, from, head)
}

const epochLowered = "the lock epoch was lowered"

func rolledBack(now, before uint64) string {
	return fmt.Sprintf("the log was rolled back from record %d to record %d", before, now)
}

// checkRecords feeds chain the records after from, which must end at head.
func (n *node) checkRecords(ctx context.Context, chain *audit.Chain, from audit.Position, head database.Head) error {
	chain.Expect(head.Position, "the log's own count")
	if err := database.ScanBlocks(ctx, n.db, after(from.Size), chain.Add); err != nil {
		return unavailable(err)
	}
	if chain.Finish(); chain.Problem != "" {
		return chainDamage(chain)
	}
	last, err := database.EdgeBlock(ctx, n.db, after(0), true)
	if err != nil {
		return unavailable(err)
	}
	if last.Position() != head.Position {
		return &Damage{
			Record:  min(last.Index+1, head.Size+1),
			Problem: fmt.Sprintf("the log's last record, number %d, is not the one that its head names, number %d", last.Index, head.Size),
		}
	}
	return nil
}

// after is the range of every record after index.
func after(index uint64) audit.Range { return audit.Range{First: index + 1, Last: database.End} }

// update runs the jobs' functions in one commit, and gives each job its result.
// Its own error replaces all of those.
func (n *node) update(ctx context.Context, jobs []*job) error {
	if err := n.begin(ctx); err != nil {
		return err
	}
	b := n.newBatch(ctx)
	if n.key != nil {
		b.recordUnsigned(n.unsigned())
	}
	for _, j := range jobs {
		if b.err == nil {
			j.err = b.run(j.fn)
		}
	}
	return b.commit()
}

// commitOne runs fn alone in b, and commits only if it succeeds.
func (b *batch) commitOne(fn func(*Tx) error) error {
	if err := b.run(fn); err != nil && b.err == nil {
		b.err = err
	}
	return b.commit()
}
