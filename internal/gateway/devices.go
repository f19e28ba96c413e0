package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/wire"
)

const (
	enrolmentLife = 10 * time.Minute
	// Machines that wait for a person to confirm them: from one source, and in all.
	maxEnrolmentsEach = 5
	maxEnrolments     = 100
	maxRunners        = 1000
	maxRunnerLife     = 90 * 24 * time.Hour
)

// deviceStands reports whether the device may ask. While locked that is only a
// hint, and earns it no more than being told that the vault is locked.
func (w world) deviceStands(key string) bool {
	if !w.Open() {
		return devices.Has(w.State, key)
	}
	d, ok := devices.Get(w.State, key)
	return ok && (d.ExpiresAt.IsZero() || w.now.Before(d.ExpiresAt))
}

// Enrol enrols a machine by a runner token, or gives the code with which its
// owner does.
func (g *Gateway) Enrol(_ context.Context, c Caller, in wire.Enrolling) (wire.Enrolment, error) {
	if len(in.Key) < 26 {
		return wire.Enrolment{}, wire.Errorf(wire.Invalid, "a device key has at least 26 random characters")
	}
	key, name := fingerprint(in.Key), action.Visible(clip(cmp.Or(in.Name, "unnamed"), 64))
	return changeTo(g, Caller{}, func(t *txn) (wire.Enrolment, error) {
		if d, ok := devices.Get(t.State, key); ok {
			return wire.Enrolment{Device: &d.Device}, nil
		}
		if in.Token != "" {
			return t.enrolRunner(key, name, in.Token)
		}
		e, waiting := enrolments.Get(t.State, key)
		if !waiting {
			theirs := 0
			for _, other := range enrolments.All(t.State) {
				if other.Source == c.Source {
					theirs++
				}
			}
			if theirs >= maxEnrolmentsEach || enrolments.Len(t.State) >= maxEnrolments {
				return wire.Enrolment{}, wire.Errorf(wire.TooMany, "too many machines are waiting to be confirmed: try again in ten minutes")
			}
			e = enrolment{Code: rand.Text()[:8], Name: name, Source: c.Source, Expires: t.now.Add(enrolmentLife)}
			enrolments.Put(t.tx, key, e)
			t.note("config.device_requested", name, "from "+c.Source)
		}
		return wire.Enrolment{Code: e.Code[:4] + "-" + e.Code[4:], URL: g.cfg.URL + "/#/devices", ExpiresAt: e.Expires}, nil
	})
}

func (t *txn) enrolRunner(key, name, secret string) (wire.Enrolment, error) {
	token, ok := runnerKeys.Get(t.State, fingerprint(strings.TrimSpace(secret)))
	if !ok {
		return wire.Enrolment{}, wire.Errorf(wire.WrongProof, "that token is wrong, revoked or expired: ask an admin for a new one")
	}
	// A job that is long over leaves its device behind, so the oldest makes room.
	var runners []string
	for key, d := range devices.All(t.State) {
		if d.Token == token.ID {
			runners = append(runners, key)
		}
	}
	if len(runners) >= maxRunners {
		enrolled := func(key string) time.Time { d, _ := devices.Get(t.State, key); return d.Enrolled }
		oldest := slices.MinFunc(runners, func(a, b string) int { return enrolled(a).Compare(enrolled(b)) })
		d, _ := devices.Get(t.State, oldest)
		t.dropDevice(oldest, d)
	}
	d := t.addDevice(key, device{Device: wire.Device{Name: name, Requester: token.Requester, ExpiresAt: token.ExpiresAt}, Token: token.ID})
	return wire.Enrolment{Device: &d}, nil
}

func (t *txn) addDevice(key string, d device) wire.Device {
	d.ID, d.Enrolled = "dev_"+key[:12], t.now
	devices.Put(t.tx, key, d)
	t.note("config.device_enrolled", d.ID, d.Name+", for "+d.Requester)
	return d.Device
}

// ConfirmDevice makes the caller the requester of the machine that shows the code.
func (g *Gateway) ConfirmDevice(_ context.Context, c Caller, in wire.DeviceCode) (wire.Device, error) {
	// Codes are base 32, in which people may take O for 0 and I for 1.
	code := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I").Replace(strings.ToUpper(in.Code))
	return changeTo(g, c, func(t *txn) (wire.Device, error) {
		for key, e := range enrolments.All(t.State) {
			if e.Code == code {
				enrolments.Delete(t.tx, key)
				return t.addDevice(key, device{Device: wire.Device{Name: e.Name, Requester: t.by.Name}}), nil
			}
		}
		return wire.Device{}, wire.Errorf(wire.NotFound, "no machine is waiting with that code: check it, or run `yett login` again")
	})
}

// ListDevices gives an admin every device and runner token, and others their own.
func (g *Gateway) ListDevices(_ context.Context, c Caller, _ wire.None) ([]wire.Device, error) {
	state, list := g.store.View(), []wire.Device{}
	for _, d := range devices.All(state) {
		if c.admin || d.Requester == c.Approver {
			list = append(list, d.Device)
		}
	}
	for _, token := range runnerKeys.All(state) {
		if c.admin {
			list = append(list, token.Device)
		}
	}
	slices.SortFunc(list, func(a, b wire.Device) int { return a.Enrolled.Compare(b.Enrolled) })
	return list, nil
}

// RevokeDevice ends a device and its sessions, or a runner token and its devices.
func (g *Gateway) RevokeDevice(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		for key, d := range devices.All(t.State) {
			if d.ID == in.Name && (t.by.Admin || d.Requester == t.by.Name) {
				t.dropDevice(key, d)
				return nil
			}
		}
		for key, token := range runnerKeys.All(t.State) {
			if token.ID == in.Name && t.by.Admin {
				t.dropRunners(key, token)
				return nil
			}
		}
		return wire.Errorf(wire.NotFound, "you have no device %s: `yett device list` shows yours", action.Visible(in.Name))
	})
}

// LeaveDevice lets a machine give up its own key, and with it any copy.
func (g *Gateway) LeaveDevice(_ context.Context, c Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		if d, ok := devices.Get(t.State, c.deviceKey); ok {
			t.dropDevice(c.deviceKey, d)
		}
		return nil
	})
}

func (t *txn) dropDevice(key string, d device) {
	devices.Delete(t.tx, key)
	t.note("config.device_removed", d.ID, d.Name+", of "+d.Requester)
}

func (t *txn) dropRunners(key string, token device) {
	runnerKeys.Delete(t.tx, key)
	t.note("config.runner_token_removed", token.ID, token.Requester)
	for key, d := range devices.All(t.State) {
		if d.Token == token.ID {
			t.dropDevice(key, d)
		}
	}
}

// AddRunner makes a token with which CI runners enrol, until it expires.
func (g *Gateway) AddRunner(_ context.Context, c Caller, in wire.NewRunner) (wire.RunnerToken, error) {
	named, err := approver.New(in.Name, "", false)
	if err != nil {
		return wire.RunnerToken{}, invalid(err)
	}
	return changeTo(g, c, func(t *txn) (wire.RunnerToken, error) {
		if life := in.ExpiresAt.Sub(t.now); life <= 0 || life > maxRunnerLife {
			return wire.RunnerToken{}, wire.Errorf(wire.Invalid, "a runner token needs an expiry within 90 days")
		}
		out := wire.RunnerToken{ID: newID("tok"), Token: "yett-runner-" + strings.ToLower(rand.Text()), ExpiresAt: in.ExpiresAt}
		token := wire.Device{ID: out.ID, Name: "runner token", Requester: "ci:" + named.Name, Enrolled: t.now, ExpiresAt: in.ExpiresAt}
		runnerKeys.Put(t.tx, fingerprint(out.Token), device{Device: token})
		t.note("config.runner_token_added", out.ID, token.Requester)
		return out, nil
	})
}
