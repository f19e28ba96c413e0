package store

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/store/database"
)

// Disk says how much room an SQLite store has, in bytes.
type Disk struct{ Used, Free uint64 }

// Disk measures the disk under loc. It fails for a store that is not on it.
func (loc Location) Disk() (Disk, error) {
	file, err := os.Stat(filepath.Join(loc.Home, database.FileName))
	if err != nil || loc.DatabaseURL != "" {
		return Disk{}, ErrNoVault
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(loc.Home, &fs); err != nil {
		return Disk{}, fmt.Errorf("cannot measure the disk under %s: %w", loc.Home, err)
	}
	return Disk{Used: uint64(file.Size()), Free: fs.Bavail * uint64(fs.Bsize)}, nil
}

// Low reports whether it is time to make room: under 1 GiB is left, or too little
// to archive the log, which takes half as much again as the database.
func (d Disk) Low() bool { return d.Free < max(1<<30, d.Used+d.Used/2) }

// Full reports whether commits are about to fail. The WAL alone may take 16 MiB.
func (d Disk) Full() bool { return d.Free < 64<<20 }
