package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// headFile is where a node keeps the newest signed head that it knows, outside
// the database. It holds a checkpoint.
func (loc Location) headFile() string {
	if loc.DatabaseURL != "" {
		return filepath.Join(loc.Home, "postgres.head")
	}
	return filepath.Join(loc.Home, "yett.head")
}

// A knownHead is what the head file said before the database was read. The zero
// value knows nothing, and finds nothing wrong.
type knownHead struct {
	path string
	key  string
	audit.Head
	// lost says that the file is gone, from beside a database that was not closed.
	lost bool
}

// readKnownHead takes a file that it cannot read for one that is missing.
func readKnownHead(ctx context.Context, loc Location, db database.DB) (knownHead, error) {
	known := knownHead{path: loc.headFile()}
	// Asked first: a gateway that starts meanwhile writes the file before the mark.
	inUse, err := db.InUse(ctx)
	if err != nil {
		return known, unavailable(err)
	}
	for range 3 { // A read can meet a running gateway's write half way.
		var cp audit.Checkpoint
		content, _ := os.ReadFile(known.path)
		if json.Unmarshal(content, &cp) != nil {
			continue
		}
		if head, err := cp.Open(); err == nil {
			known.key, known.Head = cp.Key, head
			return known, nil
		}
	}
	known.lost = inUse
	return known, nil
}

// binds reports whether a log with this key and head must go on from k. A later
// restore or adoption, on any node, is a new start.
func (k knownHead) binds(key string, signed audit.Head) bool {
	return k.key == key && signed.Adoptions <= k.Adoptions && signed.Restored <= k.Restored
}

// check returns a *Damage unless the log in q goes on from k.
func (k knownHead) check(ctx context.Context, q database.Querier, key string, signed audit.Head) error {
	switch {
	case k.lost:
		return &Damage{Rows: true, Problem: fmt.Sprintf(
			"the database was copied while in use, or left by a crash, and %s is missing: its newest records may be lost with %s-wal", k.path, database.FileName)}
	case k.key != "" && k.key != key:
		return &Damage{Rows: true, Problem: "this is another vault than the one that was last used here: if that is meant, delete " + k.path}
	case k.binds(key, signed) && signed.Size < k.Size:
		return &Damage{Record: signed.Size + 1, Rows: true, Problem: rolledBack(signed.Size, k.Size) + ", going by " + k.path}
	case !signed.Keys.Extends(k.Keys):
		// Whoever held the old key could have signed a restore, or an adoption.
		return &Damage{Rows: true, Problem: "the log is under a key that has since been replaced: if an older backup was restored on purpose, stop the gateway and delete " + k.path}
	case !k.binds(key, signed):
		return nil
	}
	adopted := func(a audit.Adoption) bool { return a.First <= k.Size && k.Size <= a.Last }
	if k.Position == signed.Position || k.Size <= signed.Archived.Size || slices.ContainsFunc(signed.Adopted, adopted) {
		return nil
	}
	stored, err := database.EdgeBlock(ctx, q, audit.Range{First: k.Size, Last: k.Size}, true)
	if err != nil {
		return unavailable(err)
	}
	if stored.Position() != k.Position {
		return &Damage{Record: k.Size, Rows: true, Problem: fmt.Sprintf("record %d is not the one in %s: the log was rolled back, and has grown since", k.Size, k.path)}
	}
	return nil
}

// A headKeeper writes the head file after each commit, so the file is never ahead
// of the database. It overwrites in place, which needs no room on the disk, and
// syncs only after a change of configuration: a power cut may leave an older head,
// which is still a true one.
type headKeeper struct {
	path   string
	file   *os.File
	length int
	kept   audit.Checkpoint
	config audit.Hash
}

func (h *headKeeper) keep(cp audit.Checkpoint, config audit.Hash) (err error) {
	if cp == h.kept {
		return nil
	}
	if h.file == nil {
		if h.file, err = os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
		if info, err := h.file.Stat(); err == nil {
			h.length = int(info.Size())
		}
	}
	line, err := json.Marshal(cp)
	if err != nil {
		return err
	}
	h.length = max(h.length, len(line)+1)
	line = append(append(line, bytes.Repeat([]byte(" "), h.length-len(line)-1)...), '\n')
	if _, err := h.file.WriteAt(line, 0); err != nil {
		return err
	}
	if config != h.config {
		if err := h.file.Sync(); err != nil {
			return err
		}
	}
	h.kept, h.config = cp, config
	return nil
}

func (h *headKeeper) close() error {
	if h.file == nil {
		return nil
	}
	return h.file.Close()
}

// keepFirstHead replaces the head file with the head of a new or restored vault.
func (n *node) keepFirstHead(loc Location) error {
	keeper := headKeeper{path: loc.headFile()}
	defer keeper.close() //nolint:errcheck // keep has synced the file
	return keeper.keep(n.head.Checkpoint, n.signed.Config)
}

// keepHead notes the node's head, if it has found a sound one. The first time, it
// marks the database as in use: from then until Close, a copy of the database
// alone is not known to be whole.
func (s *Store) keepHead() error {
	if s.node.head.Key == "" {
		return nil
	}
	if err := s.keeper.keep(s.node.head.Checkpoint, s.node.signed.Config); err != nil || s.inUse {
		return err
	}
	err := s.db.SetInUse(context.Background(), true)
	s.inUse = err == nil
	return err
}

// releaseHead leaves the database as one that is whole by itself.
func (s *Store) releaseHead() error {
	if s.inUse {
		// If this fails, the database only goes on needing its head file.
		_ = s.db.SetInUse(context.Background(), false)
	}
	return s.keeper.close()
}
