package store_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"testing"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
)

func (f *fixture) archive(through uint64) (*bytes.Buffer, error) {
	out := new(bytes.Buffer)
	return out, f.Archive(f.t.Context(), through, out, func() error { return nil }, func(tx *store.Tx, r audit.Range) error {
		tx.Record(audit.Entry{Event: "audit.archived", Stretch: r})
		return nil
	})
}

func (f *fixture) restore(loc store.Location, backup []byte) error {
	return store.Restore(f.t.Context(), loc, bytes.NewReader(backup), func(slots []vault.Slot) (*vault.Key, error) {
		return slots[0].Unwrap(f.t.Context(), vault.Proof{Passphrase: f.recovery})
	}, func(tx *store.Tx, last uint64) error {
		equal(f.t, "the backup's last record", last, f.View().Size())
		return record("vault.restored")(tx)
	})
}

func (f *fixture) backup() []byte {
	var out bytes.Buffer
	must(f.t, f.Log().Backup(f.t.Context(), &out))
	return out.Bytes()
}

func TestBackupMovesBetweenDatabases(t *testing.T) {
	t.Parallel()
	f := history(t, storetest.SQLite(t), store.Options{})
	f.fill(5000)
	f.update(begin("r"), finish("r"))
	_, err := f.archive(4)
	must(t, err)
	cp, err := f.Log().Checkpoint(t.Context())
	must(t, err)
	for _, to := range []store.Location{storetest.Postgres(t), storetest.SQLite(t)} {
		must(t, f.Lock(nothing))
		f.update(record(audit.RequestDenied))
		backup := f.backup()
		must(t, f.restore(to, backup))
		wantErr(t, f.restore(to, backup), store.ErrExists)
		f.loc = to
		f.reopen()
		equal(t, "last event", f.last().Event, "vault.restored")
		must(t, f.unlock())
		got, _ := secrets.Get(f.View(), "api")
		equal(t, "secret", got.Value, "the-second-secret")
		_, ended := f.outcome("r")
		equal(t, "outcome", ended, true)
		equal(t, "problem", f.verify(&cp).Problem, "")
	}
}

func TestBadBackupRestoresNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := history(t, storetest.SQLite(t), store.Options{})
		good := f.backup()
		edited := func(pattern, with string) []byte {
			in, err := gzip.NewReader(bytes.NewReader(good))
			must(t, err)
			text, err := io.ReadAll(in)
			must(t, err)
			var out bytes.Buffer
			zip := gzip.NewWriter(&out)
			_, err = zip.Write(regexp.MustCompile(pattern).ReplaceAll(text, []byte(with)))
			must(t, err)
			must(t, zip.Close())
			return out.Bytes()
		}
		for name, bad := range map[string][]byte{
			"empty":          nil,
			"cut short":      good[:len(good)-3],
			"cut in half":    good[:len(good)/2],
			"newer":          edited(`"yett-backup","version":2`, `"yett-backup","version":3`),
			"record missing": edited(`.*"index":5,.*\n`, ""),
			"row missing":    edited(`.*"name":"api".*\n`, ""),
		} {
			equal(t, name+" fails", f.restore(loc, bad) != nil, true)
			_, err := store.OpenLog(t.Context(), loc)
			wantErr(t, err, store.ErrNoVault)
		}
		must(t, f.restore(loc, good))
	})
}

func TestArchive(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := history(t, loc, store.Options{})
		wantErr(t, f.Archive(t.Context(), 5, io.Discard, func() error { return errRefused }, nil), errRefused)
		equal(t, "records after a failed flush", f.sound().Records, 14)
		for _, want := range []audit.Range{{First: 1, Last: 5}, {First: 6, Last: 9}} {
			out, err := f.archive(want.Last)
			must(t, err)
			report, err := audit.VerifyExport(out, nil)
			must(t, err)
			equal(t, "archive", report.Problem, "")
			equal(t, "archived records", report.Signed, want.Last-want.First+1)
			equal(t, "stretch", f.last().Stretch, want)
			equal(t, "first record left", f.read(store.Query{})[0].Index, want.Last+1)
		}
		for _, through := range []uint64{0, 9, 99} {
			_, err := f.archive(through)
			equal(t, "out of range fails", err != nil, true)
		}
		f.reopen()
		must(t, f.unlock())
		equal(t, "records", f.sound().Records, 8)
		f.sql(`DELETE FROM yett_records WHERE idx = 10`)
		equal(t, "first bad record", f.verify(nil).FirstBad, 10)
	})
}

func TestArchiveOfAdoptedRecords(t *testing.T) {
	t.Parallel()
	f := history(t, storetest.SQLite(t), store.Options{})
	must(t, f.Lock(nothing))
	f.sql(edits["record deleted"].sql...)
	_, err := f.adopt()
	must(t, err)
	must(t, f.unlock())
	_, err = f.archive(7)
	equal(t, "splitting an adoption fails", err != nil, true)
	out, err := f.archive(8)
	must(t, err)
	report, err := audit.VerifyExport(out, nil)
	must(t, err)
	equal(t, "archive", report.OK() && len(report.Adopted) == 1, true)
	equal(t, "still reported", f.sound().Adopted[0], audit.Range{First: 7, Last: 8})
}
