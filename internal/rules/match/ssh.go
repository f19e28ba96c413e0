package match

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A command is an ssh pattern.
type command struct {
	fixed string
	open  bool // plain words may follow fixed
	calls []call
}

func parseCommand(text string) (command, error) {
	fixed, open := strings.CutSuffix(text, "*")
	switch {
	case text == "":
		return command{}, errors.New(`give the command, such as "ssh systemctl status *"`)
	case open && fixed != "" && !strings.HasSuffix(fixed, " "):
		return command{}, errors.New("a final * stands for whole words: put a space before it")
	case slices.Contains(strings.Fields(fixed), "*"):
		return command{}, errors.New("only a final * is a wildcard")
	}
	fixed = strings.TrimSpace(fixed)
	return command{fixed: fixed, open: open, calls: readCalls(fixed)}, nil
}

// plainWords are words, each after one space, that a shell passes on unchanged.
var plainWords = regexp.MustCompile(`^( [\w@%+=:,./-]+)*$`)

func (c *command) names(line string) bool {
	if !c.open {
		return line == c.fixed
	}
	if c.fixed == "" {
		return plainWords.MatchString(" " + line)
	}
	rest, ok := strings.CutPrefix(line, c.fixed)
	return ok && plainWords.MatchString(rest)
}

func (c *command) outranks(other *command) bool {
	return !c.open || other.open && len(c.fixed) > len(other.fixed)
}

// within reports whether everything in want is among got.
func within(want, got []call) bool {
	return !slices.ContainsFunc(want, func(c call) bool { return !slices.ContainsFunc(got, c.within) })
}

// excepts reports whether line, which c names, is an exception to other. The owner
// who wrote c out meant it as one to any pattern that its own words fall under.
// Where only letter case sets the two apart, as for -d and -D, that decides.
func (c *command) excepts(other *command, line string) bool {
	if !within(other.calls, c.calls) {
		return false
	}
	exact := splitCalls(other.fixed)
	return within(exact, splitCalls(c.fixed)) || !within(exact, splitCalls(line))
}

// SSH matches a command line. Unless whole is set, stdin is not all at hand.
func (s *Set) SSH(line string, stdin []byte, whole bool) Result {
	var named *Pattern
	for _, p := range s.byKind[SSH] {
		if p.command.names(line) && (named == nil || p.command.outranks(&named.command)) {
			named = p
		}
	}
	var found Result
	found.add(named)
	calls := readCalls(line)
	var script []call
	if slices.ContainsFunc(calls, call.startsShell) {
		script = readCalls(string(stdin))
	}
	if !whole && slices.ContainsFunc(calls, call.runsInput) {
		found.Unnamed = true
	}
	for _, p := range s.byKind[SSH] {
		shows := within(p.command.calls, calls) && (named == nil || !named.command.excepts(&p.command, line))
		if shows || len(script) > 0 && !p.CatchAll() && within(p.command.calls, script) {
			found.add(p)
		}
	}
	return found
}

// A call is one simple command, as far as it shows without running a shell.
type call struct {
	words []string
	// options holds each long option, and each letter of the
	// short ones, so that -rf is the same as -f -r.
	options map[string]bool
}

var (
	unquote = strings.NewReplacer("\\\n", "", `$'`, "", `$"`, "", `\`, "", `'`, "", `"`, "",
		"${IFS}", " ", "$IFS", " ", "$@", "", "$*", "", "$()", "", "``", "")
	redirection = regexp.MustCompile(`(\b\d)?(&?[<>]{1,2}&?)[ \t]*[^\s;&|()<>\x60]+`)

	shells = strings.Fields("sh bash dash zsh ksh ash fish su")
	// wrappers run a command that comes later among their words.
	wrappers = append(strings.Fields(`sudo doas pkexec runuser env command builtin exec eval nohup
		setsid nice ionice time timeout stdbuf xargs watch flock chroot nsenter busybox systemd-run
		taskset chrt prlimit setpriv unshare strace sg trap find ssh if then elif else while until do !`), shells...)
)

// readCalls overlooks letter case, as some file systems and programs do.
func readCalls(line string) []call { return splitCalls(strings.ToLower(unquote.Replace(line))) }

// splitCalls splits at shell operators even inside quotes, which is how it sees
// into sh -c '...'. It can only make a rule stricter, so it may see too much.
func splitCalls(line string) (calls []call) {
	line = unquote.Replace(line)
	line = redirection.ReplaceAllString(strings.ReplaceAll(line, "<<<", ";"), " ")
	for text := range strings.FieldsFuncSeq(line, oneOf(";&|(){}`\n")) {
		c := call{options: map[string]bool{}}
		for word := range strings.FieldsSeq(text) {
			c.add(word)
		}
		if len(c.words) > 0 {
			calls = append(calls, c)
		}
	}
	return calls
}

func (c *call) add(word string) {
	switch {
	case strings.HasPrefix(word, "--"):
		c.options[word] = true
	case isOption(word):
		for _, letter := range word[1:] {
			c.options[string(letter)] = true
		}
	default:
		word = path.Clean(word)
	}
	c.words = append(c.words, word)
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

func (c call) wraps() bool {
	return strings.Contains(c.words[0], "=") || slices.Contains(wrappers, path.Base(c.words[0]))
}

func (c call) startsShell() bool {
	return c.wraps() && slices.ContainsFunc(c.words, isShell)
}

func isShell(word string) bool { return slices.Contains(shells, path.Base(word)) }

// runsInput reports whether c starts a shell that has no script but its standard input.
func (c call) runsInput() bool {
	operands := slices.DeleteFunc(slices.Clone(c.words), func(w string) bool { return w[0] == '-' })
	return c.startsShell() && (c.options["s"] || len(operands) > 0 && isShell(operands[len(operands)-1]))
}

// within reports whether got has all of c's options, and c's other words in
// order. Before the program got may have only a wrapper and its words, and
// before a subcommand only options, each perhaps with a value.
func (c call) within(got call) bool {
	for option := range c.options {
		if !got.options[option] {
			return false
		}
	}
	want := slices.DeleteFunc(slices.Clone(c.words), isOption)
	// reached[n] is set if the words so far can stand for the first n of want.
	reached := make([]bool, len(want)+1)
	reached[0] = true
	wrapped, wrapping := got.wraps(), c.wraps()
	for i, word := range got.words {
		skippable := isOption(word) || i > 0 && isOption(got.words[i-1])
		for n := len(want) - 1; n >= 0; n-- {
			program := n == 0 || n == 1 && wrapping
			if reached[n] && (word == want[n] || program && path.Base(word) == path.Base(want[n])) {
				reached[n+1] = true
			}
			operand := n > 1 || n == 1 && strings.HasPrefix(want[n], "/")
			reached[n] = reached[n] && (operand || n > 0 && skippable || program && wrapped)
		}
	}
	return reached[len(want)]
}

func oneOf(chars string) func(rune) bool {
	return func(r rune) bool { return strings.ContainsRune(chars, r) }
}
