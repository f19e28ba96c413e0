package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
)

func get[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A memLog is a log in memory.
type memLog struct {
	keys    *audit.Keys
	head    audit.Head
	end     audit.Position
	records []audit.Block
	encoder *audit.Encoder
	wide    int
}

func newLog(keys *audit.Keys, n int) *memLog {
	l := &memLog{keys: keys, head: audit.Head{Config: audit.Hash{1}}}
	l.write(n)
	return l
}

func newKeys() *audit.Keys { return audit.NewKeys(vault.NewKey()) }

// add writes one commit.
func (l *memLog) add(s *audit.Sealer, entries ...audit.Entry) {
	var records []audit.Encoded
	for i, e := range entries {
		e.Index = l.end.Size + 1 + uint64(i)
		records = append(records, get(l.encoder.Encode(e)))
	}
	l.records = append(l.records, s.Seal(l.end, records)...)
	l.end = l.records[len(l.records)-1].Position()
}

// write adds n commits with the vault open, of one record unless l is wide.
func (l *memLog) write(n int) {
	sealer := l.keys.NewSealer()
	for i := range n {
		l.add(sealer, slices.Repeat([]audit.Entry{{Event: audit.ActionStarted}}, 1+i%(1+l.wide))...)
	}
	l.head.Position = l.end
}

func (l *memLog) checkpoint() *audit.Checkpoint {
	return &audit.Checkpoint{Key: l.keys.Verifier(), Head: l.keys.SignHead(&l.head)}
}

func (l *memLog) scan(add func(audit.Block)) error {
	for _, r := range l.records {
		add(r)
	}
	return nil
}

func (l *memLog) export() string {
	var out strings.Builder
	log := audit.Log{Checkpoint: *l.checkpoint(), End: l.end, Scan: func(_ uint64, add func(audit.Block)) error { return l.scan(add) }}
	get(0, audit.Export(&out, log, 0))
	return out.String()
}

func verify(export string, cp *audit.Checkpoint) audit.Report {
	return get(audit.VerifyExport(strings.NewReader(export), cp))
}

func TestOnlyRefusalsCountWithoutTheKey(t *testing.T) {
	l := newLog(newKeys(), 1)
	l.checkpoint()
	locked := get(audit.NewLockedSealer(l.head))
	for _, event := range []audit.Event{audit.RequestDenied, "unlock.failed", audit.ApprovalGranted, audit.ApprovalGranted} {
		l.add(locked, audit.Entry{Event: event})
	}
	l.records[4].Sealed[0] = l.records[0].Sealed[0] // claim that the vault was open
	l.records = append(l.records, audit.Block{Index: 6, Sealed: l.records[0].Sealed}, audit.Block{Index: 7})
	var got []string
	opener := l.keys.NewOpener(nil)
	for _, r := range l.records {
		opener.Open(r, func(e audit.Entry) { got = append(got, fmt.Sprint(e.Event, " ", e.Unsigned)) })
	}
	want := []string{
		"action.started false", "request.denied true", "unlock.failed true", "audit.untrusted true",
		"audit.unreadable false", "audit.unreadable false", "audit.unreadable false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestResealingUsesANewNonce(t *testing.T) {
	s, plain := newKeys().NewSealer(), []audit.Encoded{get(new(audit.Encoder).Encode(audit.Entry{Detail: strings.Repeat("a", 64)}))}
	first, again := s.Seal(audit.Position{}, plain)[0].Sealed, s.Seal(audit.Position{}, plain)[0].Sealed
	if bytes.Equal(first[40:80], again[40:80]) {
		t.Error("the same key stream was used twice")
	}
}

func TestEditedExports(t *testing.T) {
	l := newLog(newKeys(), 6)
	lines := strings.SplitAfter(l.export(), "\n") // record n is lines[n+1]
	forked := strings.SplitAfter(newLog(l.keys, 6).export(), "\n")
	for name, c := range map[string]struct {
		lines []string
		bad   uint64
	}{
		"deleted":   {slices.Concat(lines[:4], lines[5:]), 3},
		"swapped":   {slices.Concat(lines[:4], lines[5:6], lines[4:5], lines[6:]), 3},
		"repeated":  {slices.Concat(lines[:5], lines[4:]), 4},
		"garbled":   {slices.Concat(lines[:4], []string{"{\n"}, lines[5:]), 3},
		"replaced":  {slices.Concat(lines[:4], forked[4:5], lines[5:]), 3},
		"front cut": {slices.Concat(lines[:2], lines[3:]), 1},
		"tail cut":  {lines[:6], 5},
		"rechained": {slices.Concat(forked[:1], lines[1:2], forked[2:]), 1},
		"junk":      {slices.Concat(lines, []string{"junk"}), 0},
		"headless":  {slices.Concat(lines[:1], lines[2:]), 0},
	} {
		if r := verify(strings.Join(c.lines, ""), nil); r.OK() || r.FirstBad != c.bad || len(r.Proved) > 0 {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestCheckpoints(t *testing.T) {
	l := newLog(newKeys(), 3)
	early, earlyExport := l.checkpoint(), l.export()
	l.write(3)
	if r := verify(l.export(), early); !r.OK() || r.Records != 6 || r.Signed != 6 {
		t.Errorf("an older checkpoint: %+v", r)
	}
	for want, export := range map[string]string{
		"rolled back": earlyExport, "rewritten": newLog(l.keys, 9).export(), "another key": newLog(newKeys(), 9).export(),
	} {
		if r := verify(export, l.checkpoint()); !strings.Contains(r.Problem, want) || !verify(export, nil).OK() {
			t.Errorf("%s: %+v", want, r)
		}
	}
}

func TestAnArchiveIsNeitherARollbackNorTheWholeLog(t *testing.T) {
	l := newLog(newKeys(), 3)
	early := l.checkpoint()
	l.write(1)
	archive := *l
	archive.head.Config = audit.Hash{}
	l.write(3)
	if r := verify(archive.export(), early); !r.OK() {
		t.Errorf("with a checkpoint from within it: %+v", r)
	}
	if r := verify(archive.export(), l.checkpoint()); r.FirstBad != 0 || !strings.Contains(r.Problem, "is an archive") {
		t.Errorf("with a later checkpoint: %+v", r)
	}
	archive.records = archive.records[:3]
	if r := verify(archive.export(), l.checkpoint()); r.FirstBad != 4 {
		t.Errorf("cut short: %+v", r)
	}
}

func asSaved(text string) map[string]string {
	return map[string]string{
		"as is":       text,
		"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"blank lines": "\n" + strings.ReplaceAll(text, "\n", " \n\n"),
		"no last EOL": strings.TrimSpace(text),
		"respaced":    strings.ReplaceAll(text, `,"`, `, "`),
		"UTF-16":      get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
	}
}

func TestRollbackHiddenByALaterCheckpoint(t *testing.T) {
	keys := newKeys()
	before, after := newLog(keys, 3), newLog(keys, 5)
	posted := func(l *memLog) string {
		return `{"type":"audit.checkpoint","data":` + string(get(json.Marshal(l.checkpoint()))) + "}\n"
	}
	for file, sound := range map[string]bool{posted(after): true, posted(before) + posted(after): false} {
		cp := get(audit.ParseCheckpoint([]byte(file)))
		if r := verify(after.export(), &cp); r.OK() != sound {
			t.Errorf("sound is %v, but the report is %+v", sound, r)
		}
	}
}

func TestFilesAsSaved(t *testing.T) {
	l := newLog(newKeys(), 2)
	line := func(l *memLog) string { return string(get(json.Marshal(l.checkpoint()))) + "\n" }
	early := line(l)
	l.write(2)
	for name, text := range asSaved(line(l) + early) {
		if cp, err := audit.ParseCheckpoint([]byte(text)); err != nil || cp.Head != l.checkpoint().Head {
			t.Errorf("checkpoint, %s: %v", name, err)
		}
	}
	for name, text := range asSaved(l.export()) {
		if r := verify(text, nil); !r.OK() || r.Records != 4 {
			t.Errorf("export, %s: %+v", name, r)
		}
	}
	for _, bad := range []string{"", "{}", "hello", strings.Replace(early, `size\":2`, `size\":1`, 1), early + line(newLog(newKeys(), 1))} {
		if _, err := audit.ParseCheckpoint([]byte(bad)); err == nil {
			t.Errorf("parsed %q", bad)
		}
	}
	for _, bad := range []string{"", early, strings.Replace(l.export(), `"version":2`, `"version":3`, 1)} {
		if _, err := audit.VerifyExport(strings.NewReader(bad), nil); err == nil {
			t.Errorf("verified %q", bad)
		}
	}
}

func TestAttestation(t *testing.T) {
	k := vault.NewKey()
	l := newLog(audit.NewKeys(k), 1)
	head := l.checkpoint()
	text, _, _ := strings.Cut(head.Head, "\n\n")
	signed, key := audit.Attest(k, text+"\x00")
	if got, _, err := audit.CheckAttestation(signed, key); err != nil || got != text+"\x00" || key != head.Key {
		t.Errorf("got %q, %v", got, err)
	}
	_, asHead := audit.Checkpoint{Key: key, Head: signed}.Open()
	_, _, asAttestation := audit.CheckAttestation(head.Head, key)
	_, _, otherKey := audit.CheckAttestation(signed, newKeys().Verifier())
	if asHead == nil || asAttestation == nil || otherKey == nil {
		t.Errorf("got %v, %v, %v", asHead, asAttestation, otherKey)
	}
}

// Whatever is done to a log is found, before and after earlier damage was adopted.
func TestRandomDamageIsFoundAndAdopted(t *testing.T) {
	keys := newKeys()
	for seed := range uint64(60) {
		random, l := rand.New(rand.NewPCG(seed, 0)), newLog(keys, 0)
		l.wide = int(seed % 4)
		l.write(200)
		for round := range 5 {
			for _, i := range slices.Backward(slices.Sorted(slices.Values(random.Perm(len(l.records))[:1+random.IntN(12)]))) {
				switch random.IntN(3) {
				case 0:
					l.records = slices.Delete(l.records, i, i+1)
				case 1:
					l.records[i].Sealed[random.IntN(4+46*random.IntN(2))] ^= 1
				default:
					l.records[i].Chain[random.IntN(32)] ^= 1
				}
			}
			if verify(l.export(), nil).OK() {
				t.Fatalf("seed %d, round %d: damage went unseen", seed, round)
			}
			chain := audit.NewChain(l.head, audit.Position{})
			get(0, l.scan(chain.Add))
			chain.Finish()
			l.head = get(audit.Adopt(l.head, chain.Damaged(), l.scan))
			l.end = l.head.Position
			l.write(1)
			if r := verify(l.export(), nil); !r.OK() || len(r.Adopted) == 0 || len(r.Adopted) > 32 {
				t.Fatalf("seed %d, round %d: after adoption: %+v", seed, round, r)
			}
		}
	}
}

// No input makes the reader panic, or pass under a checkpoint with fewer records.
func FuzzVerifyExport(f *testing.F) {
	l := newLog(newKeys(), 3)
	cp := l.checkpoint()
	for _, text := range asSaved(l.export()) {
		f.Add(text)
	}
	f.Add(l.export() + `{"index":18446744073709551615,"chain":"","sealed":""}`)
	f.Fuzz(func(t *testing.T, export string) {
		if r, err := audit.VerifyExport(strings.NewReader(export), cp); err == nil && r.OK() && r.Signed != 3 {
			t.Errorf("passed with %+v", r)
		}
	})
}
