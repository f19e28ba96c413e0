package sshtools

import (
	"slices"
	"strings"
)

// The options of OpenSSH's programs that take a value.
const (
	sshValued    = "BbcDEeFIiJLlmOoPpQRSWw"
	scpValued    = "cDFiJlMoPSX"
	keygenValued = "abCDEFfIJjKMmNnOPRrSstVwYZz"
)

type option struct {
	letter byte
	value  string
}

type options []option

// getopt reads options as OpenSSH's programs do: up to the first operand, or to --,
// in which case ended is set. It finds no fault, which is the real program's job.
func getopt(args []string, valued string) (found options, operands []string, ended bool) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		if args = args[1:]; letters == "-" {
			return found, args, true
		}
		for letters != "" {
			o := option{letter: letters[0]}
			if letters = letters[1:]; strings.IndexByte(valued, o.letter) >= 0 {
				if o.value, letters = letters, ""; o.value == "" && len(args) > 0 {
					o.value, args = args[0], args[1:]
				}
			}
			found = append(found, o)
		}
	}
	return found, args, false
}

// first returns the first option that is one of letters, or zero.
func (list options) first(letters string) option {
	i := slices.IndexFunc(list, func(o option) bool { return strings.IndexByte(letters, o.letter) >= 0 })
	if i < 0 {
		return option{}
	}
	return list[i]
}

func (list options) has(letters string) bool { return list.first(letters).letter != 0 }

func (list options) value(letter byte) string { return list.first(string(letter)).value }

// An sshLine is ssh's arguments.
type sshLine struct {
	options     options
	destination string
	command     []string
}

// parseSSH reads options on both sides of the destination, as ssh does.
func parseSSH(args []string) (line sshLine) {
	before, operands, ended := getopt(args, sshValued)
	if len(operands) == 0 {
		return sshLine{options: before}
	}
	line = sshLine{before, operands[0], operands[1:]}
	if !ended {
		var after options
		after, line.command, _ = getopt(line.command, sshValued)
		line.options = slices.Concat(before, after)
	}
	return line
}
