package action

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Basis says how the gateway knows what it says of a process.
type Basis string

// Verified facts come from the gateway's own kernel. Declared ones come from
// the process itself, or from its machine.
const (
	Verified Basis = "verified"
	Declared Basis = "declared"
)

// A Process describes a running program to the person who decides on it.
type Process struct {
	PID        int    `json:"pid"`
	User       string `json:"user,omitempty"`
	Executable string `json:"executable,omitempty"`
	// Script is the file that an interpreter was started on.
	Script string `json:"script,omitempty"`
	// SHA256 is the hash of Script if there is one, else of Executable.
	SHA256 string `json:"sha256,omitempty"`
	// Supplier is the code-signing authority or the owning package, if any.
	Supplier string `json:"supplier,omitempty"`
	// Chain names the process's ancestors, nearest first.
	Chain []string `json:"chain,omitempty"`
	Basis Basis    `json:"basis"`
}

// Program is the path that best says what the process is running.
func (p Process) Program() string {
	if p.Script != "" {
		return p.Script
	}
	return p.Executable
}

// namesNothing matches the parts of a path that many programs share.
var namesNothing = regexp.MustCompile(`^(v?\d+(\.\d+)+\S*|versions|bin|dist|build|bundle|lib|src|(index|cli|main|__main__)\.([cm]?js|py))$`)

// Name is what people know an agent by: the last part of Program that tells programs
// apart, such as claude for .../claude/versions/2.1.0.
func (p Process) Name() string {
	if p.Program() == "" {
		return "unknown"
	}
	for _, part := range slices.Backward(strings.Split(p.Program(), "/")) {
		if part != "" && !namesNothing.MatchString(part) {
			return part
		}
	}
	return path.Base(p.Program())
}
