package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// ListCredentials lists everything about the credentials but their secrets.
func (adm *Admin) ListCredentials(context.Context, state.Caller, wire.None) ([]wire.Credential, error) {
	snap := adm.View()
	if !snap.Unlocked() {
		return nil, state.ErrLocked
	}
	list := []wire.Credential{}
	for name, held := range state.Credentials.All(snap.State) {
		list = append(list, wire.Credential{Credential: held.Credential, Service: snap.ServiceOf(name), LeadsTo: held.Targets()})
	}
	return list, nil
}

// withSecret gives c its secret: the one given, or a new SSH key.
func withSecret(c credential.Credential, secret credential.Secret, generate bool) (held state.StoredCredential, err error) {
	if err := c.Normalize(); err != nil {
		return held, state.Invalid(err)
	}
	if c.SSH == nil {
		if generate {
			return held, wire.Errorf(wire.Invalid, "only an SSH key can be generated")
		}
		// After an import, a variable that once held the secret holds this.
		if slices.ContainsFunc(strings.Fields(strings.ReplaceAll(string(secret), ":", " ")), credential.IsPlaceholder) {
			return held, wire.Errorf(wire.Invalid, "that is Yett's placeholder, and no secret: give the real one")
		}
		secret, err = c.CheckSecret(profile.WithScheme(c, secret))
		return state.Seal(c, secret), state.Invalid(err)
	}
	host := *c.SSH
	if c.SSH = &host; generate {
		secret, host.PublicKey, err = sshcall.GenerateKey()
	} else {
		secret, host.PublicKey, err = sshcall.ImportKey([]byte(secret), func() (string, error) {
			return "", fmt.Errorf("the key is protected by a passphrase: add it with `yett credential add`")
		})
	}
	return state.Seal(c, secret), state.Invalid(err)
}

// AddCredential stores a new credential.
func (adm *Admin) AddCredential(_ context.Context, c state.Caller, in wire.NewCredential) (wire.Credential, error) {
	if err := profile.Check(&in.Credential); err != nil {
		return wire.Credential{}, state.Invalid(err)
	}
	held, err := withSecret(in.Credential, in.Secret, in.Generate)
	if err != nil {
		return wire.Credential{}, err
	}
	return state.ChangeTo(adm.Node, c, func(t *state.Txn) (wire.Credential, error) {
		if state.Credentials.Has(t.State, held.Name) {
			return wire.Credential{}, wire.Errorf(wire.Conflict, "there is already a credential named %s: edit it, rotate it, or choose another name", held.Name)
		}
		held.Version, held.Binding = 1, state.NewID("bnd")
		return putCredential(t, held, "added")
	})
}

// EditCredential changes anything about a credential but its name, kind and secret.
func (adm *Admin) EditCredential(_ context.Context, c state.Caller, in credential.Credential) (wire.Credential, error) {
	if err := cmp.Or(in.Normalize(), profile.Check(&in)); err != nil {
		return wire.Credential{}, state.Invalid(err)
	}
	return state.ChangeTo(adm.Node, c, func(t *state.Txn) (wire.Credential, error) {
		old, err := t.FindCredential(in.Name)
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
		if !slices.Equal(in.Targets(), old.Targets()) || !maps.Equal(in.Options, old.Options) || !reflect.DeepEqual(in.Tools, old.Tools) || !reflect.DeepEqual(in.SSH, old.SSH) ||
			in.PerCall != old.PerCall || in.Writes != old.Writes || in.Profile != old.Profile {
			in.Binding = state.NewID("bnd")
		}
		old.Credential = in
		return putCredential(t, old, "edited")
	})
}

// RotateCredential replaces a secret.
func (adm *Admin) RotateCredential(_ context.Context, c state.Caller, in wire.Rotation) (wire.Credential, error) {
	return state.ChangeTo(adm.Node, c, func(t *state.Txn) (wire.Credential, error) {
		held, err := t.FindCredential(in.Name)
		if err != nil {
			return wire.Credential{}, err
		}
		t.Retire(held)
		if held, err = withSecret(held.Credential, in.Secret, in.Generate); err != nil {
			return wire.Credential{}, err
		}
		if held.SSH != nil {
			if _, err := held.SSH.UserCertificate(); err != nil {
				held.SSH.Certificate = "" // It was for the old key.
			}
		}
		held.Version++
		return putCredential(t, held, "rotated")
	})
}

func putCredential(t *state.Txn, held state.StoredCredential, verb string) (wire.Credential, error) {
	for name, other := range state.Credentials.All(t.State) {
		if i := slices.IndexFunc(held.URLs, func(u string) bool { return slices.Contains(other.URLs, u) }); i >= 0 && name != held.Name {
			return wire.Credential{}, wire.Errorf(wire.Conflict, "%s is already bound to %s, and a call could not tell the two apart", name, held.URLs[i])
		}
	}
	if err := checkSSH(t.Snapshot, held.Credential); err != nil {
		return wire.Credential{}, state.Invalid(err)
	}
	svc := t.ServiceOf(held.Name)
	state.Credentials.Put(t.Tx, held.Name, held)
	if s, ok := state.Services.Get(t.State, svc); ok {
		if problems := (service.File{Services: []*service.Service{s}}).Bind(serviceWorld(t.Snapshot)); len(problems) > 0 {
			return wire.Credential{}, wire.Errorf(wire.Conflict, "the service %s would no longer hold: %s", svc, problems[0].Message)
		}
	}
	t.Note("config.credential_"+audit.Event(verb), held.Name, describeCredential(held.Credential))
	return wire.Credential{Credential: held.Credential, Service: svc}, nil
}

// checkSSH checks what Normalize cannot: that a certificate is for the stored key,
// and that a jump host is there, and is reached directly.
func checkSSH(snap state.Snapshot, c credential.Credential) error {
	if c.SSH == nil {
		return nil
	}
	if _, err := c.SSH.UserCertificate(); err != nil || c.SSH.Jump == "" {
		return err
	}
	jump, _ := state.Credentials.Get(snap.State, c.SSH.Jump)
	switch {
	case jump.SSH == nil || jump.Name == c.Name:
		return fmt.Errorf("there is no other SSH credential named %s: add the jump host's own credential first", action.Visible(action.Clip(c.SSH.Jump, 100)))
	case jump.SSH.Jump != "":
		return fmt.Errorf("%s is itself behind a jump host, and Yett passes only one", jump.Name)
	}
	for name, other := range state.Credentials.All(snap.State) {
		if other.SSH != nil && other.SSH.Jump == c.Name {
			return fmt.Errorf("%s is the jump host of %s, and Yett passes only one", c.Name, name)
		}
	}
	return nil
}

func describeCredential(c credential.Credential) string {
	words := append([]string{fmt.Sprintf("%s, version %d", c.Kind, c.Version)}, c.URLs...)
	if c.SSH != nil {
		if words = append(words, c.SSH.String()); c.SSH.Jump != "" {
			words = append(words, "through "+c.SSH.Jump)
		}
	}
	if c.Target != "" {
		words = append(words, c.Target)
	}
	if len(c.Tools) > 0 {
		words = append(words, describeTools(c.Tools))
	}
	if c.Profile != "" {
		words = append(words, "profile "+c.Profile)
	}
	if c.Plugin != nil {
		words = append(words, "plugin "+strings.Join(c.Plugin.Command, " "))
	}
	if c.Writes != "" {
		words = append(words, "writes "+string(c.Writes))
	}
	if c.PerCall {
		words = append(words, "per call")
	}
	return strings.Join(append(words, "confirm "+string(c.Confirm)), ", ")
}

// describeTools puts on the record which tools a session's card covers, and a hash of all that was accepted.
func describeTools(tools []credential.Tool) string {
	var readOnly []string
	for _, t := range tools {
		if t.Class == string(profile.Routine) {
			readOnly = append(readOnly, t.Name)
		}
	}
	pinned, _ := json.Marshal(tools) // Normalize has done the same.
	return fmt.Sprintf("%d tools (%.16s; read-only: %s)", len(tools), state.HashKey(string(pinned)), action.Clip(strings.Join(readOnly, " "), 2000))
}

// RemoveCredential forgets a credential. A service that names it keeps the
// name, so that one added in its place falls under the same rules.
func (adm *Admin) RemoveCredential(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	err := adm.Change(c, func(t *state.Txn) error {
		held, err := t.FindCredential(in.Name)
		if err != nil {
			return err
		}
		t.Retire(held)
		state.Credentials.Delete(t.Tx, in.Name)
		t.Note("config.credential_removed", in.Name, "")
		for _, r := range state.Requests.All(t.State) {
			if r.Credential == in.Name && r.Card == nil {
				t.Cut(r, action.BySystem)
			}
		}
		return nil
	})
	if err == nil {
		adm.gateway.Forget(in.Name)
	}
	return wire.None{}, err
}
