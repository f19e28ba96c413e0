package consoletest

import "fmt"

// PutMouseAway has Press and Fill use only keys from now on: Tab and Shift-Tab to reach
// a control, and then Enter, Space or letters. Fill then needs its field to be empty.
func (tab *Tab) PutMouseAway() { tab.keysOnly = true }

// tabTo moves the focus to the control that a JavaScript function finds, and waits
// until it shows the focus and can be used.
func (tab *Tab) tabTo(what, find string, args ...any) {
	tab.t.Helper()
	tab.await("the keyboard to reach "+what, func() bool {
		for range 100 {
			way := Eval[string](tab, fmt.Sprintf(wayTo, find), args...)
			if way != "on" && way != "back" {
				return way == "here"
			}
			tab.must(tab.driver.keys("\t", way == "back"))
		}
		return false
	})
}

const wayTo = `(...args) => {
	const found = (%s)(...args);
	const [control, focused] = [found?.control ?? found, document.activeElement];
	if (!control) return 'wait';
	if (control !== focused)
		return focused.compareDocumentPosition(control) & Node.DOCUMENT_POSITION_FOLLOWING ? 'on' : 'back';
	const {x, y, width, height} = control.getBoundingClientRect();
	const seen = control.matches(':focus-visible') && control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
	return seen && !control.closest('[aria-disabled], button[aria-busy]') ? 'here' : 'wait';
}`

func (tab *Tab) pressByKeys(selector, label string) {
	tab.t.Helper()
	tab.await(fmt.Sprintf("a key on %q in %s", label, selector), func() bool {
		tab.tabTo(label, findControl, selector, label)
		Eval[bool](tab, `() => void (window.aimedAt = document.activeElement)`)
		Eval[bool](tab, watchClick)
		tab.must(tab.driver.keys(Eval[string](tab, `() => aimedAt.type === 'checkbox' ? ' ' : '\r'`), false))
		return !Eval[bool](tab, `() => missedClick()`)
	})
}

func (tab *Tab) fillByKeys(label, value string) {
	tab.t.Helper()
	tab.tabTo(label, findField, label)
	typed := Eval[string](tab, `(value) => [...document.activeElement.options ?? []].find((o) => o.value === value)?.text ?? value`, value)
	if typed != "" {
		tab.must(tab.driver.keys(typed, false))
	}
	tab.Until(label+" to hold what was typed", `(value) => document.activeElement.value === value`, value)
}
