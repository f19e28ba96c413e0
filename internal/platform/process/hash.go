package process

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"
)

const (
	maxHashed = 512 << 20
	maxCached = 1024
	// settled is the age at which a further write must move a file's change
	// time, however coarse the file system's clock.
	settled = 2 * time.Second
)

// openRegular opens name unless it is a FIFO, a device or the like.
func openRegular(name string) (*os.File, error) {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, os.ErrInvalid)
	}
	return os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

// A version is one state of one file. Unlike the modification time, the change
// time cannot be set back.
type version struct {
	device, inode uint64
	size, changed int64
	owner         uint32
}

func versionOf(f *os.File) (version, bool) {
	var st unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &st)
	v := version{uint64(st.Dev), st.Ino, st.Size, st.Ctim.Nano(), st.Uid} //nolint:unconvert // Dev is narrower on macOS
	return v, err == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
}

// A cache remembers one fact about each version of a file.
type cache struct {
	mu    sync.Mutex
	facts map[version]string
	// learning has parallel callers read a file once.
	learning singleflight.Group
}

// get returns the fact about f, or "" if it cannot be learnt or f changes meanwhile.
func (c *cache) get(f *os.File, learn func(version) (string, error)) string {
	v, ok := versionOf(f)
	if !ok {
		return ""
	}
	c.mu.Lock()
	fact, known := c.facts[v]
	c.mu.Unlock()
	if known {
		return fact
	}
	stable := time.Since(time.Unix(0, v.changed)) > settled
	learnt, err, _ := c.learning.Do(fmt.Sprint(v), func() (any, error) { return learn(v) })
	fact = learnt.(string)
	if now, _ := versionOf(f); err != nil || now != v {
		return ""
	}
	if stable {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.facts == nil || len(c.facts) >= maxCached {
			c.facts = make(map[version]string)
		}
		c.facts[v] = fact
	}
	return fact
}

var hashes cache

// hashOf returns f's SHA-256, or "" if f is unreadable or too large.
func hashOf(f *os.File) string {
	return hashes.get(f, func(v version) (string, error) {
		if v.size > maxHashed {
			return "", nil
		}
		sum, err := digest(sha256.New(), f, v.size)
		return hex.EncodeToString(sum), err
	})
}

func digest(h hash.Hash, f io.ReaderAt, size int64) ([]byte, error) {
	_, err := io.Copy(h, io.NewSectionReader(f, 0, size))
	return h.Sum(nil), err
}

func sameContent(a, b *os.File) bool {
	va, okA := versionOf(a)
	vb, okB := versionOf(b)
	if !okA || !okB || va.size != vb.size {
		return false
	}
	if va == vb {
		return true
	}
	sum := hashOf(a)
	return sum != "" && sum == hashOf(b)
}
