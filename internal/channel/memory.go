package channel

import (
	"io"
	"sync"
)

// maxFacts is how many facts a session keeps at least. The oldest then go.
const maxFacts = 20_000

// Memory is what one session keeps on one node between its actions: facts that targets
// have stated, and things such as connections. The zero Memory is empty.
type Memory struct {
	mu           sync.Mutex
	facts, older map[string]string
	kept         map[keptKey]*kept
}

// An Owner is the authority under which something is kept.
type Owner struct {
	Credential string
	Version    int
	// Grant is empty for something that only a call card's action has used.
	Grant string
}

type keptKey struct {
	credential string
	version    int
	name       string
}

type kept struct {
	grant string
	// ready is closed once value and err are set.
	ready chan struct{}
	value any
	err   error
}

// Learn remembers a fact. It must come from a target's answer, never from the agent.
func (m *Memory) Learn(key, value string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.facts == nil || len(m.facts) >= maxFacts {
		m.facts, m.older = map[string]string{}, m.facts
	}
	m.facts[key] = value
}

// Fact gives what was learned under a key, or "".
func (m *Memory) Fact(key string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, ok := m.facts[key]; ok {
		return value
	}
	return m.older[key]
}

// Keep returns what c's session keeps under a name for c's credential, and makes it with
// open if there is none. It is dropped, and closed if it is an io.Closer, when the session
// or the grant under which it was first used ends, the credential changes, or the vault locks.
func Keep[T any](c *Call, name string, open func() (T, error)) (T, error) {
	m, key := c.Memory, keptKey{c.Credential.Name, c.Credential.Version, name}
	m.mu.Lock()
	k, found := m.kept[key]
	if !found {
		if k = (&kept{ready: make(chan struct{})}); m.kept == nil {
			m.kept = map[keptKey]*kept{}
		}
		m.kept[key] = k
	}
	if k.grant == "" {
		k.grant = c.Grant
	}
	m.mu.Unlock()

	if !found {
		k.value, k.err = open()
		close(k.ready)
	}
	if <-k.ready; k.err != nil {
		m.drop(func(_ keptKey, other *kept) bool { return other == k })
	}
	value, _ := k.value.(T)
	return value, k.err
}

// Drop lets go of what Keep holds under a name, as when a connection has broken.
func (c *Call) Drop(name string) {
	key := keptKey{c.Credential.Name, c.Credential.Version, name}
	c.Memory.drop(func(other keptKey, _ *kept) bool { return other == key })
}

// DropEnded lets go of everything whose owner's authority has ended.
func (m *Memory) DropEnded(ended func(Owner) bool) {
	m.drop(func(key keptKey, k *kept) bool { return ended(Owner{key.credential, key.version, k.grant}) })
}

// Forget drops everything, facts too.
func (m *Memory) Forget() {
	m.drop(func(keptKey, *kept) bool { return true })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.facts, m.older = nil, nil
}

// drop closes in the background, since its callers must not wait for a target.
func (m *Memory) drop(chosen func(keptKey, *kept) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, k := range m.kept {
		if chosen(key, k) {
			delete(m.kept, key)
			go k.close()
		}
	}
}

func (k *kept) close() {
	<-k.ready
	if closer, ok := k.value.(io.Closer); ok && k.err == nil {
		_ = closer.Close()
	}
}
