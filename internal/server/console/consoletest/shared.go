package consoletest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/yett/internal/testenv"
)

// A Browser is one Chromium for many tests, since starting it costs more than
// most of them do. It starts when it is first needed. TestMain must Close it.
type Browser struct {
	mu       sync.Mutex
	ctx      context.Context
	cleanups []func()
}

// Open gives a test a tab. It shares nothing with those at other origins.
func (b *Browser) Open(t testing.TB, url string) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(b.running(t))
	t.Cleanup(cancel)
	return open(t, ctx, url)
}

// running starts another Chromium if the last has too little of its time left.
func (b *Browser) running(t testing.TB) context.Context {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx != nil {
		if end, _ := b.ctx.Deadline(); b.ctx.Err() == nil && time.Until(end) > 2*patience {
			return b.ctx
		}
	}
	b.ctx = testenv.Browser(outlasting{t, b})
	return b.ctx
}

// Close ends what Open started.
func (b *Browser) Close() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
}

// outlasting is a test that leaves its cleaning up to a Browser.
type outlasting struct {
	testing.TB
	browser *Browser
}

func (o outlasting) Cleanup(f func()) { o.browser.cleanups = append(o.browser.cleanups, f) }
