package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
)

// Streams says where the log's records are copied in the clear, as for a SIEM.
// Each record goes at least once and in order, without bodies or output.
type Streams struct {
	// File gains a line of JSON for each.
	File     string
	Webhooks []notify.Route
}

const (
	// A batch ends at so many records, or once it has so many bytes.
	batchRecords = 500
	batchBytes   = 512 << 10
	// gather lets a busy gateway's records make one batch. It doubles with each
	// failure, up to maxRetry.
	gather   = 200 * time.Millisecond
	maxRetry = 30 * time.Second
)

// A streamer runs one stream for each destination.
type streamer struct {
	streams []*stream
	end     context.CancelFunc
	running sync.WaitGroup
}

// A stream follows the log for one destination.
type stream struct {
	name  string
	send  func(context.Context, []json.RawMessage) error
	store *store.Store
	log   *slog.Logger
	// cursorFile keeps cursor over a restart.
	cursorFile string
	cursor     atomic.Pointer[cursor]
	failure    atomic.Pointer[error]
}

// A cursor names the last record that a destination took. Its time tells it from
// another at the same index, after a restore.
type cursor struct {
	Index uint64    `json:"index"`
	Time  time.Time `json:"time"`
}

func newStreamer(to Streams, s *store.Store, home string, log *slog.Logger) (*streamer, error) {
	all := new(streamer)
	add := func(name, address string, send func(context.Context, []json.RawMessage) error) {
		sum := sha256.Sum256([]byte(address))
		one := &stream{name: name, send: send, store: s, log: log, cursorFile: filepath.Join(home, fmt.Sprintf("audit-stream-%x.json", sum[:6]))}
		var last cursor
		if content, err := os.ReadFile(one.cursorFile); err == nil {
			_ = json.Unmarshal(content, &last) // If it is spoilt, everything is sent again.
		}
		one.cursor.Store(&last)
		all.streams = append(all.streams, one)
	}
	if to.File != "" {
		path, err := filepath.Abs(to.File)
		if err = errors.Join(err, appendTo(path, nil)); err != nil {
			return nil, fmt.Errorf("the log cannot be streamed: %w", err)
		}
		add(path, path, func(_ context.Context, records []json.RawMessage) error { return appendLines(path, records) })
	}
	for _, route := range to.Webhooks {
		add(route.String(), string(route.URL), func(ctx context.Context, records []json.RawMessage) error {
			return notify.Post(ctx, route, "audit.records", map[string]any{"records": records})
		})
	}
	return all, nil
}

func (all *streamer) start() {
	var life context.Context
	life, all.end = context.WithCancel(context.Background())
	for _, s := range all.streams {
		all.running.Go(func() { s.run(life) })
	}
}

// stop sends what is left, if the vault is still open.
func (all *streamer) stop() {
	all.end()
	all.running.Wait()
}

// copied returns the last record that every destination has.
func (all *streamer) copied() uint64 {
	last := uint64(math.MaxUint64)
	for _, s := range all.streams {
		last = min(last, s.cursor.Load().Index)
	}
	return last
}

// problems has a sentence for each stream whose last batch failed.
func (all *streamer) problems() (sentences []string) {
	for _, s := range all.streams {
		if err := s.failure.Load(); err != nil {
			sentences = append(sentences, fmt.Sprintf("The log is not reaching %s: %v. The records after %d are kept, and sent again.", s.name, *err, s.cursor.Load().Index))
		}
	}
	return sentences
}

// appendLines first ends any line that a crash or a full disk left cut short.
func appendLines(path string, records []json.RawMessage) error {
	var lines bytes.Buffer
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		last := []byte{'\n'}
		if info, err := file.Stat(); err == nil && info.Size() > 0 {
			_, _ = file.ReadAt(last, info.Size()-1)
		}
		if last[0] != '\n' {
			lines.WriteByte('\n')
		}
	}
	for _, record := range records {
		lines.Write(record)
		lines.WriteByte('\n')
	}
	return appendTo(path, lines.Bytes())
}

func (s *stream) run(ctx context.Context) {
	for pause := gather; ctx.Err() == nil; {
		changed := s.store.Changed()
		if err := s.catchUp(ctx); err == nil || errors.Is(err, store.ErrLocked) || ctx.Err() != nil {
			pause = gather
			select {
			case <-ctx.Done():
			case <-changed:
			}
		} else {
			if s.failure.Swap(&err) == nil {
				s.log.Warn("the log could not be streamed, and will be sent again", "to", s.name, "after_record", s.cursor.Load().Index, "error", err)
			}
			pause = min(2*pause, maxRetry)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.catchUp(last) // Anything that is left goes after the next unlock.
}

func (s *stream) catchUp(ctx context.Context) error {
	if err := s.rewind(ctx); err != nil {
		return err
	}
	for {
		batch, last, err := s.nextBatch(ctx)
		if err == nil && len(batch) > 0 {
			err = s.send(ctx, batch)
		}
		if err != nil {
			return err
		}
		if s.failure.Swap(nil) != nil {
			s.log.Warn("the log is being streamed again", "to", s.name)
		}
		if len(batch) == 0 {
			return nil
		}
		s.cursor.Store(&last)
		content, _ := json.Marshal(last) // A cursor is plain data.
		if err := os.WriteFile(s.cursorFile+".new", content, 0o600); err != nil {
			return err
		}
		if err := os.Rename(s.cursorFile+".new", s.cursorFile); err != nil {
			return err
		}
	}
}

func (s *stream) nextBatch(ctx context.Context) (batch []json.RawMessage, last cursor, err error) {
	size := 0
	err = s.store.Read(ctx, store.Query{Range: audit.Range{First: s.cursor.Load().Index + 1}}, func(e audit.Entry) bool {
		e.Content, e.Stdout, e.Stderr = nil, "", ""
		record, _ := json.Marshal(e) // An entry that was read is plain data.
		batch, size, last = append(batch, record), size+len(record), cursor{e.Index, e.Time}
		return len(batch) < batchRecords && size < batchBytes
	})
	return batch, last, err
}

// rewind goes back, if the last record sent is no longer in the log: to the
// latest restore before it, or else to the log's start.
func (s *stream) rewind(ctx context.Context) error {
	last := s.cursor.Load()
	if last.Time.IsZero() {
		return nil
	}
	var found audit.Entry
	first := func(e audit.Entry) bool { found = e; return false }
	err := s.store.Read(ctx, store.Query{Range: audit.Range{First: last.Index, Last: last.Index}}, first)
	if err != nil || found.Index != 0 && found.Time.Equal(last.Time) {
		return err
	}
	found = audit.Entry{Index: 1}
	restores := store.Query{Filter: audit.Filter{Event: "vault.restored"}, Range: audit.Range{Last: last.Index}, Backwards: true}
	if err := s.store.Read(ctx, restores, first); err != nil {
		return err
	}
	s.cursor.Store(&cursor{Index: found.Index - 1})
	return nil
}
