package child

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TCGETS

// stderrOf opens a descendant's standard error. Only a copy of its descriptor
// serves for a socket, and only /proc where a sandbox forbids copying.
func stderrOf(pid int) (*os.File, error) {
	if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(pidfd)
		if fd, err := unix.PidfdGetfd(pidfd, unix.Stderr, 0); err == nil {
			return os.NewFile(uintptr(fd), "stderr"), nil
		}
	}
	return os.OpenFile(fmt.Sprintf("/proc/%d/fd/%d", pid, unix.Stderr), os.O_WRONLY|os.O_APPEND|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

func statDescriptor(pid, fd int) (os.FileInfo, error) {
	return os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
}
