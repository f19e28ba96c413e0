package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/platform/sandbox/layout"
)

const (
	// stage is where the new root is built. Nothing is shown from beneath it.
	stage   = "/proc"
	newRoot = stage + "/root"
)

// errRefused marks a failure that is the kernel's, and not one path's.
var errRefused = errors.New("mounting")

// A builder makes the sandbox's root. It never follows a link, since a command in
// another sandbox may be changing the same folders.
type builder struct {
	// own holds the folders that were made here, by whether they stay writable.
	own   map[string]bool
	files int
}

// buildFiles makes mounts the root of this mount namespace, with a /dev and a /proc
// of its own.
func buildFiles(mounts []layout.Mount, standard []*os.File) error {
	b := &builder{own: map[string]bool{}}
	mounts = append(mounts, devices(standard)...)
	slices.SortStableFunc(mounts, func(x, y layout.Mount) int { return strings.Compare(x.Path, y.Path) })
	if err := b.begin(mounts[0]); err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	for i, m := range mounts[1:] {
		if m.Path == mounts[i].Path { // A device that was allowed is there already.
			continue
		}
		// What has vanished since it was listed needs neither showing nor covering.
		if err := b.mount(m); err != nil && !m.Optional && (!errors.Is(err, fs.ErrNotExist) || !vanished(m)) {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	if err := b.finish(); err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return nil
}

func vanished(m layout.Mount) bool {
	_, err := os.Lstat(m.Path)
	return errors.Is(err, fs.ErrNotExist)
}

// devices lists a /dev with no disk, no input device, and no terminal but the
// command's own.
func devices(standard []*os.File) []layout.Mount {
	mounts := []layout.Mount{{Kind: layout.Folder, Path: "/dev"}}
	for name := range strings.FieldsSeq("null zero full random urandom tty fd stdin stdout stderr") {
		mounts = append(mounts, layout.Mount{Kind: layout.Bind, Path: "/dev/" + name, Source: "/dev/" + name})
	}
	for _, file := range standard {
		// ttyname(3) looks for it by its number.
		if name, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd()))); strings.HasPrefix(name, "/dev/pts/") {
			return append(mounts, layout.Mount{Kind: layout.Bind, Path: "/dev/console", Source: name, Optional: true})
		}
	}
	return mounts
}

func (b *builder) begin(root layout.Mount) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	tree, err := cloneTree(root.Source, root.Kind == layout.BindWritable)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := errors.Join(unix.Mount("tmpfs", stage, "tmpfs", 0, "mode=0755"), os.Mkdir(newRoot, 0o755)); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, newRoot, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func (b *builder) mount(m layout.Mount) error {
	switch m.Kind {
	case layout.Bind:
		// A copy of a link is cheaper than a mount, and bwrap can make its sandbox over it.
		if target, err := os.Readlink(m.Source); err == nil && b.inOwnFolder(m.Path) {
			return errors.Join(os.MkdirAll(filepath.Dir(newRoot+m.Path), 0o755), os.Symlink(target, newRoot+m.Path))
		}
	case layout.Folder, layout.Scratch:
		b.own[m.Path] = m.Kind == layout.Scratch
		tree, err := emptyTree(m)
		if err != nil {
			return err
		}
		return b.attach(tree, m.Path)
	case layout.File:
		b.files++
		m.Source = filepath.Join(stage, strconv.Itoa(b.files))
		if err := os.WriteFile(m.Source, m.Content, 0o600); err != nil {
			return err
		}
	}
	tree, err := cloneTree(m.Source, m.Kind == layout.BindWritable)
	if err != nil {
		return err
	}
	return b.attach(tree, m.Path)
}

func openPath(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// cloneTree returns a detached copy of the mounts at a path and beneath it.
func cloneTree(source string, writable bool) (int, error) {
	at, err := openPath(source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(at)
	tree, err := unix.OpenTree(at, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return -1, err
	}
	var limits unix.MountAttr
	if !writable {
		limits.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if !strings.HasPrefix(source, "/dev/") {
		limits.Attr_set |= unix.MOUNT_ATTR_NODEV
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &limits); err != nil {
		return -1, errors.Join(err, unix.Close(tree))
	}
	return tree, nil
}

// emptyTree returns a detached tmpfs, with the mode of the folder that it replaces.
func emptyTree(m layout.Mount) (int, error) {
	replaced := unix.Stat_t{Mode: 0o755}
	_ = unix.Stat(m.Path, &replaced)
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	mode := strconv.FormatUint(uint64(replaced.Mode&0o1777|0o700), 8)
	if err := errors.Join(unix.FsconfigSetString(config, "mode", mode), unix.FsconfigCreate(config)); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOSUID)
}

// attach puts a detached tree at a path in the new root, and closes it.
func (b *builder) attach(tree int, path string) error {
	defer unix.Close(tree)
	target := newRoot + path
	at, err := openPath(target)
	if errors.Is(err, fs.ErrNotExist) && b.inOwnFolder(path) {
		if err = makeMountPoint(tree, target); err == nil {
			at, err = openPath(target)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(at)
	return unix.MoveMount(tree, "", at, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// inOwnFolder reports whether making path would leave the machine's files alone.
func (b *builder) inOwnFolder(path string) bool {
	var found, folder unix.Stat_t
	dir := filepath.Dir(path)
	for unix.Lstat(newRoot+dir, &found) != nil && dir != "/" {
		dir = filepath.Dir(dir)
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, own := b.own[dir]; own {
			return unix.Lstat(newRoot+dir, &folder) == nil && folder.Dev == found.Dev
		}
	}
	return false
}

func makeMountPoint(tree int, target string) error {
	var kind unix.Stat_t
	if err := errors.Join(unix.Fstat(tree, &kind), os.MkdirAll(filepath.Dir(target), 0o755)); err != nil {
		return err
	}
	if kind.Mode&unix.S_IFMT == unix.S_IFDIR {
		return unix.Mkdir(target, 0o755)
	}
	return unix.Mknod(target, unix.S_IFREG|0o600, 0)
}

// finish adds what needs no source, seals the folders, and drops the old root.
func (b *builder) finish() error {
	const plain = unix.MS_NOSUID | unix.MS_NOEXEC
	err := errors.Join(
		os.MkdirAll(newRoot+"/dev/pts", 0o755),
		unix.Mount("devpts", newRoot+"/dev/pts", "devpts", plain, "newinstance,ptmxmode=0666,mode=0620"),
		os.Symlink("pts/ptmx", newRoot+"/dev/ptmx"),
		unix.Mount("proc", newRoot+"/proc", "proc", plain|unix.MS_NODEV, ""),
	)
	// The kernel lets root write these with no capability. They stay uncovered for
	// others, since a cover keeps a client's own sandbox from mounting a /proc.
	if unix.Access(newRoot+"/proc/sys/kernel/core_pattern", unix.W_OK) == nil {
		for name := range strings.FieldsSeq("sys sysrq-trigger irq bus fs acpi scsi") {
			if tree, failure := cloneTree(newRoot+"/proc/"+name, false); failure == nil {
				err = errors.Join(err, b.attach(tree, "/proc/"+name))
			} else if !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	for dir, writable := range b.own {
		if !writable {
			err = errors.Join(err, unix.MountSetattr(unix.AT_FDCWD, newRoot+dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
		}
	}
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Chdir(newRoot), unix.PivotRoot(".", ".")); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}
