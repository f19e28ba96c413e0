package store_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/store/storetest"
)

// call does to the store what one session-covered HTTP call does.
func call(s *store.Store) error {
	id := rand.Text()
	e := audit.Entry{RequestID: id, SessionID: id, Service: "personal", Credential: "api", Action: "GET https://api.example.com/v1/customers/42"}
	note := func(tx *store.Tx, event audit.Event) uint64 { e.Event = event; return tx.Record(e) }
	err := s.Update(func(tx *store.Tx) error {
		tx.Outcome(id)
		counters.Put(tx, id, 1)
		note(tx, audit.RequestCreated)
		note(tx, audit.ActionStarted)
		return nil
	})
	s.UpdateSoon(func(tx *store.Tx) error {
		counters.Delete(tx, id)
		last := note(tx, audit.ActionFinished)
		tx.SetOutcome(id, store.Outcome{Session: id, Status: action.Completed, Started: true, Records: audit.Range{First: last, Last: last}})
		return nil
	}, nil)
	return err
}

func BenchmarkCall(b *testing.B) {
	f := start(b, storetest.Location(b), store.Options{})
	b.ReportAllocs()
	for b.Loop() {
		must(b, call(f.Store))
	}
}

func BenchmarkCalls32(b *testing.B) {
	f := start(b, storetest.Location(b), store.Options{})
	b.SetParallelism(max(1, 32/runtime.GOMAXPROCS(0)))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := call(f.Store); err != nil {
				b.Error(err)
			}
		}
	})
	b.StopTimer()
	must(b, f.Close())
	if file, err := os.Stat(filepath.Join(f.loc.Home, database.FileName)); err == nil {
		b.ReportMetric(float64(file.Size())/float64(b.N), "disk-B/op")
	}
}

func BenchmarkUnlock(b *testing.B) {
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			f := start(b, storetest.Location(b), store.Options{})
			f.fill(records)
			for b.Loop() {
				must(b, f.Lock(nothing))
				must(b, f.unlock())
			}
		})
	}
}

func BenchmarkVerify(b *testing.B) {
	const records = 100_000
	f := start(b, storetest.Location(b), store.Options{})
	for range records / 1000 {
		f.update(func(tx *store.Tx) error {
			for range 1000 {
				tx.Record(audit.Entry{Event: audit.ActionStarted, Action: strings.Repeat("x", 360)})
			}
			return nil
		})
	}
	var export bytes.Buffer
	must(b, f.Log().Export(b.Context(), &export))
	measure := func(name string, verify func() (audit.Report, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				report, err := verify()
				must(b, err)
				equal(b, "problem", report.Problem, "")
			}
			b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
		})
	}
	measure("database", func() (audit.Report, error) { return f.Log().Verify(b.Context(), nil) })
	measure("export", func() (audit.Report, error) { return audit.VerifyExport(bytes.NewReader(export.Bytes()), nil) })
}
