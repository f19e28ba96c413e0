package store

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/yett/internal/platform/progress"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

const (
	backupFormat  = "yett-backup"
	backupVersion = 2
	// A restore sends the database this much at a time.
	restoreStatements = 1024
	restoreBytes      = 4 << 20
)

// A backup is JSON Lines in gzip, whose checksum shows a file that was cut short.
// The first line has the format and the head; rows and then blocks follow, one to
// a line. The index is left out, and is made again.
type backupLine struct {
	Format  string         `json:"format,omitempty"`
	Version int            `json:"version,omitempty"`
	Head    *database.Head `json:"head,omitempty"`
	Row     *database.Row  `json:"row,omitempty"`
	Record  *audit.Block   `json:"record,omitempty"`
	// Outcome is in format 1 alone, and repeats what a record says.
	Outcome *struct{} `json:"outcome,omitempty"`
}

// Backup writes the whole store as it is at one moment, still encrypted. It
// verifies as it goes, and returns a *Damage rather than finish a backup that
// Restore would refuse.
func (l *Log) Backup(ctx context.Context, w io.Writer) error {
	// Ciphertext has no repeats to find; this wins back what base64 costs.
	zip, err := gzip.NewWriterLevel(w, gzip.HuffmanOnly)
	if err != nil {
		return err
	}
	enc := json.NewEncoder(zip)
	// After a failed write, the rest do nothing and Close returns the error.
	write := func(line backupLine) { _ = enc.Encode(line) }
	if err := l.snapshot(ctx, func(s snapshot) error { return s.backup(ctx, write) }); err != nil {
		return err
	}
	return zip.Close()
}

func (s snapshot) backup(ctx context.Context, write func(backupLine)) error {
	write(backupLine{Format: backupFormat, Version: backupVersion, Head: &s.head})
	for class := range classes {
		rows, err := database.Rows(ctx, s, int(class))
		if err != nil {
			return err
		}
		for _, r := range rows {
			write(backupLine{Row: &r})
		}
	}
	log := s.log(ctx, "Backing up")
	scan := log.Scan
	log.Scan = func(index uint64, add func(audit.Block)) error {
		return scan(index, func(r audit.Block) {
			add(r)
			write(backupLine{Record: &r})
		})
	}
	_, err := s.verify(ctx, log, nil)
	return err
}

// Restore fills an empty location from a backup, or else leaves it empty. unwrap
// gets the key from one of the backup's slots; fn must record the restore, and is
// told the backup's last record.
func Restore(ctx context.Context, loc Location, backup io.Reader, unwrap func([]vault.Slot) (*vault.Key, error), fn func(tx *Tx, last uint64) error) error {
	in, err := readBackup(backup)
	if err != nil {
		return err
	}
	head := *in.line.Head
	statements := []database.Statement{database.PutHead(head)}
	var config []database.Row
	for in.next(); in.line.Row != nil; in.next() {
		if statements = append(statements, database.PutRow(*in.line.Row)); in.line.Row.Class == int(Config) {
			config = append(config, *in.line.Row)
		}
	}
	if in.err != nil {
		return in.err
	}
	// A person may be asked, so this comes before any transaction.
	key, err := unwrap(slotsIn(config))
	if err != nil {
		return err
	}
	db, err := createDatabase(ctx, loc)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := in.copyTo(ctx, db, statements, head); err != nil {
		return err
	}
	n := newNode(db, time.Now).withKey(key)
	defer n.dropKey()
	if err := n.restored(ctx, fn); err != nil {
		return err
	}
	return n.keepFirstHead(loc)
}

// restored verifies all that the open transaction holds, then commits it with fn.
func (n *node) restored(ctx context.Context, fn func(*Tx, uint64) error) error {
	defer progress.Start(ctx, "Checking what was restored", 0).End()
	head, err := database.ReadHead(ctx, n.db)
	if err != nil {
		return unavailable(err)
	}
	if err := n.catchUp(ctx, head); err != nil {
		return err
	}
	if err := n.checkRecords(ctx, audit.NewChain(n.signed, n.signed.Archived), n.signed.Archived, head); err != nil {
		return err
	}
	b := n.newBatch(ctx)
	b.signed.Restored = max(n.now().UnixMilli(), b.signed.Restored+1)
	b.recordUnsigned(n.unsigned())
	return b.commitOne(mustRecord(func(tx *Tx) error { return fn(tx, head.Size) }))
}

// IsBackup reports whether r starts as a backup does.
func IsBackup(r io.Reader) bool {
	_, err := readBackup(r)
	return err == nil
}

type backupReader struct {
	lines *bufio.Scanner
	line  backupLine // zero at the end, and after an error
	err   error
}

func readBackup(r io.Reader) (*backupReader, error) {
	notBackup := errors.New("this is not a Yett backup: make one with `yett backup`")
	zip, err := gzip.NewReader(r)
	if err != nil {
		return nil, notBackup
	}
	in := &backupReader{lines: bufio.NewScanner(zip)}
	in.lines.Buffer(nil, audit.MaxLine)
	if in.next(); in.line.Format == backupFormat && in.line.Version > backupVersion {
		return nil, errors.New("this backup was made by a newer Yett: upgrade Yett")
	}
	if in.line.Format != backupFormat || in.line.Head == nil {
		return nil, notBackup
	}
	return in, nil
}

func (in *backupReader) next() {
	in.line = backupLine{}
	var err error
	if !in.lines.Scan() {
		err = in.lines.Err()
	} else if json.Unmarshal(in.lines.Bytes(), &in.line) != nil || in.line == (backupLine{}) {
		err = errors.New("a line of it makes no sense")
	}
	if err != nil {
		in.line, in.err = backupLine{}, fmt.Errorf("the backup is damaged or cut short: %w", err)
	}
}

// copyTo runs the statements, and then writes the remaining lines.
func (in *backupReader) copyTo(ctx context.Context, db database.Writer, statements []database.Statement, head database.Head) error {
	signed, _ := head.Open() // A damaged head is found later.
	task := progress.Start(ctx, "Restoring", head.Size-signed.Archived.Size)
	defer task.End()
	for size := 0; in.line != (backupLine{}); in.next() {
		switch {
		case in.line.Record != nil:
			statements = append(statements, database.AddBlock(*in.line.Record))
			task.Reach(in.line.Record.Index - signed.Archived.Size)
		case in.line.Outcome == nil:
			return errors.New("the backup is damaged: its lines are out of order")
		}
		if size += len(in.lines.Bytes()); size >= restoreBytes || len(statements) >= restoreStatements {
			if err := errors.Join(ctx.Err(), unavailable(db.Exec(ctx, statements...))); err != nil {
				return err
			}
			statements, size = statements[:0], 0
		}
	}
	if in.err != nil {
		return in.err
	}
	return unavailable(db.Exec(ctx, statements...))
}
