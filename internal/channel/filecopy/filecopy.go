// Package filecopy reads enough of scp's and rsync's remote commands, and of scp's
// protocol, to say what a copy over SSH would do. It touches no secret, and both
// the gateway and the agent's side use it.
package filecopy

import (
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
)

// The tools.
const (
	SCP   = "scp"
	Rsync = "rsync"
)

// A Copy is a remote command that scp or rsync asks for.
type Copy struct {
	Tool string
	// Upload is set if files go to the host. Paths is then where, and otherwise which.
	Upload bool
	Paths  []string
	// Deletes is set if files on the host are removed, and Compressed if rsync
	// would compress them on the way.
	Deletes, Compressed bool
}

// word is one in which a shell expands file names, and does nothing else.
const word = `(?:[\pL\pM\pN_@%+=:,./~*?\[\]{}^-]|\\.)+`

var (
	words        = regexp.MustCompile(word)
	escape       = regexp.MustCompile(`\\(.)`)
	scpCommand   = regexp.MustCompile(`^scp(?: -[vrpd])* -([tf])(?: --)? (` + word + `)$`)
	rsyncCommand = regexp.MustCompile(`^(?:sudo )?(?:/usr/(?:local/)?bin/)?rsync --server((?: ` + word + `)*?) \.((?: ` + word + `)+)$`)
)

// Recognise returns the copy that command is, or nil. A copy gets a card that does
// not show its input, so the command must be spelt as the tools spell it, with
// nothing by which that input could run a program or name other paths.
func Recognise(command string) *Copy {
	if parts := scpCommand.FindStringSubmatch(command); parts != nil {
		return &Copy{Tool: SCP, Upload: parts[1] == "t", Paths: split(parts[2])}
	}
	parts := rsyncCommand.FindStringSubmatch(command)
	if parts == nil {
		return nil
	}
	c := &Copy{Tool: Rsync, Upload: true, Paths: split(parts[2])}
	for _, option := range slices.Concat(split(parts[1]), c.Paths) {
		name, _, _ := strings.Cut(option, "=")
		letters, _, _ := strings.Cut(option, "e") // What follows an e lists the client's abilities.
		short := strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--")
		switch {
		case short && strings.Contains(letters, "s"), name == "--daemon", name == "--secluded-args", name == "--protect-args":
			return nil
		case short:
			c.Compressed = c.Compressed || strings.Contains(letters, "z")
		case name == "--sender":
			c.Upload = false
		case slices.Contains([]string{"--compress", "--new-compress", "--old-compress", "--compress-choice", "--zc"}, name):
			c.Compressed = true
		case strings.HasPrefix(name, "--delete"), name == "--del", strings.HasPrefix(name, "--remove-"):
			c.Deletes = true
		}
	}
	return c
}

func split(text string) []string {
	list := words.FindAllString(text, -1)
	for i := range list {
		list[i] = escape.ReplaceAllString(list[i], "$1")
	}
	return list
}

var special = lazyregexp.New(`\\.|[^\pL\pM\pN_@%+=:,./~*?\[\]{}^-]`)

// Escape makes a remote path one word for the host's shell, and keeps its wildcards
// and the escapes that it has. That is how scp reads a path when it speaks SFTP.
func Escape(path string) string {
	return special().ReplaceAllStringFunc(path, func(s string) string {
		if len(s) > 1 && s[0] == '\\' {
			return s
		}
		return `\` + s
	})
}
