package consoletest

import (
	"context"
	"encoding/json"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A driver is the part of a Tab that differs between browsers.
type driver interface {
	// eval awaits the value of a JavaScript expression.
	eval(expression string) (json.RawMessage, error)
	point(x, y float64) error
	click(x, y float64) error
	// keys types text, in which "\t" is Tab and "\r" is Enter.
	keys(text string, shift bool) error
}

type chromium struct{ ctx context.Context }

func (c chromium) eval(expression string) (json.RawMessage, error) {
	// A value is wrapped because chromedp refuses null and undefined.
	wrapped, err := chromedp.Run(c.ctx, chromedp.Evaluate[[1]json.RawMessage]("(async () => [await "+expression+"])()", chromedp.EvalAwaitPromise))
	return wrapped[0], err
}

func (c chromium) point(x, y float64) error {
	return chromedp.Do(c.ctx, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

func (c chromium) click(x, y float64) error { return chromedp.Do(c.ctx, chromedp.MouseClickXY(x, y)) }

func (c chromium) keys(text string, shift bool) error {
	if shift {
		return chromedp.Do(c.ctx, chromedp.KeyEvent(text, chromedp.KeyModifiers(kb.ModifierShift)))
	}
	return chromedp.Do(c.ctx, chromedp.KeyEvent(text))
}
