package child

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const getTermios = unix.TIOCGETA

func stderrOf(int) (*os.File, error) { return nil, errors.ErrUnsupported }

func statDescriptor(_, _ int) (os.FileInfo, error) { return nil, errors.ErrUnsupported }
