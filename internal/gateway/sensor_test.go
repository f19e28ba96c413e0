//go:build linux

package gateway_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"filippo.io/age"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// sensorRig adds /finger, whose session card waits for a sensor, and
// /finger-each, whose call cards stop.
func sensorRig(t *testing.T, s sensor.Sensor) *rig {
	r := newRig(t, func(o *server.Options) { o.Gateway.Sensor = s })
	r.AddCredential(credential.Credential{Name: "finger", URLs: []string{r.target.URL + "/finger"}, Confirm: action.Biometric}, secret)
	r.AddCredential(credential.Credential{Name: "finger-each", URLs: []string{r.target.URL + "/finger-each"}, Confirm: action.Biometric, PerCall: true}, secret)
	return r
}

func fprintdRig(t *testing.T) (*rig, *testenv.Fprintd) {
	reader := testenv.StartFprintd(t)
	reader.Enrol()
	name, value, _ := strings.Cut(reader.Env()[0], "=")
	t.Setenv(name, value)
	return sensorRig(t, sensor.System()), reader
}

// scan asks for a scan on c's card, and does what the person or the hardware does.
func (r *rig) scan(c *gatewaytest.Call, meanwhile func()) wire.Scanned {
	r.t.Helper()
	approval, scanned := approvalOf(r.CardOf(c)), make(chan wire.Scanned)
	go func() {
		out, err := client.Do(r.t.Context(), r.Admin, wire.Scan, approval)
		if err != nil {
			r.t.Error(err)
		}
		scanned <- out
	}()
	meanwhile()
	return <-scanned
}

func (r *rig) awaitProgress(c *gatewaytest.Call, status action.Status, reason action.Reason) (heard action.Result) {
	r.t.Helper()
	testenv.Eventually(r.t, string(status), func() bool {
		heard = c.Progress()
		return heard.Status == status && heard.Reason == reason
	})
	return heard
}

func TestFingerprintMissThenMatch(t *testing.T) {
	r, reader := fprintdRig(t)
	call := r.ask("DELETE /finger-each/x")
	before := r.awaitProgress(call, action.AwaitingHuman, "")
	refused(r, wire.Forbidden, r.Admin, wire.Approve, approvalOf(r.CardOf(call)))
	if reader.Scanning() {
		t.Error("the sensor was started before anyone asked")
	}
	r.scan(call, func() { reader.Touch(testenv.WrongFinger) })
	if after := r.awaitProgress(call, action.AwaitingHuman, action.BiometricRetry); !after.ExpiresAt.Equal(before.ExpiresAt) {
		t.Errorf("a miss moved the expiry from %s to %s", before.ExpiresAt, after.ExpiresAt)
	}
	r.wantSeen()
	r.scan(call, func() { reader.Touch(testenv.RightFinger) })
	r.want(call, action.Completed, "")
	r.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, audit.BiometricFailed, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)
}

func TestUnpluggedReader(t *testing.T) {
	r, reader := fprintdRig(t)
	waits, stops, click := r.ask("GET /finger/x"), r.ask("DELETE /finger-each/x"), r.ask("DELETE /admin/x")
	r.Cards(3)
	r.awaitProgress(click, action.AwaitingHuman, "")
	r.scan(waits, func() { reader.AwaitScan(); reader.Unplug() })
	if result := r.want(stops, action.PathUnavailable, ""); result.Next != action.Resubmit {
		t.Errorf("the stop class got %+v", result)
	}
	r.wantEvents(stops.ID, audit.RequestCreated, audit.ApprovalPending, audit.BiometricUnavailable, audit.RequestCancelled)
	if result := r.awaitProgress(waits, action.PathUnavailable, ""); result.Next != action.Wait || click.Progress().Status != action.AwaitingHuman {
		t.Errorf("the wait class got %+v, and the click card %+v", result, click.Progress())
	}

	reader.Replug()
	r.awaitProgress(waits, action.AwaitingHuman, "")
	r.wantSeen()
	r.scan(waits, func() { reader.Touch(testenv.RightFinger) })
	r.want(waits, action.Completed, "")
}

func (r *rig) missFiveTimes(c *gatewaytest.Call, reader *testenv.Fprintd) {
	for range 5 {
		r.scan(c, func() { reader.Touch(testenv.WrongFinger) })
	}
}

func TestLockout(t *testing.T) {
	r, reader := fprintdRig(t)
	waits, click := r.ask("GET /finger/x"), r.ask("DELETE /admin/x")
	r.missFiveTimes(waits, reader)
	r.want(waits, action.PathUnavailable, "")
	if out := r.scan(click, func() {}); out.Approved || !strings.Contains(out.Message, "restore") || !strings.Contains(strings.Join(r.CardOf(click).Notices, " "), "click") {
		t.Errorf("a scan in a lockout gave %+v", out)
	}
	r.want(r.ask("GET /finger/x"), action.PathUnavailable, "")

	refused(r, wire.WrongProof, r.Admin, wire.RestoreSensor, wire.FreshProof{})
	must(r, r.Admin, wire.RestoreSensor, wire.FreshProof{Passphrase: gatewaytest.Passphrase})
	r.wantSeen()
	r.scan(click, func() { reader.Touch(testenv.RightFinger) })
	r.want(click, action.Completed, "")
}

func TestLockoutWhenEverySlotIsBiometric(t *testing.T) {
	r, reader := fprintdRig(t)
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	must(r, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Age, Recipient: identity.Recipient().String(), Biometric: true})
	must(r, r.Admin, wire.RemoveSlot, wire.Named{Name: "passphrase"})
	waits := r.ask("GET /finger/x")
	r.missFiveTimes(waits, reader)
	r.want(waits, action.Denied, action.VaultAuthUnavailable)
	r.want(r.ask("GET /api/x"), action.Denied, action.VaultAuthUnavailable)
	if status := must(r, r.Local, wire.Status, wire.None{}); status.Vault != wire.VaultLocked || status.Ways.Advice == "" {
		t.Errorf("the status is %+v", status)
	}
	must(r, r.Local, wire.Unlock, wire.UnlockProof{Identity: identity.String()})
	r.Admin = r.SignIn(gatewaytest.Admin)
	r.Cards(0)
	r.wantSeen()
}

// A laptop stands in for the Mac that is not here.
type laptop struct{ probe, scan atomic.Value }

func (l *laptop) OwnLockout() bool { return true }

func (l *laptop) Probe(ctx context.Context) sensor.Reading {
	if ctx.Err() != nil {
		return sensor.Reading{State: sensor.Absent}
	}
	return l.probe.Load().(sensor.Reading)
}

func (l *laptop) Scan(ctx context.Context, _ string) sensor.Reading {
	if reading, ok := l.scan.Load().(sensor.Reading); ok {
		return reading
	}
	<-ctx.Done()
	return sensor.Reading{State: sensor.CancelledByApp}
}

func openLaptop() *laptop {
	l := new(laptop)
	l.probe.Store(sensor.Reading{State: sensor.Ready})
	return l
}

func TestCancellationsAreKeptApart(t *testing.T) {
	for state, want := range map[sensor.State]struct {
		detail string
		reason action.Reason
	}{
		sensor.CancelledByPerson: {"by the person", action.ByApprover},
		sensor.CancelledBySystem: {"by the system", action.BySystem},
		sensor.CancelledByApp:    {"by the app", ""},
	} {
		l := openLaptop()
		l.scan.Store(sensor.Reading{State: state, Code: "LAErrorSomething"})
		r := sensorRig(t, l)
		call := r.ask("DELETE /finger-each/x")
		if out := r.scan(call, func() {}); out.Message != "Cancelled." {
			t.Errorf("%s: the person sees %q", state, out.Message)
		}
		if e := r.Log(wire.LogQuery{Search: string(audit.BiometricCancelled)}); len(e) != 1 || e[0].Detail != want.detail || e[0].Name != "LAErrorSomething" {
			t.Errorf("%s: the log has %+v", state, e)
		}
		if want.reason == "" {
			r.Cards(1)
		} else {
			r.want(call, action.Cancelled, want.reason)
		}
	}
}

func TestAnAbandonedProbeDoesNotLoseTheSensor(t *testing.T) {
	r := sensorRig(t, openLaptop())
	r.awaitProgress(r.ask("DELETE /finger-each/x"), action.AwaitingHuman, "")
	gone, leave := context.WithCancel(t.Context())
	leave()
	if health, err := r.Parts.Admin.Doctor(gone, state.Caller{}, wire.None{}); err != nil || !health.Sensor.Ready {
		t.Errorf("the sensor is %+v: %v", health.Sensor, err)
	}
}

func TestAClosedLidInvitesNoTouchAndKeepsFrameworkNamesOffTheCard(t *testing.T) {
	l := openLaptop()
	l.probe.Store(sensor.Reading{State: sensor.LidClosed, Code: "LAErrorSystemCancel"})
	r := sensorRig(t, l)
	call := r.ask("GET /finger/x")
	r.awaitProgress(call, action.PathUnavailable, "")
	shown := r.scan(call, func() {}).Message + strings.Join(r.CardOf(call).Notices, " ")
	if !strings.Contains(shown, "lid") || strings.Contains(shown, "LAError") || len(r.Log(wire.LogQuery{Search: "LAErrorSystemCancel"})) != 1 {
		t.Errorf("the person sees %q", shown)
	}
	must(r, r.Local, wire.Deny, wire.Named{Name: call.ID})
	r.want(call, action.Denied, action.Rejected)
}
