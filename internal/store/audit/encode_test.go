package audit_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
)

func (l *memLog) fetch(index uint64) audit.Block {
	if i := slices.IndexFunc(l.records, func(b audit.Block) bool { return b.Index >= index }); i >= 0 {
		return l.records[i]
	}
	return audit.Block{}
}

// randomEntry repeats itself as real calls do, and now and then does not.
func randomEntry(random *rand.Rand, at time.Time) audit.Entry {
	some := func(prefix string, n int) string { return fmt.Sprint(prefix, random.IntN(n)) }
	e := audit.Entry{
		Time: at, RequestID: some("req_", 9), SessionID: some("ses_", 2), Credential: some("api", 2), Requester: "sam",
		Event: []audit.Event{audit.RequestCreated, audit.ActionStarted, audit.ActionFinished}[random.IntN(3)], Action: some("GET /", 3),
	}
	if e.Event != audit.RequestCreated {
		e.StatusCode, e.Detail = 200*random.IntN(2), []string{"", "slow"}[random.IntN(2)]
		return e
	}
	e.Exact = &action.Action{Channel: "http", Operation: "GET", Target: some("/", 3)}
	if random.IntN(4) > 0 {
		e.Exact.Header = http.Header{"Accept": {some("text/", 2)}}
	}
	e.Digest = []string{"", "other", e.Exact.Digest(e.SessionID, e.Credential, 0)}[random.IntN(3)]
	return e
}

func TestShortenedRecordsReadBackWhole(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 2)), newLog(newKeys(), 0)
	l.encoder = new(audit.Encoder)
	sealer, at := l.keys.NewSealer(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var want []audit.Entry
	for len(want) < audit.SegmentSize+500 {
		from := len(want)
		for range 1 + random.IntN(40) {
			at = at.Add(time.Duration(random.IntN(5e9)))
			e := randomEntry(random, at)
			e.Index = uint64(len(want) + 1)
			want = append(want, e)
		}
		l.add(sealer, want[from:]...)
	}
	l.head.Position = l.end
	var inOrder []audit.Entry
	report := get(l.keys.ReadExport(strings.NewReader(l.export()), func(e audit.Entry) { inOrder = append(inOrder, e) }))
	if !report.OK() || report.Records != uint64(len(want)) || !reflect.DeepEqual(inOrder, want) {
		t.Errorf("the export reads otherwise: %+v", report)
	}
	opener := l.keys.NewOpener(l.fetch)
	for _, i := range random.Perm(len(want))[:1000] {
		if got := opener.At(want[i].Index); !reflect.DeepEqual(got, want[i]) {
			t.Fatalf("got %+v\nwant %+v", got, want[i])
		}
	}
}

func TestAnUnsignedRecordCannotBorrowFromASignedOne(t *testing.T) {
	l := newLog(newKeys(), 0)
	l.encoder = new(audit.Encoder)
	denied := audit.Entry{Event: audit.RequestDenied, RequestID: "req_1", Approver: "sam"}
	l.add(l.keys.NewSealer(), denied)
	l.checkpoint()
	l.add(get(audit.NewLockedSealer(l.head)), denied)
	if got := l.keys.NewOpener(l.fetch).At(2); got.Event != audit.Unreadable {
		t.Errorf("got %+v", got)
	}
}

func TestEachGenerationReadsItsOwnAndEarlierRecords(t *testing.T) {
	first := vault.NewKey()
	l := newLog(audit.NewKeys(first), 1)
	l.keys = audit.NewKeys(first.Next())
	l.write(1)
	older, newer := audit.NewKeys(first).NewOpener(l.fetch), l.keys.NewOpener(l.fetch)
	got := []audit.Event{older.At(1).Event, older.At(2).Event, newer.At(1).Event, newer.At(2).Event}
	if !slices.Equal(got, []audit.Event{audit.ActionStarted, audit.Unreadable, audit.ActionStarted, audit.ActionStarted}) {
		t.Errorf("got %q", got)
	}
}
