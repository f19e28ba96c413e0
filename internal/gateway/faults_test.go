package gateway_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func faultyRig(t *testing.T) (*rig, *storetest.Faults) {
	faults := new(storetest.Faults)
	r := newRig(t, func(o *server.Options) { o.Store = faults.Options() })
	r.grant()
	r.settle()
	return r, faults
}

// settle waits until no request is open, so that the next commit is the test's.
func (r *rig) settle() {
	testenv.Eventually(r.t, "the gateway to be idle", func() bool { s := r.Gateway.Stats(); return s.Running+s.Cards == 0 })
}

func TestNoRecordNoAction(t *testing.T) {
	for name, fail := range map[string]func(*storetest.Faults){
		"write lost": (*storetest.Faults).LoseNext, "disk full": (*storetest.Faults).DiskFull, "store down": (*storetest.Faults).Down,
	} {
		t.Run(name, func(t *testing.T) {
			r, faults := faultyRig(t)
			fail(faults)
			r.want(r.ask("POST /api/pay"), action.Denied, action.AuditUnavailable)
			faults.Heal()
			r.want(r.ask("GET /api/after"), action.Completed, "")
			r.wantSeen("GET /api/first", "GET /api/after")
			testenv.Eventually(t, "the refusal to be counted", func() bool { return len(r.Log(wire.LogQuery{Search: "refusals.counted"})) == 1 })
		})
	}
}

func TestTheRecordIsDurableBeforeTheTargetHears(t *testing.T) {
	r := newRig(t)
	r.grant()
	events := make(chan []audit.Entry, 1)
	r.handle(func(http.ResponseWriter, *http.Request) {
		page, _ := client.Do(t.Context(), r.Admin, wire.ReadLog, wire.LogQuery{Backwards: true, Search: "action.started"})
		events <- page.Entries
	})
	call := r.ask("POST /api/pay")
	if !slices.ContainsFunc(<-events, func(e audit.Entry) bool { return e.RequestID == call.ID }) {
		t.Error("the target was called before action.started could be read")
	}
}

func TestACommitReportedAsFailedIsReadBack(t *testing.T) {
	r, faults := faultyRig(t)
	faults.MisreportNext()
	call := r.ask("POST /api/pay")
	r.want(call, action.Completed, "")
	r.wantEvents(call.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionFinished)
}

func TestAStartThatCannotBeReadBackNeverRuns(t *testing.T) {
	r, faults := faultyRig(t)
	faults.ApplyNextThenDown()
	call := r.ask("POST /api/pay")
	r.want(call, action.Denied, action.AuditUnavailable)
	faults.Heal()
	r.wantEvents(call.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionFailed)
	r.wantSeen("GET /api/first")
}

func TestAnApprovalThatCannotBeRecordedRunsNothing(t *testing.T) {
	r, faults := faultyRig(t)
	call := r.ask("DELETE /admin/x")
	card := r.Cards(1)[0]
	faults.DiskFull()
	refused(r, wire.Unavailable, r.Admin, wire.Approve, approvalOf(card))
	call.Cancel()
	r.want(call, action.Denied, action.AuditUnavailable)
	faults.Heal()
	// The agent was told that it will not run, so a late approval changes nothing.
	refused(r, wire.NotFound, r.Admin, wire.Approve, approvalOf(card))
	r.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, audit.RequestDenied)
	r.wantSeen("GET /api/first")
}

func TestAnEndThatCannotBeRecordedIsNotReportedAndNotLost(t *testing.T) {
	r, faults := faultyRig(t)
	r.handle(func(w http.ResponseWriter, _ *http.Request) {
		faults.DiskFull()
		_, _ = io.WriteString(w, "done")
	})
	call := r.ask("DELETE /admin/x")
	r.ApproveNext()
	if r.want(call, action.OutcomeUnknown, ""); call.Output(t) != "" {
		t.Errorf("the agent had %q before the record", call.Output(t))
	}
	faults.Heal()
	r.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)
}

func TestALockHoldsEvenIfItCannotBeRecorded(t *testing.T) {
	r, faults := faultyRig(t)
	faults.Down()
	refused(r, wire.Unavailable, r.Local, wire.Lock, wire.None{})
	faults.Heal()
	r.want(r.ask("GET /api/a"), action.AwaitingUnlock, "")
	r.Unlock()
	r.ask("GET /api/a")
	r.Cards(1)
}

func TestTheNextUnlockClosesWhatAStoppedGatewayLeftOpen(t *testing.T) {
	r, faults := faultyRig(t)
	running, carded := r.ask("POST /api/hang"), r.ask("DELETE /admin/x")
	r.awaitSeen(2)
	r.Cards(1)
	faults.Down()
	r.Stop()
	faults.Heal()
	r.Restart()
	r.Unlock()
	r.wantEvents(running.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionUnknown)
	r.wantEvents(carded.ID, audit.RequestCreated, audit.ApprovalPending, audit.RequestCancelled)
}

func TestAnApprovalAfterSleepingPastTheExpiryIsRefused(t *testing.T) {
	r := newRig(t)
	call := r.ask("DELETE /admin/x")
	card := r.Cards(1)[0]
	r.Clock.Advance(3 * time.Hour)
	refused(r, wire.NotFound, r.Admin, wire.Approve, approvalOf(card))
	r.want(call, action.Expired, "")
}

func TestTheVaultLocksWhenItsTimeIsUp(t *testing.T) {
	r := newRig(t, func(o *server.Options) { o.Gateway.AutoLock = time.Hour })
	r.grant()
	r.Clock.Advance(time.Hour)
	r.want(r.ask("GET /api/a"), action.AwaitingUnlock, "")
	r.Unlock()
	if locked := r.Log(wire.LogQuery{Search: `vault.locked`}); len(locked) != 1 || locked[0].Detail != "its time was up" {
		t.Errorf("the log has %+v", locked)
	}
}

func TestAStalledTargetIsCutWhenTheAgentGivesUp(t *testing.T) {
	r := newRig(t)
	r.grant()
	call := r.ask("POST /api/hang")
	r.awaitSeen(2)
	call.Cancel()
	r.want(call, action.OutcomeUnknown, action.ByAgent)
	r.wantEvents(call.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionUnknown)
}

func TestACompressionBombFillsNoMemory(t *testing.T) {
	r := newRig(t)
	r.grant()
	r.handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		bomb, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		for zeros, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = bomb.Write(zeros)
		}
	})
	call, answer := gatewaytest.HTTP("GET", r.target.URL+"/api/bomb", ""), new(client.Answer)
	answer.Collect(&call)
	result := r.want(gatewaytest.Ask(t, r.agent, call), action.OutcomeUnknown, "")
	runtime.GC()
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > 128<<20 || answer.Page(result, 0, 10).Response.Truncated == "" {
		t.Errorf("the heap holds %d MiB, and the answer %d bytes", memory.HeapAlloc>>20, answer.Size())
	}
}

func TestAFloodOfRefusalsIsCountedNotRecorded(t *testing.T) {
	r := newRig(t)
	const flood = 1000
	for range flood {
		if result := r.agent.Do(t.Context(), gatewaytest.HTTP("GET", r.target.URL+"/unbound", "")); result.Reason != action.NoCredential {
			t.Fatalf("got %+v", result)
		}
	}
	r.Restart()
	r.Unlock()
	recorded, counted := len(r.Log(wire.LogQuery{Search: "request.denied"})), 0
	for _, e := range r.Log(wire.LogQuery{Search: "refusals.counted"}) {
		counted += e.Count
	}
	if recorded > 350 || recorded+counted != flood {
		t.Errorf("%d refusals were recorded and %d counted, of %d", recorded, counted, flood)
	}
}

func TestTamperedRowsFailClosed(t *testing.T) {
	keep := "CREATE TABLE kept AS SELECT * FROM yett_rows"
	replay := func(table string) []string {
		return []string{"DELETE FROM yett_rows WHERE tbl = '" + table + "'", "INSERT INTO yett_rows SELECT * FROM kept WHERE tbl = '" + table + "'"}
	}
	for name, statements := range map[string][]string{
		"a secret moved to another target": {"UPDATE yett_rows SET sealed = (SELECT sealed FROM kept WHERE tbl = 'credential' AND name = 'admin') WHERE tbl = 'credential' AND name = 'api'"},
		"a hint edited":                    {"UPDATE yett_rows SET hint = (SELECT hint FROM kept WHERE tbl = 'credential' AND name = 'api') WHERE tbl = 'credential' AND name = 'admin'"},
		"a credential deleted":             {"DELETE FROM yett_rows WHERE tbl = 'credential' AND name = 'admin'"},
		"a looser credential replayed":     replay("credential"),
		"a revoked grant replayed":         replay("session"),
		"a removed approver replayed":      replay("approver"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.AddApprover("sre-one")
			r.grant()
			storetest.Exec(t, r.Options.Location, keep)
			api := must(r, r.Local, wire.ListCredentials, wire.None{})[1].Credential
			api.PerCall, api.Writes = true, ""
			must(r, r.Admin, wire.EditCredential, api)
			must(r, r.Admin, wire.RemoveApprover, wire.Named{Name: "sre-one"})
			must(r, r.Local, wire.Revoke, wire.Named{Name: must(r, r.Local, wire.Sessions, wire.None{})[0].SessionID})
			r.Stop()
			for _, sql := range statements {
				storetest.Exec(t, r.Options.Location, sql)
			}

			r.Restart()
			slot := wire.UnlockProof{Passphrase: gatewaytest.Passphrase}
			refused(r, wire.Damaged, r.Local, wire.Unlock, slot)
			r.want(r.ask("GET /api/a"), action.AwaitingUnlock, "")
			adoption := wire.LogAdoption{Slot: slot, Passphrase: gatewaytest.Passphrase}
			refused(r, wire.Damaged, r.Local, wire.AdoptLog, adoption)
			adoption.Configuration = true
			must(r, r.Local, wire.AdoptLog, adoption)
			r.Unlock()
			for _, c := range must(r, r.Local, wire.ListCredentials, wire.None{}) {
				if !c.PerCall {
					t.Errorf("%s was adopted with a session rule", c.Name)
				}
			}
			r.wantSeen("GET /api/first")
		})
	}
}

func TestARunningGatewayRefusesARolledBackStore(t *testing.T) {
	r := newRig(t)
	r.grant()
	r.settle()
	var keep, rollBack []string
	for _, table := range []string{"yett_rows", "yett_records", "yett_log_head"} {
		keep = append(keep, "CREATE TABLE old_"+table+" AS SELECT * FROM "+table)
		rollBack = append(rollBack, "DELETE FROM "+table, "INSERT INTO "+table+" SELECT * FROM old_"+table)
	}
	storetest.Atomically(t, r.Options.Location, keep...)
	must(r, r.Local, wire.Revoke, wire.Named{Name: must(r, r.Local, wire.Sessions, wire.None{})[0].SessionID})
	storetest.Atomically(t, r.Options.Location, rollBack...)
	testenv.Eventually(t, "the vault to lock", func() bool { return must(r, r.Local, wire.Status, wire.None{}).Vault == wire.VaultLocked })
	refused(r, wire.Damaged, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: gatewaytest.Passphrase})
	if result := r.ask("GET /api/a").Result(t); result.ActionStarted {
		t.Errorf("got %+v", result)
	}
	r.wantSeen("GET /api/first")
}

func TestADamagedLogBlocksUnlockUntilAnAdminAdoptsIt(t *testing.T) {
	r := newRig(t)
	r.AddApprover("sre-one")
	r.grant()
	r.Stop()
	storetest.Exec(t, r.Options.Location, "UPDATE yett_records SET sealed = $1 WHERE idx = 4", []byte("spoiled"))
	r.Restart()
	slot := wire.UnlockProof{Passphrase: gatewaytest.Passphrase}
	refused(r, wire.Damaged, r.Local, wire.Unlock, slot)
	refused(r, wire.WrongProof, r.Local, wire.AdoptLog, wire.LogAdoption{Slot: slot, Approver: "sre-one", Passphrase: gatewaytest.Passphrase})
	must(r, r.Local, wire.AdoptLog, wire.LogAdoption{Slot: slot, Passphrase: gatewaytest.Passphrase})
	r.Unlock()
	entries := r.Log(wire.LogQuery{})
	if entries[3].Event != "audit.unreadable" || entries[4].Event == "audit.unreadable" ||
		!slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Event == "audit.adopted" && e.Approver == gatewaytest.Admin }) {
		t.Errorf("the log reads %+v", entries)
	}
}

func TestAdoptingDamagedRowsKeepsTheWayInAndWhoIsBarred(t *testing.T) {
	r := newRig(t)
	r.grant()
	r.revoke()
	r.Stop()
	storetest.Exec(t, r.Options.Location, "UPDATE yett_rows SET sealed = $1 WHERE tbl = 'slots'", []byte("spoiled"))
	r.Restart()
	must(r, r.Local, wire.AdoptLog, wire.LogAdoption{Slot: wire.UnlockProof{Passphrase: gatewaytest.Passphrase}, Passphrase: gatewaytest.Passphrase, Configuration: true})
	r.Unlock()
	r.want(r.ask("GET /api/x"), action.Denied, action.SessionRevoked)
}

func TestArchivedRecordsLeaveAChainThatVerifies(t *testing.T) {
	r := newRig(t)
	r.grant()
	r.settle()
	r.Clock.Advance(48 * time.Hour)
	r.Admin = r.SignIn(gatewaytest.Admin)
	refused(r, wire.Invalid, r.Admin, wire.Archive, wire.Archiving{Before: r.Clock.Now()})
	archived := must(r, r.Admin, wire.Archive, wire.Archiving{Before: r.Clock.Now().Add(-25 * time.Hour)})
	file, err := os.Open(archived.File)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if report, err := audit.VerifyExport(file, nil); err != nil || !report.OK() {
		t.Errorf("the archive: %+v, %v", report, err)
	}
	r.Restart()
	r.Unlock()
	if report := must(r, r.Admin, wire.Verify, wire.None{}); !report.OK() || r.Log(wire.LogQuery{})[0].Index != archived.Records.Last+1 {
		t.Errorf("the rest: %+v", report)
	}
}

func TestACallUnderAGrantStoresNoRow(t *testing.T) {
	r, _ := faultyRig(t)
	running := r.ask("GET /api/hang")
	r.awaitSeen(2)
	// Were there a row, the store would now be damaged.
	storetest.Exec(t, r.Options.Location, "DELETE FROM yett_rows WHERE tbl = 'request'")
	if report := must(r, r.Admin, wire.Verify, wire.None{}); !report.OK() {
		t.Fatal(report.Problem)
	}
	if s := must(r, r.Local, wire.Sessions, wire.None{})[0]; len(s.Running) != 1 {
		t.Errorf("the session is shown as %+v", s)
	}
	running.Cancel()
	r.wantEvents(running.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionUnknown)
}
