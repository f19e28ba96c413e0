package process

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"example.com/yett/internal/action"
)

const (
	// DescribeLimit bounds the wait on a file system that does not answer. It leaves
	// a busy machine time to hash a client of several hundred megabytes.
	DescribeLimit = 2 * time.Minute
	maxChain      = 16
)

// Describe says what the process is running. What cannot be learnt is left
// empty. Where the kernel will not name the executable, the process's own name
// for itself stands in and the Basis is Declared. No argument is ever included,
// apart from the name of a script or module.
//
// For an interpreter, SHA256 and Supplier are those of its script. If its code
// is in no file, they are empty, and Script says so after the interpreter's
// path: "/usr/bin/python3 (inline code)". The script is found from the
// process's arguments and present directory, which it is able to change.
func (id ID) Describe() action.Process {
	unknown := action.Process{PID: id.PID, Basis: action.Declared}
	s, err := id.status()
	if err != nil {
		return unknown
	}
	p := unknown
	p.User, p.Chain = id.userName(), id.chain()
	if p.Executable, err = executableOf(id.PID); err != nil {
		p.Executable = s.declaredName()
	} else {
		p = withProgram(p)
		p.Basis = action.Verified
	}
	if _, err := id.status(); err != nil {
		return unknown // what was read may be another process's
	}
	return p
}

// withProgram adds what has to be read from files, if that can be done in time.
func withProgram(p action.Process) action.Process {
	ctx, cancel := context.WithTimeout(context.Background(), DescribeLimit)
	defer cancel()
	done := make(chan action.Process, 1)
	go func(p action.Process) {
		var file *os.File
		if file, p.Script = openProgram(p.PID, p.Executable); file != nil {
			defer file.Close()
			if p.SHA256 = hashOf(file); p.SHA256 != "" {
				p.Supplier = supplierOf(ctx, p, file)
			}
		}
		done <- p
	}(p)
	select {
	case full := <-done:
		return full
	case <-ctx.Done():
		return p
	}
}

// openProgram opens the file whose code the process runs, if there is one.
func openProgram(pid int, executable string) (file *os.File, script string) {
	switch src := sourceOf(executable, argumentsOf(pid)); {
	case src.note != "":
		return nil, executable + " (" + src.note + ")"
	case src.file != "":
		if file, script = openScript(pid, src.file); file == nil {
			script = executable + " (" + unknownScript + ")"
		}
		return file, script
	default:
		file, _ = openExecutable(pid)
		return file, ""
	}
}

// openScript accepts only a file that exists, since anything else may be an
// ordinary argument, and so a secret.
func openScript(pid int, name string) (*os.File, string) {
	if !filepath.IsAbs(name) {
		dir, err := directoryOf(pid)
		if err != nil {
			return nil, ""
		}
		name = dir + "/" + name
	}
	// Names such as /dev/stdin would mean this process's own files.
	if clean := filepath.Clean(name); strings.HasPrefix(clean, "/dev/") || strings.HasPrefix(clean, "/proc/") {
		return nil, ""
	}
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, ""
	}
	file, _ := openRegular(rootOf(pid) + name)
	return file, name
}

// declaredName keeps one word, because a title may go on to quote arguments.
func (s status) declaredName() string {
	name, _, _ := strings.Cut(s.name, " ")
	return name
}

func (id ID) userName() string {
	uid, err := id.UID()
	if err != nil {
		return ""
	}
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return u.Username
	}
	return strconv.Itoa(uid)
}

func (id ID) chain() []string {
	var names []string
	for id, err := id.Parent(); err == nil && len(names) < maxChain; id, err = id.Parent() {
		if path, err := executableOf(id.PID); err == nil {
			names = append(names, filepath.Base(path))
		} else if s, err := id.status(); err == nil {
			names = append(names, s.declaredName())
		}
	}
	return names
}

// IsYett reports whether the process runs the same executable as this one: the
// same file, or a copy. It is false where the kernel will not tell.
func (id ID) IsYett() bool {
	ours, err := openExecutable(os.Getpid())
	if err != nil {
		return false
	}
	defer ours.Close()
	theirs, err := openExecutable(id.PID)
	if err != nil {
		return false
	}
	defer theirs.Close()
	return sameContent(ours, theirs) && id.Alive()
}
