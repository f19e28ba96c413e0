package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/yett/internal/gateway"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	// MinRetention is how long a record stays in the log at the least.
	MinRetention = 24 * time.Hour
	// retentionSlack is how overdue the oldest record may get, so that a day's
	// records make one archive.
	retentionSlack = 24 * time.Hour
)

// Archive moves old records to a file.
func (adm *Admin) Archive(ctx context.Context, c state.Caller, in wire.Archiving) (out wire.Archived, err error) {
	if adm.Now().Sub(in.Before) < MinRetention {
		return out, wire.Errorf(wire.Invalid, "only records more than a day old can be archived")
	}
	through, err := read(ctx, adm, c, in.Before, activity.Reader.LastBefore)
	if err != nil {
		return out, err
	} else if through == 0 {
		return out, wire.Errorf(wire.NotFound, "the log has no records from before then")
	}
	return adm.archive(ctx, through, audit.Entry{Approver: c.Approver})
}

// archive writes the file under another name first, so that a crash leaves no part of
// an archive that looks like a whole one. why is the start of its record.
func (adm *Admin) archive(ctx context.Context, through uint64, why audit.Entry) (out wire.Archived, err error) {
	adm.archiving.Lock()
	defer adm.archiving.Unlock()
	out.File = filepath.Join(adm.Config.Home, fmt.Sprintf("audit-through-%d.jsonl", through))
	if _, err := os.Lstat(out.File); err == nil {
		return out, wire.Errorf(wire.Conflict, "%s is there already, though the log still has those records: move it elsewhere, and try again", out.File)
	}
	file, err := os.OpenFile(filepath.Join(adm.Config.Home, "audit-unfinished.tmp"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return out, wire.Errorf(wire.Conflict, "%v", err)
	}
	defer file.Close()
	defer os.Remove(file.Name())
	err = adm.Store.Archive(ctx, through, file, func() error { return keepAs(file, out.File) }, func(tx *store.Tx, records audit.Range) error {
		out.Records = records
		why.Event, why.Name, why.Stretch = "audit.archived", filepath.Base(out.File), records
		tx.Record(why)
		return nil
	})
	if out.Records == (audit.Range{}) { // The log was certainly left as it was.
		_ = os.Remove(out.File)
	}
	return out, adm.StoreError(err)
}

// keepAs makes file durable under a new path.
func keepAs(file *os.File, path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	return errors.Join(os.Rename(file.Name(), path), dir.Sync())
}

// Retain archives the records that are older than keep, about once a day, for as long
// as the node runs. A record that comes after copied waits for the log's streams.
func (adm *Admin) Retain(keep time.Duration, copied func() uint64) {
	adm.Background.Go(func() {
		ticker := time.NewTicker(gateway.Tick)
		defer ticker.Stop()
		for due := adm.Now(); ; {
			select {
			case <-adm.Life.Done():
				return
			case <-ticker.C:
			}
			if adm.Now().Before(due) || !adm.View().Unlocked() {
				continue
			}
			due = adm.Now().Add(time.Hour)
			if err := adm.archiveOlderThan(keep, copied()); err != nil && adm.Life.Err() == nil {
				adm.Config.Log.Warn("old records were not archived, and will be tried again in an hour", "error", err)
			}
		}
	})
}

func (adm *Admin) archiveOlderThan(keep time.Duration, copied uint64) error {
	lastOlderThan := func(age time.Duration) (uint64, error) {
		return read(adm.Life, adm, state.Caller{Admin: true}, adm.Now().Add(-age), activity.Reader.LastBefore)
	}
	if overdue, err := lastOlderThan(keep + retentionSlack); overdue == 0 || err != nil {
		return err
	}
	through, err := lastOlderThan(keep)
	if err != nil || through == 0 {
		return err
	} else if through > copied {
		return fmt.Errorf("the records after %d have yet to be streamed", copied)
	}
	archived, err := adm.archive(adm.Life, through, audit.Entry{Detail: "they were older than --retain"})
	if err == nil {
		adm.Config.Log.Info("archived old records", "file", archived.File, "first", archived.Records.First, "last", archived.Records.Last)
	}
	return err
}
