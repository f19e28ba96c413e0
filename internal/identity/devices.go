package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	enrolmentLife = 10 * time.Minute
	// Machines that wait for a person to confirm them: from one source, and in all.
	maxEnrolmentsEach = 5
	maxEnrolments     = 100
	maxRunners        = 1000
	maxDeviceName     = 64
	maxRunnerLife     = 90 * 24 * time.Hour
)

// DeviceStands reports whether the device may ask. While locked that is only a
// hint, and earns it no more than being told that the vault is locked.
func DeviceStands(snap state.Snapshot, key string) bool {
	if !snap.Open() {
		return state.Devices.Has(snap.State, key)
	}
	d, ok := state.Devices.Get(snap.State, key)
	owner, _ := state.People.Get(snap.State, d.Requester)
	return ok && owner.Active(snap.Now) && (d.ExpiresAt.IsZero() || snap.Now.Before(d.ExpiresAt))
}

// Enrol enrols a machine by a runner token, or gives the code with which its
// owner does.
func (dir *Directory) Enrol(_ context.Context, c state.Caller, in wire.Enrolling) (wire.Enrolment, error) {
	if len(in.Key) < 26 {
		return wire.Enrolment{}, wire.Errorf(wire.Invalid, "a device key has at least 26 random characters")
	}
	key, name := state.HashKey(in.Key), action.Visible(action.Clip(cmp.Or(in.Name, "unnamed"), maxDeviceName))
	return state.ChangeTo(dir.Node, state.Caller{}, func(t *state.Txn) (wire.Enrolment, error) {
		if d, ok := state.Devices.Get(t.State, key); ok {
			return wire.Enrolment{Device: &d.Device}, nil
		}
		if in.Token != "" {
			return enrolRunner(t, key, name, in.Token)
		}
		e, waiting := state.Enrolments.Get(t.State, key)
		if !waiting {
			theirs := 0
			for _, other := range state.Enrolments.All(t.State) {
				if other.Source == c.Source {
					theirs++
				}
			}
			if theirs >= maxEnrolmentsEach || state.Enrolments.Len(t.State) >= maxEnrolments {
				return wire.Enrolment{}, wire.Errorf(wire.TooMany, "too many machines are waiting to be confirmed: try again in ten minutes")
			}
			e = state.Enrolment{Code: rand.Text()[:8], Name: name, Source: c.Source, Expires: t.Now.Add(enrolmentLife)}
			state.Enrolments.Put(t.Tx, key, e)
			t.Note("config.device_requested", name, "from "+c.Source)
		}
		return wire.Enrolment{Code: e.Code[:4] + "-" + e.Code[4:], URL: dir.Config.URL + "/#/devices", ExpiresAt: e.Expires}, nil
	})
}

func enrolRunner(t *state.Txn, key, name, secret string) (wire.Enrolment, error) {
	token, ok := state.RunnerTokens.Get(t.State, state.HashKey(strings.TrimSpace(secret)))
	if !ok {
		return wire.Enrolment{}, wire.Errorf(wire.WrongProof, "that token is wrong, revoked or expired: ask an admin for a new one")
	}
	// A job that is long over leaves its device behind, so the oldest makes room.
	var runners []string
	for key, d := range state.Devices.All(t.State) {
		if d.Token == token.ID {
			runners = append(runners, key)
		}
	}
	if len(runners) >= maxRunners {
		enrolled := func(key string) time.Time { d, _ := state.Devices.Get(t.State, key); return d.Enrolled }
		oldest := slices.MinFunc(runners, func(a, b string) int { return enrolled(a).Compare(enrolled(b)) })
		d, _ := state.Devices.Get(t.State, oldest)
		DropDevice(t, oldest, d)
	}
	d := addDevice(t, key, state.Device{Device: wire.Device{Name: name, Requester: token.Requester, ExpiresAt: token.ExpiresAt}, Token: token.ID})
	return wire.Enrolment{Device: &d}, nil
}

func addDevice(t *state.Txn, key string, d state.Device) wire.Device {
	d.ID, d.Enrolled = "dev_"+key[:12], t.Now
	if nameTaken(t.Snapshot, d.Device) {
		d.Name += "-" + key[:6]
	}
	state.Devices.Put(t.Tx, key, d)
	t.Note("config.device_enrolled", d.ID, d.Name+", for "+d.Requester)
	return d.Device
}

// nameTaken reports whether another of the same requester's machines has d's name.
// Cards and records tell machines apart by name.
func nameTaken(snap state.Snapshot, d wire.Device) bool {
	for _, other := range state.Devices.All(snap.State) {
		if other.ID != d.ID && other.Requester == d.Requester && strings.EqualFold(other.Name, d.Name) {
			return true
		}
	}
	return false
}

// RenameDevice sets the name that a machine's new sessions carry.
func (dir *Directory) RenameDevice(_ context.Context, c state.Caller, in wire.DeviceName) (wire.Device, error) {
	return state.ChangeTo(dir.Node, c, func(t *state.Txn) (wire.Device, error) {
		key, d, ok := ownDevice(t, in.ID)
		was := d.Name
		d.Name = action.Visible(strings.TrimSpace(in.Name))
		switch {
		case !ok:
			return d.Device, errNoDevice(in.ID)
		case d.Name == "" || len(d.Name) > maxDeviceName:
			return d.Device, wire.Errorf(wire.Invalid, "a device's name has 1 to %d bytes", maxDeviceName)
		case nameTaken(t.Snapshot, d.Device):
			return d.Device, wire.Errorf(wire.Conflict, "%s has another machine named %s", d.Requester, d.Name)
		}
		state.Devices.Put(t.Tx, key, d)
		t.Note("config.device_renamed", d.ID, was+" is now "+d.Name)
		return d.Device, nil
	})
}

// ownDevice finds a device that the transaction's approver may change.
func ownDevice(t *state.Txn, id string) (key string, d state.Device, ok bool) {
	for key, d := range state.Devices.All(t.State) {
		if d.ID == id && (t.By.Admin || d.Requester == t.By.Name) {
			return key, d, true
		}
	}
	return "", d, false
}

func errNoDevice(id string) error {
	return wire.Errorf(wire.NotFound, "you have no device %s: `yett device list` shows yours", action.Visible(id))
}

// ConfirmDevice makes the caller the requester of the machine that shows the code.
func (dir *Directory) ConfirmDevice(_ context.Context, c state.Caller, in wire.DeviceCode) (wire.Device, error) {
	// Codes are base 32, in which people may take O for 0 and I for 1.
	code := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I").Replace(strings.ToUpper(in.Code))
	return state.ChangeTo(dir.Node, c, func(t *state.Txn) (wire.Device, error) {
		for key, e := range state.Enrolments.All(t.State) {
			if e.Code == code {
				state.Enrolments.Delete(t.Tx, key)
				return addDevice(t, key, state.Device{Device: wire.Device{Name: e.Name, Requester: t.By.Name}}), nil
			}
		}
		return wire.Device{}, wire.Errorf(wire.NotFound, "no machine is waiting with that code: check it, or run `yett login` again")
	})
}

// ListDevices gives an admin every device and runner token, and others their own.
func (dir *Directory) ListDevices(_ context.Context, c state.Caller, _ wire.None) ([]wire.Device, error) {
	st, list := dir.Store.View(), []wire.Device{}
	for _, d := range state.Devices.All(st) {
		if c.ReadsAll() || d.Requester == c.Approver {
			list = append(list, d.Device)
		}
	}
	for _, token := range state.RunnerTokens.All(st) {
		if c.ReadsAll() {
			list = append(list, token.Device)
		}
	}
	slices.SortFunc(list, func(a, b wire.Device) int { return a.Enrolled.Compare(b.Enrolled) })
	return list, nil
}

// RevokeDevice ends a device and its sessions, or a runner token and its devices.
func (dir *Directory) RevokeDevice(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, dir.Change(c, func(t *state.Txn) error {
		if key, d, ok := ownDevice(t, in.Name); ok {
			DropDevice(t, key, d)
			return nil
		}
		for key, token := range state.RunnerTokens.All(t.State) {
			if token.ID == in.Name && t.By.Admin {
				DropRunners(t, key, token)
				return nil
			}
		}
		return errNoDevice(in.Name)
	})
}

// LeaveDevice lets a machine give up its own key, and with it any copy.
func (dir *Directory) LeaveDevice(_ context.Context, c state.Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, dir.Change(c, func(t *state.Txn) error {
		if d, ok := state.Devices.Get(t.State, c.DeviceKey); ok {
			DropDevice(t, c.DeviceKey, d)
		}
		return nil
	})
}

// DropDevice removes a device. Its sessions end with the next reconcile.
func DropDevice(t *state.Txn, key string, d state.Device) {
	state.Devices.Delete(t.Tx, key)
	t.Note("config.device_removed", d.ID, d.Name+", of "+d.Requester)
}

// DropRunners removes a runner token, and the devices that it enrolled.
func DropRunners(t *state.Txn, key string, token state.Device) {
	state.RunnerTokens.Delete(t.Tx, key)
	t.Note("config.runner_token_removed", token.ID, token.Requester)
	for key, d := range state.Devices.All(t.State) {
		if d.Token == token.ID {
			DropDevice(t, key, d)
		}
	}
}

// AddRunner makes a token with which CI runners enrol, until it expires.
func (dir *Directory) AddRunner(_ context.Context, c state.Caller, in wire.NewRunner) (wire.RunnerToken, error) {
	named, err := approver.New(in.Name, "", false)
	if err != nil {
		return wire.RunnerToken{}, state.Invalid(err)
	}
	return state.ChangeTo(dir.Node, c, func(t *state.Txn) (wire.RunnerToken, error) {
		if life := in.ExpiresAt.Sub(t.Now); life <= 0 || life > maxRunnerLife {
			return wire.RunnerToken{}, wire.Errorf(wire.Invalid, "a runner token needs an expiry within 90 days")
		}
		out := wire.RunnerToken{ID: state.NewID("tok"), Token: "yett-runner-" + strings.ToLower(rand.Text()), ExpiresAt: in.ExpiresAt}
		token := wire.Device{ID: out.ID, Name: "runner token", Requester: "ci:" + named.Name, Enrolled: t.Now, ExpiresAt: in.ExpiresAt}
		state.RunnerTokens.Put(t.Tx, state.HashKey(out.Token), state.Device{Device: token})
		t.Note("config.runner_token_added", out.ID, token.Requester)
		return out, nil
	})
}
