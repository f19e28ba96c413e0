package process

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A source is where an interpreter's code comes from: a file, or else what the
// note says. It is zero for other programs, and for an interpreter at its prompt.
type source struct{ file, note string }

const (
	inlineCode    = "inline code"
	unknownScript = "script unknown"
)

// A dialect lists the options that matter in finding an interpreter's script.
type dialect struct {
	inline   string // the code is an argument
	module   string // the next word names a module
	stdin    string // the code is on standard input, and operands are its own
	valued   string // the next word belongs to the option
	attached string // the rest of this word belongs to the option
	verbs    string // subcommands that precede a script
}

var (
	shell = dialect{inline: "-c --command", stdin: "-s", valued: "-o +o -O +O --rcfile --init-file"}
	node  = dialect{
		inline: "-e -p --eval --print",
		valued: "-r -C --require --import --loader --experimental-loader --conditions --env-file " +
			"--env-file-if-exists --title --input-type --inspect-port --disable-warning --watch-path",
	}
	dialects = map[string]dialect{
		"sh": shell, "bash": shell, "dash": shell, "ash": shell, "zsh": shell, "ksh": shell, "fish": shell,
		"node": node, "nodejs": node,
		"python": {inline: "-c", module: "-m", valued: "-W -X --check-hash-based-pycs"},
		"ruby":   {inline: "-e", valued: "-I -r -C -E", attached: "-F -i -x -W -K"},
		"perl":   {inline: "-e -E", valued: "-I", attached: "-M -m -F -i -x -d -C -D"},
		"php":    {inline: "-r -B -R -E", valued: "-c -d -z"},
		"lua":    {inline: "-e", valued: "-l"},
		"bun":    {inline: "-e -p --eval --print", valued: "-r -c --preload --config --cwd --env-file", verbs: "run"},
		"deno":   {inline: "eval", valued: "-c --config --import-map --cert --location --seed", verbs: "run serve"},
	}

	versioned  = regexp.MustCompile(`^-?([a-z]+)(?:[0-9.]+[a-z]?)?(?: \(deleted\))?$`)
	moduleName = regexp.MustCompile(`^[A-Za-z_][\w.]{0,63}$`)
)

// family turns "/usr/bin/python3.13" into "python", and "-bash" into "bash".
func family(path string) string {
	if m := versioned.FindStringSubmatch(strings.ToLower(filepath.Base(path))); m != nil {
		return m[1]
	}
	return ""
}

func sourceOf(executable string, argv []string) source {
	d, interprets := dialects[family(executable)]
	if !interprets {
		return source{}
	}
	// A process that gives itself a title writes over its arguments.
	if len(argv) == 0 || dialects[family(argv[0])] != d {
		return source{note: unknownScript}
	}
	for args := argv[1:]; len(args) > 0; args = args[1:] {
		option, value := d.option(args[0])
		separate := value == "" && len(args) > 1
		if separate {
			value = args[1]
		}
		switch {
		case has(d.inline, option):
			return source{note: inlineCode}
		case has(d.module, option) && moduleName.MatchString(value):
			return source{note: "module " + value}
		case has(d.module, option):
			return source{note: unknownScript}
		case option == "-" || has(d.stdin, option):
			return source{note: "code from standard input"}
		case has(d.valued, option) && separate:
			args = args[1:]
		case option == "--" && separate:
			return source{file: value}
		case has(d.verbs, option):
			d.verbs = ""
		case !strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "+"):
			return source{file: option}
		}
	}
	return source{}
}

// option returns the option in word that matters, with any value joined to it.
// In a cluster such as -uWignore, that is the first one the dialect lists.
func (d dialect) option(word string) (option, value string) {
	if strings.HasPrefix(word, "--") {
		option, value, _ = strings.Cut(word, "=")
		return option, value
	}
	if strings.HasPrefix(word, "-") {
		listed := strings.Join([]string{d.inline, d.module, d.stdin, d.valued, d.attached}, " ")
		for i := 1; i < min(len(word), 32); i++ {
			if option = "-" + word[i:i+1]; has(listed, option) {
				return option, word[i+1:]
			}
		}
	}
	return word, ""
}

func has(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
