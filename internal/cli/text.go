package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"example.com/yett/internal/cli/termcard"
)

// list is print for a table.
func (a *app) list(v any, empty string, heading []string, rows [][]string) error {
	return a.print(v, func(w io.Writer) { table(w, empty, heading, rows) })
}

// widthOf is the width of the terminal that w leads to, or zero if there is none.
func widthOf(w io.Writer) (width int) {
	switch w := w.(type) {
	case *os.File:
		width, _, _ = term.GetSize(int(w.Fd()))
	case *page:
		width = w.width
	}
	return max(width, 0)
}

// sheet starts a column of labelled values that fits w.
func sheet(w io.Writer) *termcard.Sheet { return &termcard.Sheet{Width: widthOf(w)} }

// ask gives a line that was typed, in lower case.
func ask(tty *os.File, question string) string {
	fmt.Fprint(tty, question, " ")
	answer, _ := bufio.NewReader(tty).ReadString('\n')
	return strings.ToLower(strings.TrimSpace(answer))
}

func clock(t time.Time) string { return termcard.Clock(t, time.Now()) }

// listed joins items for a table's cell, which is never left blank.
func listed(items []string) string { return cell(strings.Join(items, ", ")) }

func cell(text string) string { return cmp.Or(text, "-") }

// words turns a constant such as per_call into prose.
func words[T ~string](constant T) string { return strings.ReplaceAll(string(constant), "_", " ") }

// plural counts things whose plural ends in s.
func plural[N int | uint64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
