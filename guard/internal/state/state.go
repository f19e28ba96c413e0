// Package state keeps what a guard's nodes share and must not forget: waiting
// requests, approvals, grants and used signatures. Each value is one JSON document
// in a Store, changed by compare-and-swap.
package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// timeout bounds each operation, with its retries.
const timeout = 3 * time.Second

// A Store is what guard.Store describes.
type Store interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Swap(ctx context.Context, key string, old, value []byte, expires time.Time) (bool, error)
}

// Key returns a short ASCII key for the value of this kind that names identify.
func Key(kind string, names ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	return fmt.Sprintf("%s/%x", kind, sum[:20])
}

// Load returns the value at key, or a zero one.
func Load[T any](ctx context.Context, s Store, key string) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, _, err := load[T](ctx, s, key)
	return value, err
}

func load[T any](ctx context.Context, s Store, key string) (value *T, stored []byte, err error) {
	value = new(T)
	if stored, err = s.Get(ctx, key); err == nil && stored != nil {
		err = json.Unmarshal(stored, value)
	}
	return value, stored, err
}

// Update changes the value at key atomically. Change gets the value, or a zero
// one, and returns when the new one expires. It runs again if another writer came first.
func Update[T any](ctx context.Context, s Store, key string, change func(*T) (expires time.Time)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ctx.Err() == nil {
		value, old, err := load[T](ctx, s, key)
		if err != nil {
			return err
		}
		expires := change(value)
		next, err := json.Marshal(value)
		if err != nil || bytes.Equal(next, old) || old == nil && !expires.After(time.Now()) {
			return err
		}
		if swapped, err := s.Swap(ctx, key, old, next, expires); swapped || err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Delete removes the value at key, if there is one.
func Delete(ctx context.Context, s Store, key string) error {
	return Update(ctx, s, key, func(value *json.RawMessage) time.Time {
		*value = nil
		return time.Time{}
	})
}

// FirstUse marks key as used until expires, and reports whether it was unused.
func FirstUse(ctx context.Context, s Store, key string, expires time.Time) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.Swap(ctx, key, nil, []byte("true"), expires)
}

// Secret returns a random text that is the same for every user of the store.
func Secret(ctx context.Context, s Store) (secret string, err error) {
	err = Update(ctx, s, "secret", func(stored *string) time.Time {
		if *stored == "" {
			*stored = rand.Text()
		}
		secret = *stored
		return time.Now().AddDate(100, 0, 0)
	})
	return secret, err
}
