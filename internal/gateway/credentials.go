package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/gateway/ladder"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func (w world) credential(name string) (heldCredential, error) {
	held, ok := credentials.Get(w.State, name)
	if !ok {
		return held, wire.Errorf(wire.NotFound, "there is no credential named %s: `yett credential list` shows them", action.Visible(clip(name, 100)))
	}
	return held, nil
}

// ListCredentials lists everything about the credentials but their secrets.
func (g *Gateway) ListCredentials(context.Context, Caller, wire.None) ([]wire.Credential, error) {
	w := g.view()
	if !w.open() {
		return nil, errLocked
	}
	list := []wire.Credential{}
	for name, held := range credentials.All(w.State) {
		list = append(list, wire.Credential{Credential: held.Credential, Service: w.serviceOf(name)})
	}
	return list, nil
}

// withSecret gives c its secret: the one given, or a new SSH key.
func withSecret(c credential.Credential, secret credential.Secret, generate bool) (held heldCredential, err error) {
	if err := c.Normalize(); err != nil {
		return held, invalid(err)
	}
	if c.SSH == nil {
		if generate {
			return held, wire.Errorf(wire.Invalid, "only an SSH key can be generated")
		}
		// After an import, a variable that once held the secret holds this.
		if slices.ContainsFunc(strings.Fields(strings.ReplaceAll(string(secret), ":", " ")), dotenv.IsPlaceholder) {
			return held, wire.Errorf(wire.Invalid, "that is Yett's placeholder, and no secret: give the real one")
		}
		secret, err = c.CheckSecret(secret)
		return heldCredential{c, secret}, invalid(err)
	}
	host := *c.SSH
	if c.SSH = &host; generate {
		secret, host.PublicKey, err = sshcall.GenerateKey()
	} else {
		secret, host.PublicKey, err = sshcall.ImportKey([]byte(secret), func() (string, error) {
			return "", fmt.Errorf("the key is protected by a passphrase: add it with `yett credential add`")
		})
	}
	return heldCredential{c, secret}, invalid(err)
}

// AddCredential stores a new credential.
func (g *Gateway) AddCredential(_ context.Context, c Caller, in wire.NewCredential) (wire.Credential, error) {
	held, err := withSecret(in.Credential, in.Secret, in.Generate)
	if err != nil {
		return wire.Credential{}, err
	}
	return changeTo(g, c, func(t *txn) (wire.Credential, error) {
		if credentials.Has(t.State, held.Name) {
			return wire.Credential{}, wire.Errorf(wire.Conflict, "there is already a credential named %s: edit it, rotate it, or choose another name", held.Name)
		}
		held.Version, held.Binding = 1, newID("bnd")
		return t.putCredential(held, "added")
	})
}

// EditCredential changes anything about a credential but its name, kind and secret.
func (g *Gateway) EditCredential(_ context.Context, c Caller, in credential.Credential) (wire.Credential, error) {
	if err := in.Normalize(); err != nil {
		return wire.Credential{}, invalid(err)
	}
	return changeTo(g, c, func(t *txn) (wire.Credential, error) {
		old, err := t.credential(in.Name)
		switch {
		case err != nil:
			return wire.Credential{}, err
		case in.Version != old.Version:
			return wire.Credential{}, wire.Errorf(wire.Conflict, "%s was changed meanwhile: try again", in.Name)
		case in.Kind != old.Kind:
			return wire.Credential{}, wire.Errorf(wire.Invalid, "a credential keeps its kind: remove it and add it anew")
		}
		if in.SSH != nil {
			in.SSH.PublicKey = old.SSH.PublicKey
		}
		in.Version, in.Binding = old.Version+1, old.Binding
		if !slices.Equal(in.URLs, old.URLs) || !reflect.DeepEqual(in.SSH, old.SSH) || in.PerCall != old.PerCall {
			in.Binding = newID("bnd")
		}
		return t.putCredential(heldCredential{in, old.Secret}, "edited")
	})
}

// RotateCredential replaces a secret.
func (g *Gateway) RotateCredential(_ context.Context, c Caller, in wire.Rotation) (wire.Credential, error) {
	return changeTo(g, c, func(t *txn) (wire.Credential, error) {
		held, err := t.credential(in.Name)
		if err != nil {
			return wire.Credential{}, err
		}
		if held, err = withSecret(held.Credential, in.Secret, in.Generate); err != nil {
			return wire.Credential{}, err
		}
		held.Version++
		return t.putCredential(held, "rotated")
	})
}

func (t *txn) putCredential(held heldCredential, verb string) (wire.Credential, error) {
	for name, other := range credentials.All(t.State) {
		if i := slices.IndexFunc(held.URLs, func(u string) bool { return slices.Contains(other.URLs, u) }); i >= 0 && name != held.Name {
			return wire.Credential{}, wire.Errorf(wire.Conflict, "%s is already bound to %s, and a call could not tell the two apart", name, held.URLs[i])
		}
	}
	svc := t.serviceOf(held.Name)
	credentials.Put(t.tx, held.Name, held)
	if s, ok := services.Get(t.State, svc); ok {
		if problems := (service.File{Services: []*service.Service{s}}).Bind(t.serviceWorld()); len(problems) > 0 {
			return wire.Credential{}, wire.Errorf(wire.Conflict, "the service %s would no longer hold: %s", svc, problems[0].Message)
		}
	}
	t.note("config.credential_"+audit.Event(verb), held.Name, describeCredential(held.Credential))
	return wire.Credential{Credential: held.Credential, Service: svc}, nil
}

func describeCredential(c credential.Credential) string {
	words := append([]string{fmt.Sprintf("%s, version %d", c.Kind, c.Version)}, c.URLs...)
	if c.SSH != nil {
		words = append(words, c.SSH.String())
	}
	if c.PerCall {
		words = append(words, "per call")
	}
	return strings.Join(append(words, "confirm "+string(c.Confirm)), ", ")
}

// RemoveCredential forgets a credential. A service that names it keeps the
// name, so that one added in its place falls under the same rules.
func (g *Gateway) RemoveCredential(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		if _, err := t.credential(in.Name); err != nil {
			return err
		}
		credentials.Delete(t.tx, in.Name)
		t.note("config.credential_removed", in.Name, "")
		for _, r := range requests.All(t.State) {
			if r.Credential == in.Name && r.Card == nil {
				t.cut(r, action.BySystem)
			}
		}
		return nil
	})
}

// hints leaves out feeds, which no agent can use.
func (w world) hints() (hints []wire.Hint) {
	for _, hint := range store.Hints[wire.Hint](credentials, w.State) {
		if held, open := credentials.Get(w.State, hint.Name); open {
			hint = held.hint() // A hint that was stored in version 1 has no AWSKeyHash.
		}
		if len(hint.URLs) > 0 || hint.SSH != "" {
			hints = append(hints, hint)
		}
	}
	return hints
}

// Hints tells a front door which targets have a credential.
func (g *Gateway) Hints(_ context.Context, _ Caller, in wire.Named) (wire.RoutingHints, error) {
	w := g.view()
	c := w.catalog()
	c.hintsOnce.Do(func() {
		c.hints.Hints = w.hints()
		content, _ := json.Marshal(c.hints.Hints) // Hints are plain data.
		c.hints.Version = fingerprint(string(content))[:16]
	})
	if in.Name == c.hints.Version {
		return wire.RoutingHints{Version: in.Name}, nil
	}
	return c.hints, nil
}

// AccessList tells an agent what it can ask for, and on which terms.
func (g *Gateway) AccessList(context.Context, Caller, wire.None) (wire.Accessible, error) {
	w := g.view()
	list := wire.Accessible{Vault: wire.VaultLocked, Credentials: []wire.AccessibleEntry{}}
	if w.open() {
		list.Vault = wire.VaultOpen
	}
	for _, hint := range w.hints() {
		entry := wire.AccessibleEntry{Hint: hint}
		if held, ok := credentials.Get(w.State, hint.Name); ok {
			entry.Service, entry.Default = w.serviceOf(held.Name), ladder.Tighten(ladder.Personal(nil), held.Credential, nil).Rule
			if s, ok := services.Get(w.State, entry.Service); ok {
				entry.Default, entry.Rules = action.PerCall, slices.Clone(s.Rules())
				for i, rule := range entry.Rules {
					entry.Rules[i].Terms = ladder.Tighten(rule.Terms, held.Credential, nil)
				}
			}
		}
		list.Credentials = append(list.Credentials, entry)
	}
	return list, nil
}
