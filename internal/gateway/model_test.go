//go:build linux

package gateway_test

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// TestModel plays random histories against the real gateway and against a plain
// model of what it promises, and compares them after every step. For a longer
// run with other seeds, add -rapid.checks=500 -rapid.seed=0.
func TestModel(t *testing.T) {
	set := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { set[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "12", "rapid.steps": "80", "rapid.nofailfile": "true", "rapid.shrinktime": "10s"} {
		if !set[name] {
			_ = flag.Set(name, value)
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		m := newModel(&scope{TB: t, rapid: rt})
		rt.Repeat(map[string]func(*rapid.T){
			"ask": m.ask, "ask more": m.ask, "ask yet more": m.ask, "retry": m.retry, "approve": m.approve, "approve more": m.approve,
			"deny": m.deny, "cancel": m.cancel, "expire": m.expire, "lock": m.lock, "unlock": m.unlock, "revoke": m.revoke,
			"process exit": m.exit, "sensor failure": m.toggleSensor, "shift change": m.changeShift, "": m.check,
		})
	})
}

// A scope makes one history's set-up end with that history.
type scope struct {
	testing.TB
	rapid *rapid.T
}

func (s *scope) Cleanup(fn func())                 { s.rapid.Cleanup(fn) }
func (s *scope) Fatal(args ...any)                 { s.rapid.Fatal(args...) }
func (s *scope) Fatalf(format string, args ...any) { s.rapid.Fatalf(format, args...) }

type modelProcess struct {
	cmd             *exec.Cmd
	session         *gateway.Session
	granted, barred bool
}

// The kinds of request are methods: a session read, a bounded change, a
// high-impact wipe, a prohibited mint, and a high-impact one that needs a finger.
const (
	read, change, wipe, mint, finger = "GET", "PATCH", "DELETE", "POST", "PUT"
)

type modelRequest struct {
	ask     wire.Ask
	process *modelProcess
	cancel  context.CancelFunc
	result  chan action.Result
	// want is the final status, and empty while the card should be open.
	want action.Status
	told bool
}

func (r *modelRequest) kind() string { return r.ask.Action.Operation }

type model struct {
	*team
	laptop    *laptop
	processes [3]*modelProcess
	requests  []*modelRequest
	owner     string
	locked    bool
	noSensor  bool
}

func newModel(t testing.TB) *model {
	m := &model{laptop: openLaptop(), owner: "sre-one"}
	m.laptop.scan.Store(sensor.Reading{State: sensor.Matched})
	m.team = newTeam(t, func(o *server.Options) { o.Gateway.Sensor = m.laptop })
	m.AddCredential(credential.Credential{Name: "finger", URLs: []string{m.target.URL + "/finger"}, PerCall: true, Confirm: action.Biometric}, secret)
	m.applyOwner()
	for i := range m.processes {
		m.processes[i] = m.spawn()
	}
	return m
}

func (m *model) applyOwner() {
	m.apply(strings.NewReplacer("calendar: %s", "person: "+m.owner, "backup_owner: backup\n", "", "escalation: escalation\n", "").Replace(billing))
}

func (m *model) spawn() *modelProcess {
	p := &modelProcess{cmd: exec.Command("sleep", "600")}
	if err := p.cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { _ = p.cmd.Process.Kill(); _ = p.cmd.Wait() })
	id, err := process.Find(p.cmd.Process.Pid)
	if err == nil {
		p.session, err = m.Gateway.Attach(state.Caller{Local: true, Process: id}, wire.Hello{Door: wire.MCP})
	}
	if err != nil {
		m.t.Fatal(err)
	}
	return p
}

func (m *model) open(keep func(*modelRequest) bool) (open []*modelRequest) {
	for _, r := range m.requests {
		if r.want == "" && keep(r) {
			open = append(open, r)
		}
	}
	return open
}

func every(*modelRequest) bool { return true }

func (m *model) end(status action.Status, which func(*modelRequest) bool) {
	for _, r := range m.open(which) {
		r.want = status
	}
}

func (m *model) pick(t *rapid.T) *modelRequest {
	open := m.open(every)
	if len(open) == 0 {
		t.Skip("no card is open")
	}
	return open[rapid.IntRange(0, len(open)-1).Draw(t, "card")]
}

func (m *model) ask(t *rapid.T) {
	p := m.processes[rapid.IntRange(0, 2).Draw(t, "process")]
	kind := rapid.SampledFrom([]string{read, read, change, wipe, mint, finger}).Draw(t, "kind")
	if len(m.open(every)) >= 8 || len(m.requests) >= 28 {
		t.Skip("the limits on cards have a test of their own")
	}
	id := action.NewRequestID()
	path := map[string]string{mint: "/api/keys", finger: "/finger/x"}[kind]
	if path == "" {
		path = "/api/x"
	}
	r := &modelRequest{process: p, result: make(chan action.Result, 1)}
	r.ask = wire.Ask{ID: id, Inline: true, Action: action.Action{Channel: action.HTTP, Operation: kind, Target: m.target.URL + path}}
	switch {
	case m.locked:
		r.want = action.AwaitingUnlock
	case p.barred || kind == mint:
		r.want = action.Denied
	case kind == finger && m.noSensor:
		r.want = action.PathUnavailable
	case kind == read && p.granted:
		r.want = action.Completed
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(p.session.Life())
	port := quietPort{make(chan struct{}, 1)}
	go func() { r.result <- m.Gateway.Call(ctx, p.session, r.ask, []byte(id), port) }()
	if m.requests = append(m.requests, r); r.want == "" {
		select {
		case <-port.carded:
		case got := <-r.result:
			t.Fatalf("%s got no card, but %+v", kind, got)
		}
	}
}

// retry resends a finished request, which must never run again.
func (m *model) retry(t *rapid.T) {
	if len(m.requests) == 0 {
		t.Skip("nothing was asked")
	}
	r := m.requests[rapid.IntRange(0, len(m.requests)-1).Draw(t, "request")]
	if r.want == "" {
		t.Skip("it is still open")
	}
	want := r.want
	if want == action.Completed {
		want = action.OutcomeUnknown
	}
	if got := m.Gateway.Call(t.Context(), r.process.session, r.ask, []byte(r.ask.ID), quietPort{}); got.Status != want {
		t.Fatalf("resending gave %+v, want %s", got, want)
	}
}

// cardFor gives the card that r is on, or waits behind.
func (m *model) cardFor(r *modelRequest) wire.Card {
	if r.kind() == read {
		r = m.open(func(other *modelRequest) bool { return other.process == r.process && other.kind() == read })[0]
	}
	return m.CardOf(&gatewaytest.Call{ID: r.ask.ID})
}

func (m *model) approve(t *rapid.T) {
	r := m.pick(t)
	name := rapid.SampledFrom([]string{m.owner, m.owner, "sre-one", "sre-two", gatewaytest.Admin}).Draw(t, "approver")
	who, byFinger := map[string]*client.Client{"sre-one": m.one, "sre-two": m.two, gatewaytest.Admin: m.Admin}[name], rapid.Bool().Draw(t, "finger")
	card := m.cardFor(r)
	var approved bool
	if byFinger {
		scanned, _ := client.Do(t.Context(), who, wire.Scan, approvalOf(card))
		approved = scanned.Approved
	} else {
		_, err := client.Do(t.Context(), who, wire.Approve, approvalOf(card))
		approved = err == nil
	}
	want := name == m.owner && (!byFinger || !m.noSensor)
	if r.kind() == finger {
		want = name == gatewaytest.Admin && byFinger
	}
	switch {
	case approved != want:
		t.Fatalf("%s approving %s: approved is %v", name, r.kind(), approved)
	case approved && r.kind() == read:
		r.process.granted = true
		m.end(action.Completed, func(other *modelRequest) bool { return other.process == r.process && other.kind() == read })
	case approved:
		r.want = action.Completed
	}
}

func (m *model) bar(p *modelProcess) {
	p.barred, p.granted = true, false
	m.end(action.Denied, func(r *modelRequest) bool { return r.process == p })
}

func (m *model) deny(t *rapid.T) {
	r := m.pick(t)
	must(m.rig, m.Local, wire.Deny, wire.Named{Name: r.ask.ID})
	if r.want = action.Denied; r.kind() == read {
		m.bar(r.process)
	}
}

func (m *model) revoke(t *rapid.T) {
	r := m.pick(t)
	must(m.rig, m.Local, wire.Revoke, wire.Named{Name: m.cardFor(r).SessionID})
	m.bar(r.process)
}

func (m *model) cancel(t *rapid.T) {
	r := m.pick(t)
	r.cancel()
	r.want = action.Cancelled
}

func (m *model) expire(t *rapid.T) {
	m.pick(t)
	m.Clock.Advance(10 * time.Minute)
	m.end(action.Expired, every)
}

func (m *model) lock(t *rapid.T) {
	if m.locked || rapid.Bool().Draw(t, "spare") {
		t.Skip("not now")
	}
	must(m.rig, m.Local, wire.Lock, wire.None{})
	m.locked = true
	m.end(action.Cancelled, every)
	for _, p := range m.processes {
		p.granted = false
	}
}

func (m *model) unlock(t *rapid.T) {
	if !m.locked {
		t.Skip("it is open")
	}
	m.Unlock()
	m.locked, m.one, m.two = false, m.SignIn("sre-one"), m.SignIn("sre-two")
}

func (m *model) exit(t *rapid.T) {
	i := rapid.IntRange(0, 2).Draw(t, "process")
	p := m.processes[i]
	_ = p.cmd.Process.Kill()
	m.end(action.Cancelled, func(r *modelRequest) bool { return r.process == p })
	if !m.locked {
		testenv.Eventually(m.t, "the session to end", func() bool {
			return !slices.ContainsFunc(must(m.rig, m.Local, wire.Sessions, wire.None{}), func(s wire.Session) bool { return s.Process.PID == p.cmd.Process.Pid })
		})
	}
	m.processes[i] = m.spawn()
}

func (m *model) toggleSensor(*rapid.T) {
	state := sensor.Ready
	if m.noSensor = !m.noSensor; m.noSensor {
		state = sensor.Disconnected
		m.end(action.PathUnavailable, func(r *modelRequest) bool { return r.kind() == finger })
	}
	m.laptop.probe.Store(sensor.Reading{State: state})
}

func (m *model) changeShift(t *rapid.T) {
	if m.locked {
		t.Skip("a locked vault takes no file")
	}
	m.owner = map[string]string{"sre-one": "sre-two", "sre-two": "sre-one"}[m.owner]
	m.applyOwner()
	m.end(action.Cancelled, func(r *modelRequest) bool { return r.kind() == wipe })
	for _, p := range m.processes {
		p.granted = false
	}
}

// check holds the gateway to the model: what agents were told, what the target
// saw, and what the log says.
func (m *model) check(t *rapid.T) {
	ran := map[string]int{}
	for _, r := range m.requests {
		if r.want != "" && !r.told {
			testenv.Eventually(m.t, r.kind()+" to be "+string(r.want), func() bool { return len(r.result) > 0 })
			if got := <-r.result; got.Status != r.want {
				t.Fatalf("%s gave %+v, want %s", r.kind(), got, r.want)
			}
			r.told = true
		} else if len(r.result) > 0 {
			t.Fatalf("%s ended with %+v while its card should be open", r.kind(), <-r.result)
		}
	}
	for _, hit := range m.seen() {
		ran[hit[strings.LastIndex(hit, " ")+1:]]++
	}
	for _, r := range m.requests {
		if want := map[bool]int{true: 1}[r.want == action.Completed]; ran[r.ask.ID] != want {
			t.Fatalf("%s is %q, and ran %d times", r.kind(), r.want, ran[r.ask.ID])
		}
	}
	if !m.locked {
		m.checkLog(t)
	}
}

func (m *model) checkLog(t *rapid.T) {
	testenv.Eventually(m.t, "the trailing records", func() bool { return m.Gateway.Stats().Running == 0 })
	count := map[string]int{}
	for _, e := range m.Log(wire.LogQuery{}) {
		if e.Event.Terminal() {
			count[e.RequestID+" ended"]++
		} else if e.Event == audit.ActionStarted {
			count[e.RequestID+" started"]++
		}
	}
	for _, r := range m.requests {
		want := fmt.Sprint(map[bool]int{true: 1}[r.want == action.Completed], map[bool]int{true: 1}[r.want != ""])
		if got := fmt.Sprint(count[r.ask.ID+" started"], count[r.ask.ID+" ended"]); got != want {
			t.Fatalf("%s is %q, and the log has (starts, ends) %s", r.kind(), r.want, got)
		}
	}
	if report := must(m.rig, m.Admin, wire.Verify, wire.None{}); !report.OK() {
		t.Fatalf("the log does not verify: %+v", report)
	}
}
