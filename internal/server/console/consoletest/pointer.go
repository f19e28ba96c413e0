package consoletest

import "fmt"

// Press clicks the button, link, fold or tick box with these words, once it
// takes clicks. While a dialog is open, only its controls count.
func (tab *Tab) Press(label string) { tab.t.Helper(); tab.PressIn("body", label) }

// PressIn is Press within the element that matches a selector. The page may be
// redrawn between aiming and clicking. Such a click reaches nothing, and is
// made again, so the control gets exactly one and no other gets any.
func (tab *Tab) PressIn(selector, label string) {
	tab.t.Helper()
	if tab.keysOnly {
		tab.pressByKeys(selector, label)
		return
	}
	tab.await(fmt.Sprintf("a click on %q in %s", label, selector), func() bool {
		x, y := tab.Point(selector, label)
		Eval[bool](tab, watchClick)
		tab.must(tab.driver.click(x, y))
		// A click that leads to another page leaves none to ask.
		missed, err := tab.driver.eval(`window.missedClick?.()`)
		return err != nil || string(missed) != "true"
	})
}

// watchClick keeps clicks from all but the control last aimed at, until
// missedClick is called, which says whether it got none.
const watchClick = `() => {
	const control = window.aimedAt;
	const watch = new AbortController();
	const { signal } = watch;
	addEventListener('click', (event) => {
		if (control?.contains(event.target)) return;
		event.preventDefault();
		event.stopPropagation();
	}, {capture: true, signal});
	control?.addEventListener('click', () => watch.abort(), {capture: true, signal});
	window.missedClick = () => {
		const missed = !signal.aborted;
		watch.abort();
		return missed;
	};
	return true;
}`

// Point rests the pointer on a control that is ready for a click, and says where.
func (tab *Tab) Point(selector, label string) (x, y float64) {
	tab.t.Helper()
	var at, last [2]float64
	tab.await(fmt.Sprintf("the control %q in %s", label, selector), func() bool {
		last, at = at, Eval[[2]float64](tab, locate, selector, label)
		if at == [2]float64{} {
			return false
		}
		tab.must(tab.driver.point(at[0], at[1]))
		return at == last
	})
	return at[0], at[1]
}

// locate gives the middle of a control that is in view and takes clicks, or zeros.
// It first scrolls to what the control's card has yet to show.
const locate = `async (selector, label) => {
	const control = (` + findControl + `)(selector, label);
	const ready = () => control && !control.closest('[aria-disabled], button[aria-busy]');
	control?.closest('.card')?.querySelector('[data-unseen]')?.scrollIntoView({block: 'center'});
	if (!ready()) return [0, 0];
	window.aimedAt = control;
	control.scrollIntoView({block: 'nearest'});
	await new Promise(requestAnimationFrame);
	const {x, y, width, height} = control.getBoundingClientRect();
	const at = [x + width / 2, y + height / 2];
	return ready() && control.contains(document.elementFromPoint(...at)) ? at : [0, 0];
}`

const findControl = `(selector, label) => {
	const scope = document.querySelector('dialog[open]') ?? document.querySelector(selector);
	return [...scope?.querySelectorAll('button, a, summary, label.tick') ?? []].find((c) =>
		(c.textContent === label || c.ariaLabel === label) && c.checkVisibility());
}`
