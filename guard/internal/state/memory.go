package state

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"
)

const maxMemoryBytes = 128 << 20

var errMemoryFull = errors.New("the guard's state has filled its 128 MiB of memory: give it a Store")

// Memory is a Store for one process. The zero Memory is empty.
type Memory struct {
	mu      sync.Mutex
	entries map[string]entry
	size    int
	swept   time.Time
}

type entry struct {
	value   []byte
	expires time.Time
}

// Get implements Store.
func (m *Memory) Get(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.live(key), nil
}

func (m *Memory) live(key string) []byte {
	if e := m.entries[key]; time.Now().Before(e.expires) {
		return e.value
	}
	return nil
}

// Swap implements Store.
func (m *Memory) Swap(_ context.Context, key string, old, value []byte, expires time.Time) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !bytes.Equal(m.live(key), old) {
		return false, nil
	}
	m.sweep()
	// A value that is there may always change, so that a revocation never fails.
	if old == nil && m.size+len(value) > maxMemoryBytes {
		return false, errMemoryFull
	}
	m.size += len(value) - len(m.entries[key].value)
	m.entries[key] = entry{value, expires}
	return true, nil
}

func (m *Memory) sweep() {
	if m.entries == nil {
		m.entries = map[string]entry{}
	}
	if time.Since(m.swept) < time.Minute {
		return
	}
	m.swept = time.Now()
	for key, e := range m.entries {
		if !m.swept.Before(e.expires) {
			m.size -= len(e.value)
			delete(m.entries, key)
		}
	}
}
