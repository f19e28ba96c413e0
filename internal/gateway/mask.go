package gateway

import (
	"slices"
	"sync"
	"sync/atomic"

	"example.com/yett/internal/identity"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
)

// masks holds the index of every secret in the vault.
type masks struct {
	building sync.Mutex
	latest   atomic.Pointer[maskIndex]
}

type maskIndex struct {
	*mask.Index
	stamp uint64
	from  []maskedSecret
}

type maskedSecret struct {
	kind   credential.Kind
	sealed secret.Sealed[credential.Secret]
}

// masker returns a Masker for one call. It follows the vault, so that a long stream also
// masks a secret that is stored after it began, and keeps its last index through a lock.
func (g *Gateway) masker() (*mask.Masker, error) {
	var last atomic.Pointer[maskIndex]
	current := func() *mask.Index {
		index := last.Load()
		if st := g.Store.View(); st.Open() && (index == nil || index.stamp != st.ConfigStamp()) {
			index = g.masks.of(st)
			last.Store(index)
		}
		if index == nil {
			return nil
		}
		return index.Index
	}
	if current() == nil {
		return nil, state.ErrLocked
	}
	return mask.Following(current), nil
}

// of gives the index for st. It is built anew only if the secrets themselves have changed.
func (m *masks) of(st *store.State) *maskIndex {
	if latest := m.latest.Load(); latest != nil && latest.stamp == st.ConfigStamp() {
		return latest
	}
	m.building.Lock()
	defer m.building.Unlock()
	next := &maskIndex{stamp: st.ConfigStamp(), from: secretsOf(st)}
	if latest := m.latest.Load(); latest != nil && slices.Equal(latest.from, next.from) {
		next.Index = latest.Index
	} else {
		next.Index = indexOf(next.from)
	}
	m.latest.Store(next)
	return next
}

func secretsOf(st *store.State) (all []maskedSecret) {
	for _, held := range state.Credentials.All(st) {
		all = append(all, maskedSecret{held.Kind, held.Secret})
	}
	if sealed, ok := identity.ClientSecret(st); ok {
		all = append(all, maskedSecret{credential.Bearer, sealed})
	}
	for _, retired := range state.RetiredSecrets.All(st) {
		all = append(all, maskedSecret{retired.Kind, retired.Secret})
	}
	for _, p := range state.People.All(st) {
		if p.Route != nil {
			all = append(all, maskedSecret{credential.Feed, p.Route.URL}, maskedSecret{credential.Bearer, p.Route.Key})
		}
	}
	return all
}

func indexOf(secrets []maskedSecret) *mask.Index {
	var texts []mask.Secret
	for _, s := range secrets {
		if text, err := secret.ForMask(s.sealed).Reveal(); err == nil && len(text) >= credential.MinSecret {
			texts = append(texts, mask.Of(s.kind, text)...)
		}
	}
	return mask.NewIndex(texts)
}
