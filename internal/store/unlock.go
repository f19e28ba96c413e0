package store

import (
	"context"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// recentRecords is how many records an unlock verifies, so that its cost does
// not grow with the log. VerifyAll does the rest.
const recentRecords = 50_000

// Unlock checks the signed head, every row and the newest records, then runs fn
// with the vault open. fn should record the unlock, with the stretch that was
// written unsigned. After any error the store is as it was. The store keeps a
// copy of key.
func (s *Store) Unlock(key *vault.Key, fn func(tx *Tx, unsigned audit.Range) error) error {
	return s.alone(func(ctx context.Context) error {
		open := s.node.withKey(key)
		if s.node.key != nil && open.proven == s.node.proven && key.Generation() == s.node.key.Generation() {
			// Already open: the copy of the key that callers hold must stay good.
			open.key.Wipe()
			open.key, open.keys = s.node.key, s.node.keys
		}
		if err := open.unlock(ctx, fn); err != nil {
			if open.key != s.node.key {
				open.dropKey()
			}
			s.node.recheck = true
			return err
		}
		if s.node.key != nil && s.node.key != open.key {
			defer s.node.key.Wipe()
		}
		*s.node = *open
		s.publish(nil)
		return nil
	})
}

func (n *node) unlock(ctx context.Context, fn func(*Tx, audit.Range) error) error {
	if err := n.begin(ctx); err != nil {
		return err
	}
	defer n.db.Rollback()
	if d, marked := marks.Get(n.state, markName); marked {
		return &d
	}
	if err := n.checkRecent(ctx); err != nil {
		return err
	}
	return n.newBatch(ctx).commitOne(func(tx *Tx) error { return fn(tx, n.unsigned()) })
}

func (n *node) checkRecent(ctx context.Context) error {
	from := n.signed.Archived
	if n.head.Size > from.Size+recentRecords {
		// The chain hash stored with this record is borne out by the signed head.
		index := min(n.head.Size-recentRecords, n.signed.Size)
		start, err := database.EdgeBlock(ctx, n.db, audit.Range{First: from.Size + 1, Last: index}, true)
		if err != nil {
			return unavailable(err)
		}
		if start.Index > 0 {
			from = start.Position()
		}
		for _, a := range n.signed.Adopted {
			if a.First <= index && from.Size <= a.Last {
				from = audit.Position{Size: a.Last, Chain: a.Chain}
			}
		}
	}
	return n.checkRecords(ctx, audit.NewChain(n.signed, from), from, n.head)
}

// Lock commits what is waiting, runs fn as the last signed transaction, and then
// drops the key and every value, whether or not that succeeded.
func (s *Store) Lock(fn func(*Tx) error) error {
	return s.alone(func(ctx context.Context) error {
		last := &job{fn: fn}
		err := s.node.update(ctx, []*job{last})
		recent := s.node.recent
		if err == nil && s.node.key != nil {
			recent = s.node.lastEndings(ctx)
		}
		s.node.dropKey()
		s.node.recent = recent
		s.publish(err)
		if err != nil {
			return err
		}
		return last.err
	})
}
