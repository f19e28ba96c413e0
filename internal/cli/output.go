package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode/utf16"

	"example.com/yett/internal/action"
)

// print writes v as JSON under --json, and otherwise lets human write.
func (a *app) print(v any, human func(w io.Writer)) error {
	if a.json {
		return writeJSON(a.stdout, v)
	}
	text := &page{width: widthOf(a.stdout)}
	human(text)
	_, err := text.WriteTo(a.stdout)
	return err
}

// A page holds text for one write, whose failure can then be reported: some
// results, such as a recovery key, are shown only once.
type page struct {
	bytes.Buffer
	width int
}

// say is print for a result that one sentence describes.
func (a *app) say(v any, format string, args ...any) error {
	return a.print(v, func(w io.Writer) { fmt.Fprintln(w, action.VisibleLines(fmt.Sprintf(format, args...))) })
}

// note tells the person something that is not the command's result.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, action.VisibleLines(fmt.Sprintf(format, args...)))
}

// outliveReaders keeps this process going once the reader of its output has gone,
// as tee does on Ctrl-C. Unlike an ignored signal, it is not inherited.
func outliveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// done is the JSON of a change that has nothing else to report.
var done = map[string]bool{"ok": true}

// writeJSON writes one line. Besides what JSON must escape, it escapes the
// characters that a terminal would act on or hide.
func writeJSON(w io.Writer, v any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	var safe strings.Builder
	for _, r := range line.String() {
		if text := string(r); r < 0x7f || action.Visible(text) == text {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

// table aligns rows under a heading, or prints empty if there are none.
func table(w io.Writer, empty string, heading []string, rows [][]string) {
	if len(rows) == 0 {
		fmt.Fprintln(w, empty)
		return
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = action.Visible(cell)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}
