package child

import (
	"os"

	"example.com/yett/internal/platform/process"
)

// TellAgent writes a line where an agent reads the output of the shell command of
// which a process is part. That is the standard error of the command's outermost
// process, so no redirection within the command hides the line or takes it for data.
//
// Unless the agent is known to capture its commands, a file that also takes standard
// output is left alone: a script may be about to parse it.
func (n *Notices) TellAgent(id process.ID, captured bool, text string) {
	var outermost process.ID
	for at, err := id, error(nil); err == nil && at != process.Self(); at, err = at.Parent() {
		if !n.sharesStderr(at) {
			outermost = at
		}
	}
	switch {
	case !id.DescendsFrom(process.Self()):
	case outermost != process.ID{} && (captured || !mergesOutputs(outermost)):
		n.TellAlso(outermost, text)
	case captured:
		// The client itself is calling, for a command in its own sandbox. Which one cannot be seen.
		for _, command := range id.Children() {
			n.TellAlso(command, text)
		}
	}
}

// sharesStderr reports whether a process writes its errors where Tell does, or
// where that cannot be seen.
func (n *Notices) sharesStderr(id process.ID) bool {
	ours, _ := n.out.Stat()
	theirs, err := statDescriptor(id.PID, 2)
	return err != nil || os.SameFile(ours, theirs)
}

func mergesOutputs(id process.ID) bool {
	stdout, _ := statDescriptor(id.PID, 1)
	stderr, _ := statDescriptor(id.PID, 2)
	return os.SameFile(stdout, stderr)
}
