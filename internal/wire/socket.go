package wire

import (
	"os"
	"path/filepath"
)

// maxSocketPath is macOS's limit, less the closing zero byte.
const maxSocketPath = 103

// AtSocket has use listen on, or dial, the Unix socket at path. A path that is too
// long for an address is given by way of a link, which lasts until use returns.
func AtSocket[T any](path string, use func(address string) (T, error)) (none T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	// The usual temporary directory of a Mac would take half of the room.
	private, err := os.MkdirTemp("/tmp", "yett-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(private)
	link := filepath.Join(private, "to")
	if err := os.Symlink(folder, link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
