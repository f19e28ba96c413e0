package client

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

func TestALargeAnswerTakesNoMemory(t *testing.T) {
	body := bytes.Repeat([]byte("zoë "), 2<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var answer Answer
	defer answer.Close()
	var call Call
	answer.Collect(&call)
	_ = call.Head(wire.Head{StatusCode: 200})
	for piece := range slices.Chunk(body, 100_000) {
		_, _ = call.Out.Write(piece)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("keeping %d bytes allocated %d", len(body), after.TotalAlloc-before.TotalAlloc)
	}
	for _, offset := range []int{0, inMemory - 13, len(body) - 10} {
		page := answer.Page(action.Result{Status: action.Completed}, int64(offset), 23).Response
		if want := body[offset:min(offset+22, len(body))]; *page.Body != string(want) {
			t.Errorf("at %d is %q, want %q", offset, *page.Body, want)
		}
	}
}
