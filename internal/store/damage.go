package store

import (
	"context"
	"encoding/json"
	"errors"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// marks holds at most one row, which blocks every unlock until an admin adopts
// the damage. The signed head covers it like any other.
var marks = NewTable[Damage]("damage", Config)

const markName = "found"

// VerifyAll checks every record and row, without holding up commits. It returns
// a *Damage for what it finds. If the log is sound, it then indexes whatever part
// of it has no index.
func (s *Store) VerifyAll(ctx context.Context) error {
	var seen audit.Checkpoint
	if err := s.alone(func(context.Context) error { seen = s.node.head.Checkpoint; return nil }); err != nil {
		return err
	}
	var cp *audit.Checkpoint
	if seen.Key != "" {
		cp = &seen
	}
	if _, err := s.Log().verify(ctx, cp); err != nil {
		return err
	}
	return s.indexOldRecords(ctx)
}

// MarkDamaged makes every later Unlock fail with d, on any node, until Adopt. It
// needs the vault open, and leaves it so: the caller locks next.
func (s *Store) MarkDamaged(d Damage) error {
	err := s.Update(func(tx *Tx) error {
		if !marks.Has(tx.State, markName) || !tx.open {
			marks.Put(tx, markName, d)
			tx.Record(audit.Entry{Event: audit.Damaged, Detail: d.Problem, Stretch: audit.Range{First: d.Record, Last: d.Record}})
		}
		return nil
	})
	if _, damaged := errors.AsType[*Damage](err); !damaged {
		return err
	}
	// Signing now would vouch for the damage. An unsigned mark blocks an unlock as
	// well, even of an older state that is sound in itself.
	return s.alone(func(ctx context.Context) error {
		if s.node.key == nil {
			return ErrLocked
		}
		plain, err := json.Marshal(d)
		if err != nil {
			return err
		}
		mark := database.Row{Class: int(marks.class), Table: marks.name, Name: markName}
		mark.Sealed = s.node.key.Seal(purpose(mark), plain)
		return unavailable(s.node.db.Exec(ctx, database.PutRow(mark)))
	})
}

// Adopt accepts the damage in a locked store, on the record, so that it can be
// unlocked again. fn sees the rows that still unseal, which if d.Rows is set may
// be old or incomplete; it names the admin who answers for this, or refuses.
func (s *Store) Adopt(key *vault.Key, fn func(tx *Tx, d Damage) (approver string, err error)) error {
	return s.alone(func(ctx context.Context) error {
		if s.node.key != nil {
			return errors.New("the vault is open: lock it before adopting damage")
		}
		open := s.node.withKey(key)
		defer open.dropKey()
		if s.node.proven != "" && s.node.proven != open.proven {
			return errOtherVault
		}
		if open.head.Key != open.proven {
			open.head, open.signed = database.Head{}, audit.Head{} // what was seen was a forgery
		}
		if err := open.adopt(ctx, fn); err != nil {
			return err
		}
		open.dropKey()
		*s.node = *open
		s.publish(nil)
		return nil
	})
}

var errOtherVault = errors.New("this key is not the one that sealed the vault: if the whole vault was replaced on purpose, restart the gateway")

// A survey is everything that is wrong with a store.
type survey struct {
	Damage
	Ranges []audit.Range `json:"ranges,omitempty"`
	// Dropped counts the rows that no longer unseal.
	Dropped int `json:"dropped_rows,omitempty"`

	head    database.Head
	signed  audit.Head
	deletes []database.Statement
}

func (v *survey) note(d Damage) {
	if v.Problem == "" {
		v.Record, v.Problem = d.Record, d.Problem
	}
	v.Rows = v.Rows || d.Rows
}

func (n *node) adopt(ctx context.Context, fn func(*Tx, Damage) (string, error)) error {
	head, _, err := n.db.Begin(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer n.db.Rollback()
	v := &survey{head: head}
	if err := n.surveyLog(ctx, v); err != nil {
		return err
	}
	if err := n.surveyRows(ctx, v); err != nil {
		return err
	}
	if v.Problem == "" {
		return errors.New("nothing is damaged, so there is nothing to adopt")
	}
	if err := n.follow(ctx, &n.state.sets[Live], v.signed, database.End-1); err != nil {
		return err
	}
	v.signed.Adoptions = max(v.signed.Adoptions, n.signed.Adoptions, n.known.Adoptions)
	adopted, err := audit.Adopt(v.signed, v.Ranges, func(add func(audit.Block)) error {
		return unavailable(database.ScanBlocks(ctx, n.db, after(v.signed.Archived.Size), add))
	})
	if err != nil {
		return err
	}
	n.head = database.Head{Position: adopted.Position, Epoch: max(head.Epoch, v.signed.Epoch, n.head.Epoch, n.known.Epoch)}
	n.signed, n.known = v.signed, knownHead{}
	n.state.size, n.state.epoch = n.head.Size, n.head.Epoch
	b := n.newBatch(ctx)
	b.signed, b.statements = adopted, v.deletes
	b.recordUnsigned(n.unsigned())
	return b.commitOne(func(tx *Tx) error {
		marks.Delete(tx, markName)
		approver, err := fn(tx, v.Damage)
		if err != nil {
			return err
		}
		e := audit.Entry{Event: audit.Adopted, Approver: approver, Detail: v.Problem}
		if len(v.Ranges) > 0 {
			e.Stretch = audit.Range{First: v.Ranges[0].First, Last: v.Ranges[len(v.Ranges)-1].Last}
		}
		e.Data, err = json.Marshal(v)
		tx.Record(e)
		return err
	})
}

func (n *node) surveyLog(ctx context.Context, v *survey) error {
	var unsigned error
	if v.signed, unsigned = n.keys.OpenHead(v.head.Head); errors.Is(unsigned, audit.ErrNewerKey) {
		return unsigned // No row would unseal, and all would be dropped.
	}
	chain := audit.NewChain(v.signed, v.signed.Archived)
	chain.ExpectEnd(v.head.Position)
	if n.head.Key != "" && v.signed.Adoptions <= n.signed.Adoptions {
		chain.Expect(n.head.Position, "what this gateway saw")
	} else if n.known.binds(n.proven, v.signed) {
		chain.Expect(n.known.Position, "this gateway's head file")
	}
	if err := database.ScanBlocks(ctx, n.db, after(v.signed.Archived.Size), chain.Add); err != nil {
		return unavailable(err)
	}
	chain.Finish()
	v.Ranges = chain.Damaged()
	if unsigned == nil && chain.Problem != "" {
		v.note(*chainDamage(chain))
	} else if unsigned != nil && len(v.Ranges) > 0 {
		// With no head, nothing vouches for any record.
		v.Ranges = []audit.Range{{First: 1, Last: v.Ranges[len(v.Ranges)-1].Last}}
	}
	// What is lost after the signed head may have had a newer one. Adopting it
	// would hide that rollback even from a checkpoint.
	v.Rows = v.Rows || len(v.Ranges) > 0 && v.Ranges[len(v.Ranges)-1].Last > v.signed.Size
	_, err := n.checkHead(ctx, v.head)
	if d, ok := errors.AsType[*Damage](err); ok {
		v.note(*d)
		return nil
	}
	return err
}

func (n *node) surveyRows(ctx context.Context, v *survey) error {
	for class := range classes {
		set, broken, err := n.readSet(ctx, class)
		if err != nil {
			return err
		}
		n.state.sets[class] = set
		if d, marked := marks.Get(n.state, markName); marked {
			v.note(d)
		}
		if len(broken) > 0 || set.digest != signedDigest(v.signed, class) {
			v.note(*rowDamage(class))
		}
		for _, r := range broken {
			v.deletes = append(v.deletes, database.DeleteRow(r.Class, r.Table, r.Name))
		}
	}
	v.Dropped = len(v.deletes)
	if v.signed.Size == 0 && len(n.state.sets[Config].tables) == 0 {
		return errOtherVault
	}
	return nil
}
