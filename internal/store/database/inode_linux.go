package database

import "golang.org/x/sys/unix"

// inodeOf asks for nothing else. Once a file's times have been looked at, Linux
// gives its next write a new one, which the next sync must also write.
func inodeOf(path string) (uint64, error) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &stat)
	return stat.Ino, err
}
