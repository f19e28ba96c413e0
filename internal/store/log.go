package store

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"example.com/yett/internal/platform/progress"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// A Log reads a store without changing it or holding up its commits. It is safe
// for concurrent use.
type Log struct {
	db    database.DB
	store *Store // nil if the Log was opened by itself
	known knownHead
	// key is nil in a Log that can verify and copy records, and not open them.
	key *vault.Key
	// loaded is the stored index, where no open store has a live one.
	loaded atomic.Pointer[index]
}

// OpenLog opens a location for reading, whether or not a gateway is using it.
func OpenLog(ctx context.Context, loc Location) (*Log, error) {
	db, err := openDatabase(ctx, loc, database.Read)
	if err != nil {
		return nil, err
	}
	known, err := readKnownHead(ctx, loc, db)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Log{db: db, known: known}, nil
}

// WithKey returns l for someone who has opened a slot themselves. It is closed with l.
func (l *Log) WithKey(key *vault.Key) *Log {
	return &Log{db: l.db, store: l.store, known: l.known, key: key}
}

// KeyIsGone reports whether the store has dropped or replaced the key with which l
// opens records. Whatever l has read is then void.
func (l *Log) KeyIsGone() bool { return l.store != nil && l.store.key() != l.key }

// Attest signs text as audit.Attest does.
func (l *Log) Attest(text string) (signedNote, verifierKey string, err error) {
	if l.key == nil {
		return "", "", ErrLocked
	}
	signedNote, verifierKey = audit.Attest(l.key, text)
	return signedNote, verifierKey, nil
}

// Close releases a Log from OpenLog. It does nothing to a Store's.
func (l *Log) Close() error {
	if l.store != nil {
		return nil
	}
	return l.db.Close()
}

// A snapshot is the database at one moment. Its queries fail with ErrUnavailable.
type snapshot struct {
	db    database.Querier
	head  database.Head
	known knownHead
}

func (s snapshot) Query(ctx context.Context, st database.Statement, each func(database.Values) bool) error {
	return unavailable(s.db.Query(ctx, st, each))
}

func (l *Log) snapshot(ctx context.Context, read func(snapshot) error) error {
	var readErr error
	err := l.db.Snapshot(ctx, func(q database.Querier) error {
		head, err := database.ReadHead(ctx, q)
		if err == nil {
			readErr = read(snapshot{q, head, l.known})
		}
		return err
	})
	if err != nil {
		return unavailable(err)
	}
	return readErr
}

// log returns the whole log. A scan of it shows its progress as doing, and passes on
// blocks that must not be kept.
func (s snapshot) log(ctx context.Context, doing string) audit.Log {
	return audit.Log{Checkpoint: s.head.Checkpoint, End: s.head.Position, Scan: func(index uint64, add func(audit.Block)) error {
		task := progress.Start(ctx, doing, s.head.Size-min(index, s.head.Size))
		defer task.End()
		fetch := func(add func(audit.Block)) error { return database.ScanBlocks(ctx, s, after(index), add) }
		return audit.ReadAhead(fetch, func(b audit.Block) {
			add(b)
			task.Reach(b.Index - index)
		})
	}}
}

// Slots returns the vault's slots as they are stored. Nothing vouches for them.
func (l *Log) Slots(ctx context.Context) (slots []vault.Slot, err error) {
	err = l.snapshot(ctx, func(s snapshot) error {
		rows, err := database.Rows(ctx, s, int(Config))
		slots = slotsIn(rows)
		return err
	})
	return slots, err
}

// publicSet is newSet without a key, when nothing can go wrong.
func publicSet(rows []database.Row) set {
	s, _, _ := newSet(rows, nil, set{})
	return s
}

func slotsIn(config []database.Row) (slots []vault.Slot) {
	var state State
	state.sets[Config] = publicSet(config)
	for _, slot := range Hints[vault.Slot](Slots, &state) {
		slots = append(slots, slot)
	}
	return slots
}

// Checkpoint returns the newest signed head. A running Store's Log gives only
// one that the store has checked.
func (l *Log) Checkpoint(ctx context.Context) (cp audit.Checkpoint, err error) {
	if l.store != nil {
		err = l.store.Update(func(tx *Tx) error { cp = tx.batch.node.head.Checkpoint; return nil })
		return cp, err
	}
	err = l.snapshot(ctx, func(s snapshot) error {
		if _, err := s.head.Open(); err != nil {
			return headDamage(err)
		}
		cp = s.head.Checkpoint
		return nil
	})
	return cp, err
}

// Export writes the log as it is, damaged or not, for audit.VerifyExport.
func (l *Log) Export(ctx context.Context, w io.Writer) error {
	return l.snapshot(ctx, func(s snapshot) error {
		signed, _ := s.head.Open() // if the head is damaged, export every record
		return audit.Export(w, s.log(ctx, "Exporting the log"), signed.Archived.Size)
	})
}

// Verify checks every record and row against the signed head, and the log
// against cp if that is not nil. It needs no secret.
func (l *Log) Verify(ctx context.Context, cp *audit.Checkpoint) (audit.Report, error) {
	report, err := l.verify(ctx, cp)
	if _, damaged := errors.AsType[*Damage](err); damaged {
		return report, nil
	}
	return report, err
}

// Glance is Verify for the head alone, with any damage that a running store has
// found. It takes the same time at any size, and proves nothing of the records.
func (l *Log) Glance(ctx context.Context) (audit.Report, error) {
	report := audit.Report{Proved: []string{}, NotProved: []string{}}
	err := l.snapshot(ctx, func(s snapshot) error {
		signed, err := s.head.Open()
		if err != nil {
			return headDamage(err)
		}
		report.Key, report.Signed = s.head.Key, signed.Size-signed.Archived.Size
		report.Records = max(s.head.Size, signed.Size) - signed.Archived.Size
		for _, a := range signed.Adopted {
			report.Adopted = append(report.Adopted, a.Range)
		}
		return l.known.check(ctx, s, s.head.Key, signed)
	})
	found := err
	if found == nil && l.store != nil {
		found = l.store.Healthy()
	}
	if d, damaged := errors.AsType[*Damage](found); damaged {
		report.FirstBad, report.Problem = d.Record, d.Problem
		return report, nil
	}
	return report, err
}

// verify also returns what is wrong as a *Damage.
func (l *Log) verify(ctx context.Context, cp *audit.Checkpoint) (report audit.Report, err error) {
	err = l.snapshot(ctx, func(s snapshot) (err error) {
		report, err = s.verify(ctx, s.log(ctx, "Verifying the log"), cp)
		return err
	})
	return report, err
}

func (s snapshot) verify(ctx context.Context, log audit.Log, cp *audit.Checkpoint) (audit.Report, error) {
	report, err := audit.Verify(log, cp)
	if err != nil {
		return report, err
	}
	found := survey{Damage: Damage{Record: report.FirstBad, Problem: report.Problem}}
	signed, _ := s.head.Open() // the report has any error
	for class := range classes {
		rows, err := database.Rows(ctx, s, int(class))
		if err != nil {
			return report, err
		}
		if publicSet(rows).digest != signedDigest(signed, class) {
			found.note(*rowDamage(class))
		}
	}
	if s.head.Epoch < signed.Epoch {
		found.note(Damage{Problem: epochLowered})
	}
	err = s.known.check(ctx, s, s.head.Key, signed)
	if d, behind := errors.AsType[*Damage](err); behind {
		found.note(*d)
	} else if err != nil {
		return report, err
	}
	if found.Problem != "" {
		report.FirstBad, report.Problem, report.Proved = found.Record, found.Problem, []string{}
		return report, &found.Damage
	}
	report.Proved = append(report.Proved, "The configuration and the open requests are the ones that the signed head names.")
	return report, nil
}
