package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// Archive moves old records to a file.
func (adm *Admin) Archive(ctx context.Context, c state.Caller, in wire.Archiving) (out wire.Archived, err error) {
	if adm.Now().Sub(in.Before) < 24*time.Hour {
		return out, wire.Errorf(wire.Invalid, "only records more than a day old can be archived")
	}
	through, err := read(ctx, adm, c, in.Before, activity.Reader.LastBefore)
	if err != nil {
		return out, err
	} else if through == 0 {
		return out, wire.Errorf(wire.NotFound, "the log has no records from before then")
	}
	out.File = filepath.Join(adm.Config.Home, fmt.Sprintf("audit-through-%d.jsonl", through))
	file, err := os.OpenFile(out.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return out, wire.Errorf(wire.Conflict, "%s is there already, though the log still has those records: move it elsewhere, and try again", out.File)
	} else if err != nil {
		return out, wire.Errorf(wire.Conflict, "%v", err)
	}
	defer file.Close()
	written := false
	flush := func() error {
		dir, err := os.Open(adm.Config.Home)
		if err != nil {
			return err
		}
		defer dir.Close()
		written = true
		return errors.Join(file.Sync(), dir.Sync())
	}
	err = adm.Store.Archive(ctx, through, file, flush, func(tx *store.Tx, records audit.Range) error {
		out.Records = records
		tx.Record(audit.Entry{Event: "audit.archived", Approver: c.Approver, Name: filepath.Base(out.File), Stretch: records})
		return nil
	})
	if err != nil && !written {
		_ = os.Remove(out.File)
	}
	return out, adm.StoreError(err)
}
