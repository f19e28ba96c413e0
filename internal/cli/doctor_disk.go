package cli

import (
	"fmt"

	"example.com/yett/internal/store"
)

// checkDisk says nothing where the store is not on this machine's disk.
func (d *diagnosis) checkDisk() {
	at, err := location()
	if err != nil {
		return
	}
	if disk, err := at.Disk(); err == nil {
		status, detail := judgeDisk(disk)
		d.add("disk", status, "%s", detail)
	}
}

func judgeDisk(disk store.Disk) (status, detail string) {
	detail = fmt.Sprintf("The vault and its log take %d MiB, and %d MiB are free.", (disk.Used+1<<20-1)>>20, disk.Free>>20)
	const advice = " On a full disk every action is refused. Make room. To shrink the log, run `yett audit archive`, which needs room itself, and move the archive elsewhere."
	switch {
	case disk.Full():
		return faulty, detail + advice
	case disk.Low():
		return advisory, detail + advice
	default:
		return healthy, detail
	}
}
