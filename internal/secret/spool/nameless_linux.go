package spool

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// createNameless makes a file that never has a name, where the file system
// can, which leaves another process no moment in which to open it.
func createNameless(dir string) (*os.File, error) {
	file, err := os.OpenFile(cmp.Or(dir, os.TempDir()), os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EISDIR) {
		return createUnlinked(dir)
	}
	return file, err
}
