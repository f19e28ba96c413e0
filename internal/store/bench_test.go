package store_test

import (
	"bytes"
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
	id := action.NewRequestID()
	err := s.Update(func(tx *store.Tx) error {
		tx.Outcome(id)
		return begin(id)(tx)
	})
	s.UpdateSoon(finish(id), nil)
	return err
}

// BenchmarkFind reads one request, and one session's 121 calls, from logs of two sizes.
func BenchmarkFind(b *testing.B) {
	for _, records := range []int{100_000, 1_000_000} {
		f := start(b, storetest.Location(b), store.Options{})
		var middle string
		for calls, made := records/3, 0; made < calls; {
			f.update(func(tx *store.Tx) error {
				for range 16 {
					id, session := fmt.Sprintf("req_%08x%012d", 1_800_000_000+made/100, made), "ses_busy"
					if made++; made%(calls/121) == 0 {
						session = "ses_sparse"
					} else if made < calls/2 {
						middle = id
					}
					_, _ = beginIn(session, id)(tx), finishIn(session, id)(tx)
				}
				return nil
			})
		}
		for name, filter := range map[string]audit.Filter{"request": {Request: middle}, "session": {Session: "ses_sparse"}} {
			b.Run(fmt.Sprint(name, "/", records), func(b *testing.B) {
				for b.Loop() {
					equal(b, "found", len(f.read(store.Query{Filter: filter})) >= 3, true)
				}
			})
		}
	}
}

func BenchmarkCall(b *testing.B) {
	f := start(b, storetest.Location(b), store.Options{})
	b.ReportAllocs()
	for b.Loop() {
		must(b, call(f.Store))
	}
	f.reportDisk(b)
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
	f.reportDisk(b)
}

func (f *fixture) reportDisk(b *testing.B) {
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
