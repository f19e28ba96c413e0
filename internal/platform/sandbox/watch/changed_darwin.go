package watch

import (
	"os"
	"syscall"
	"time"
)

// changedAt is the time of a file's last change, which its writer cannot choose.
func changedAt(info os.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
