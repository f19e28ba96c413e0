package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// deleteStep is how many archived records are deleted between two commits.
const deleteStep = 4096

// Archive writes the oldest records, up to one that ArchiveEnd gave, as an export
// that verifies by itself. Once flush has made that durable, the signed head names the log's
// new start, in one transaction with fn, which must record it. Then the records
// are deleted; what a crash leaves of them
// is ignored, and goes with the next archive.
func (s *Store) Archive(ctx context.Context, through uint64, w io.Writer, flush func() error, fn func(*Tx, audit.Range) error) error {
	var keys *audit.Keys
	err := s.alone(func(context.Context) error {
		keys = s.node.keys
		s.node.encoder.Reset() // Nothing that is yet to come may refer to what goes.
		return nil
	})
	if err != nil {
		return err
	}
	if keys == nil {
		return ErrLocked
	}
	var part audit.Head
	err = s.Log().snapshot(ctx, func(snap snapshot) (err error) {
		if part, err = snap.oldest(ctx, keys, through); err != nil {
			return err
		}
		return audit.Export(w, audit.Log{
			Checkpoint: audit.Checkpoint{Key: keys.Verifier(), Head: keys.SignHead(&part)},
			End:        part.Position,
			Scan: func(index uint64, add func(audit.Block)) error {
				return database.ScanBlocks(ctx, snap, audit.Range{First: index + 1, Last: through}, add)
			},
		}, part.Archived.Size)
	})
	if err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	err = s.Update(mustRecord(func(tx *Tx) error {
		if !tx.open {
			return ErrLocked
		}
		if now := tx.batch.signed; now.Archived != part.Archived || now.Adoptions != part.Adoptions {
			return errors.New("the log was archived or adopted meanwhile: try again")
		}
		tx.batch.signed.Archived = part.Position
		return fn(tx, audit.Range{First: part.Archived.Size + 1, Last: through})
	}))
	if err != nil {
		return err
	}
	if err := errors.Join(s.deleteRecords(ctx, through), s.dropIndex(ctx, through)); err != nil {
		return fmt.Errorf("the archive is complete and must be kept, but its space was not all freed: %w", err)
	}
	return nil
}

// oldest returns a head for the records up to through. It verifies the whole log
// first, because only the signed head at its end vouches for them.
func (s snapshot) oldest(ctx context.Context, keys *audit.Keys, through uint64) (audit.Head, error) {
	signed, err := keys.OpenHead(s.head.Head)
	if err != nil {
		return signed, keyError(err)
	}
	if through <= signed.Archived.Size || through > signed.Size {
		return signed, fmt.Errorf("cannot archive through record %d: the log has records %d to %d", through, signed.Archived.Size+1, signed.Size)
	}
	if end, err := s.archiveEnd(ctx, keys, through); err != nil || end != through {
		return signed, cmp.Or(err, fmt.Errorf("cannot archive through record %d: later records need those after %d", through, end))
	}
	part := audit.Head{Epoch: signed.Epoch, Archived: signed.Archived, Adoptions: signed.Adoptions}
	for _, a := range signed.Adopted {
		if a.First <= through && through < a.Last {
			return part, fmt.Errorf("records %d to %d were adopted together: archive all of them or none", a.First, a.Last)
		} else if a.Last <= through {
			part.Adopted = append(part.Adopted, a)
		}
	}
	chain := audit.NewChain(signed, signed.Archived)
	if err := database.ScanBlocks(ctx, s, audit.Range{First: signed.Archived.Size + 1, Last: through}, chain.Add); err != nil {
		return part, err
	}
	part.Position = chain.Reach(through)
	if err := database.ScanBlocks(ctx, s, after(through), chain.Add); err != nil {
		return part, err
	}
	if chain.Finish(); chain.Problem != "" {
		return part, chainDamage(chain)
	}
	return part, nil
}

// sweep repeats step, letting commits in between, until it has nothing to delete.
func (s *Store) sweep(ctx context.Context, step func(database.Querier) (*database.Statement, error)) error {
	for done := false; !done; {
		err := s.alone(func(context.Context) error {
			del, err := step(s.node.db)
			if done = del == nil; done || err != nil {
				return unavailable(err)
			}
			return unavailable(s.node.db.Exec(ctx, *del))
		})
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) deleteRecords(ctx context.Context, through uint64) error {
	return s.sweep(ctx, func(q database.Querier) (*database.Statement, error) {
		first, err := database.EdgeBlock(ctx, q, audit.Range{First: 1, Last: through}, false)
		if first.Index == 0 {
			return nil, err
		}
		return new(database.DeleteBlocks(min(first.Index+deleteStep, through))), err
	})
}

// dropIndex deletes the index of the segments that end at or before through.
func (s *Store) dropIndex(ctx context.Context, through uint64) error {
	return s.alone(func(context.Context) error {
		first := audit.SegmentOf(through + 1)
		if s.node.index != nil {
			s.node.index.dropBefore(first)
		}
		return unavailable(s.node.db.Exec(ctx, database.DeleteSegments(first)))
	})
}

// ArchiveEnd returns the last record, at or before through, at which an archive
// can end: that of a commit, with no later record referring to it or before it.
func (l *Log) ArchiveEnd(ctx context.Context, through uint64) (end uint64, err error) {
	if l.key == nil {
		return 0, ErrLocked
	}
	err = l.snapshot(ctx, func(s snapshot) error {
		end, err = s.archiveEnd(ctx, audit.NewKeys(l.key), through)
		return err
	})
	return end, err
}

func (s snapshot) archiveEnd(ctx context.Context, keys *audit.Keys, through uint64) (uint64, error) {
	opener := keys.NewOpener(nil)
	err := database.Blocks(ctx, s, audit.Segment(audit.SegmentOf(through)), true, audit.SegmentSize, func(b audit.Block) bool {
		if b.Index > through {
			through = min(through, opener.Reach(b)-1)
		}
		return b.Index > through
	})
	return through, err
}
