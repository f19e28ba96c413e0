package process

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"example.com/yett/internal/action"
)

// libproc's functions return a length or a count, and zero when they fail.
type libproc struct {
	path     func(pid int32, buf []byte, size uint32) int32
	info     func(pid, flavor int32, arg uint64, buf []byte, size int32) int32
	fdInfo   func(pid, fd, flavor int32, buf []byte, size int32) int32
	children func(pid int32, buf []int32, size int32) int32
}

var proc = sync.OnceValue(func() (lib libproc) {
	purego.RegisterLibFunc(&lib.path, purego.RTLD_DEFAULT, "proc_pidpath")
	purego.RegisterLibFunc(&lib.info, purego.RTLD_DEFAULT, "proc_pidinfo")
	purego.RegisterLibFunc(&lib.fdInfo, purego.RTLD_DEFAULT, "proc_pidfdinfo")
	purego.RegisterLibFunc(&lib.children, purego.RTLD_DEFAULT, "proc_listchildpids")
	return lib
})

var bootID = sync.OnceValues(func() (string, error) { return unix.Sysctl("kern.bootsessionuuid") })

func kinfoOf(pid int) (*unix.KinfoProc, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	// An empty answer comes back as EIO.
	if pid <= 0 || errors.Is(err, unix.EIO) || errors.Is(err, unix.ESRCH) {
		return nil, ErrGone
	}
	return info, err
}

func statusOf(pid int) (status, error) {
	boot, err := bootID()
	if err != nil {
		return status{}, err
	}
	info, err := kinfoOf(pid)
	if err != nil {
		return status{}, err
	}
	const zombie = 5
	return status{
		ID:     ID{pid, fmt.Sprintf("%s:%d", boot, info.Proc.P_starttime.Nano())},
		parent: int(info.Eproc.Ppid),
		name:   unix.ByteSliceToString(info.Proc.P_comm[:]),
		exited: info.Proc.P_stat == zombie,
	}, nil
}

func uidOf(pid int) (int, error) {
	info, err := kinfoOf(pid)
	if err != nil {
		return 0, err
	}
	return int(info.Eproc.Ucred.Uid), nil
}

// peerOf also compares users, because the kernel keeps only a pid with the
// socket, and that may have been reused.
func peerOf(socket int) (ID, error) {
	pid, err := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	if err != nil {
		return ID{}, err
	}
	id, err := Find(pid)
	if err != nil {
		return ID{}, err
	}
	cred, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return ID{}, err
	}
	if uid, err := id.UID(); err != nil || uid != int(cred.Uid) {
		return ID{}, ErrGone
	}
	return id, nil
}

// awaitExit reports whether it saw the process end.
func awaitExit(ctx context.Context, id ID) bool {
	queue, err := unix.Kqueue()
	if err != nil {
		return false
	}
	defer unix.Close(queue)
	events := []unix.Kevent_t{{Ident: uint64(id.PID), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(queue, events, nil, nil); err != nil || !id.Alive() {
		return false
	}
	patience := unix.NsecToTimespec(int64(250 * time.Millisecond))
	for ctx.Err() == nil {
		n, err := unix.Kevent(queue, nil, events, &patience)
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
	return false
}

func denyTracing() error { return unix.PtraceDenyAttach() }

func adopt() error { return nil }

// possibleOrphans gives all of this user's processes: launchd adopts orphans, and
// nothing says whose they were.
func possibleOrphans() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

func executableOf(pid int) (string, error) {
	buf := make([]byte, 4*unix.PathMax)
	if proc().path(int32(pid), buf, uint32(len(buf))) <= 0 {
		return "", ErrGone
	}
	return unix.ByteSliceToString(buf), nil
}

func openExecutable(pid int) (*os.File, error) {
	path, err := executableOf(pid)
	if err != nil {
		return nil, err
	}
	return openRegular(path)
}

func directoryOf(pid int) (string, error) {
	const vnodePathInfo, size, path = 9, 2352, 152
	buf := make([]byte, size)
	if proc().info(int32(pid), vnodePathInfo, 0, buf, size) <= 0 {
		return "", fs.ErrPermission
	}
	return unix.ByteSliceToString(buf[path:]), nil
}

func rootOf(int) string { return "" }

func argumentsOf(pid int) []string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return parseProcArgs(data)
}

func childrenOf(pid int) []int {
	buf := make([]int32, 4096)
	n := proc().children(int32(pid), buf, int32(4*len(buf)))
	var children []int
	for _, child := range buf[:min(max(int(n), 0), len(buf))] {
		if child > 0 {
			children = append(children, int(child))
		}
	}
	return children
}

func holderTest(want ends) (func(pid int) (bool, error), error) {
	const listFDs, entrySize, typeSocket, socketInfo = 1, 8, 2, 3
	return func(pid int) (bool, error) {
		size := proc().info(int32(pid), listFDs, 0, nil, 0)
		if size <= 0 {
			return false, nil
		}
		list, info := make([]byte, size), make([]byte, socketInfoSize)
		size = proc().info(int32(pid), listFDs, 0, list, size)
		for entry := range slices.Chunk(list[:max(size, 0)], entrySize) {
			fd, kind := binary.LittleEndian.Uint32(entry), binary.LittleEndian.Uint32(entry[4:])
			if kind != typeSocket || proc().fdInfo(int32(pid), int32(fd), socketInfo, info, socketInfoSize) <= 0 {
				continue
			}
			if got, isTCP := parseSocketInfo(info); isTCP && got == want {
				return true, nil
			}
		}
		return false, nil
	}, nil
}

// supplierOf names the signer of the running code, if Apple vouches for them.
// Anyone can put any name on a certificate of their own. The file was opened by
// its path, and may be another, so nothing is remembered under it.
func supplierOf(ctx context.Context, p action.Process, _ *os.File) string {
	pid := strconv.Itoa(p.PID)
	if p.Script != "" || exec.CommandContext(ctx, codesign, "--verify", "-R=anchor apple generic", pid).Run() != nil {
		return ""
	}
	display, _ := exec.CommandContext(ctx, codesign, "--display", "-vv", pid).CombinedOutput()
	return parseAuthority(string(display))
}

// ConfinedBy is false: macOS has no namespaces.
func (ID) ConfinedBy(ID) bool { return false }
