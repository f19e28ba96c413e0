package progress

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowWorkIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []Report
		ctx := Watch(t.Context(), func(r Report) { seen = append(seen, r) })
		quick := Start(ctx, "Quick", 1)
		time.Sleep(Patience - time.Millisecond)
		if quick.End(); len(seen) > 0 {
			t.Fatalf("quick work gave %+v", seen)
		}
		slow := Start(ctx, "Slow", 10)
		_, _ = io.Copy(io.Discard, slow.Reader(strings.NewReader("four")))
		time.Sleep(Patience + time.Millisecond)
		slow.Reach(11)
		slow.End()
		if len(seen) != 2 || seen[0] != (Report{"Slow", 4, 10, Patience, false}) || !seen[1].Ended || seen[1].Done != 10 {
			t.Errorf("slow work gave %+v", seen)
		}
		Start(t.Context(), "Unwatched", 0).End()
	})
}
