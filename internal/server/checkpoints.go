package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
)

// DefaultCheckpointInterval is how often the signed head is sent out.
const DefaultCheckpointInterval = 5 * time.Minute

// Checkpoints says where the log's signed head is kept outside the database, so
// that a rollback can be seen.
type Checkpoints struct {
	// File gains a line of JSON for each.
	File     string
	Webhooks []notify.Route
	Every    time.Duration
}

// A witness sends out the signed head at the start, at each interval and at the end.
type witness struct {
	every   time.Duration
	source  *store.Log
	log     *slog.Logger
	keepers []*keeper
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
}

// A keeper is one place for checkpoints, and the last head that it took.
type keeper struct {
	name string
	keep func(context.Context, audit.Checkpoint) error
	last string
}

func newWitness(to Checkpoints, source *store.Log, log *slog.Logger) (*witness, error) {
	w := &witness{every: cmp.Or(to.Every, DefaultCheckpointInterval), source: source, log: log}
	if to.File != "" {
		if err := appendTo(to.File, nil); err != nil {
			return nil, fmt.Errorf("checkpoints cannot be kept: %w", err)
		}
		w.keepers = append(w.keepers, &keeper{name: to.File, keep: func(_ context.Context, c audit.Checkpoint) error {
			line, err := json.Marshal(c)
			return errors.Join(err, appendTo(to.File, append(line, '\n')))
		}})
	}
	for _, route := range to.Webhooks {
		w.keepers = append(w.keepers, &keeper{name: route.String(), keep: func(ctx context.Context, c audit.Checkpoint) error {
			return notify.Post(ctx, route, "audit.checkpoint", c)
		}})
	}
	return w, nil
}

// appendTo opens the file anew each time, so that it can be rotated.
func appendTo(path string, line []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Sync(), file.Close())
}

func (w *witness) start() {
	w.life, w.end = context.WithCancel(context.Background())
	for _, k := range w.keepers {
		w.working.Go(func() {
			defer w.send(k)
			for w.send(k); ; w.send(k) {
				select {
				case <-w.life.Done():
					return
				case <-time.After(w.every):
				}
			}
		})
	}
}

// stop needs the store to be open still.
func (w *witness) stop() {
	w.end()
	w.working.Wait()
}

// send passes over a head that k has. One that fails is made good by the next.
func (w *witness) send(k *keeper) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	c, err := w.source.Checkpoint(ctx)
	if err == nil && c.Head != k.last {
		err = k.keep(ctx, c)
	}
	if err != nil {
		w.log.Warn("a checkpoint was not kept", "to", k.name, "error", err)
		return
	}
	k.last = c.Head
}
