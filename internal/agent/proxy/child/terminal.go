package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// A terminal is the state of one, at a moment.
type terminal struct {
	present bool
	// raw is set while a program draws on it, or edits a line by itself.
	raw bool
	// foreground is set if this process's group has it, and signalsUs if Ctrl-C would then reach that.
	foreground, signalsUs bool
}

func terminalOn(fd int) terminal {
	modes, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return terminal{}
	}
	foreground, _ := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0)
	return terminal{
		present: true, raw: modes.Lflag&unix.ICANON == 0, foreground: foreground == ours, signalsUs: modes.Lflag&unix.ISIG != 0 && foreground == ours,
	}
}

func controllingTerminal() terminal {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return terminal{}
	}
	defer tty.Close()
	return terminalOn(int(tty.Fd()))
}
