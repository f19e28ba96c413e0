package sandbox

import (
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// An abi has the numbers that one kind of program gives to the filtered calls.
type abi struct {
	arch, ioctl, kill, socket uint32
	// addKey is followed by request_key and keyctl.
	addKey uint32
}

var abis = []abi{
	{arch: unix.AUDIT_ARCH_X86_64, ioctl: 16, kill: 62, socket: 41, addKey: 248},
	{arch: unix.AUDIT_ARCH_AARCH64, ioctl: 29, kill: 129, socket: 198, addKey: 217},
	{arch: unix.AUDIT_ARCH_I386, ioctl: 54, kill: 37, socket: 359, addKey: 286},
	{arch: unix.AUDIT_ARCH_ARM, ioctl: 54, kill: 37, socket: 281, addKey: 309},
}

// The parts of a system call that a filter can read. Arguments are their low halves.
var (
	loadNumber = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArch   = bpf.LoadAbsolute{Off: 4, Size: 4}
	loadFirst  = bpf.LoadAbsolute{Off: 16, Size: 4}
	loadSecond = bpf.LoadAbsolute{Off: 24, Size: 4}

	allow   = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	forbid  = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	unknown = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
)

// when runs body, which must return, if what was last loaded is value.
func when(value uint32, body ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(body))}}, body...)
}

// choose loads a value, and returns then if it is one of values, or else otherwise.
func choose(load bpf.Instruction, values []uint32, then, otherwise bpf.RetConstant) []bpf.Instruction {
	program := []bpf.Instruction{load}
	for _, value := range values {
		program = append(program, when(value, then)...)
	}
	return append(program, otherwise)
}

// filter closes the ways out that namespaces leave open.
func (a abi) filter() []bpf.Instruction {
	const x32 = 0x40000000
	program := []bpf.Instruction{loadNumber, bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: x32, SkipFalse: 1}, unknown}
	// These type into the terminal, for the person's shell to read.
	program = append(program, when(a.ioctl, choose(loadSecond, []uint32{unix.TIOCSTI, unix.TIOCLINUX}, forbid, allow)...)...)
	// A virtual machine's sockets belong to no network namespace.
	program = append(program, when(a.socket, choose(loadFirst, []uint32{unix.AF_VSOCK}, forbid, allow)...)...)
	// The session's keyring is inherited.
	for call := a.addKey; call < a.addKey+3; call++ {
		program = append(program, when(call, unknown)...)
	}
	// kill(0, ...) reaches the whole job, and must not end the process that watches it.
	survivable := []uint32{0, uint32(unix.SIGSTOP), uint32(unix.SIGTTIN), uint32(unix.SIGTTOU), uint32(unix.SIGWINCH)}
	for _, s := range Passed {
		survivable = append(survivable, uint32(s.(unix.Signal)))
	}
	group := append([]bpf.Instruction{loadFirst}, when(0, choose(loadSecond, survivable, allow, forbid)...)...)
	program = append(program, when(a.kill, append(group, allow)...)...)
	return append(program, allow)
}

// filterSystemCalls binds this process, and all that it starts.
func filterSystemCalls() error {
	program := []bpf.Instruction{loadArch}
	for _, a := range abis {
		program = append(program, when(a.arch, a.filter()...)...)
	}
	raw, err := bpf.Assemble(append(program, unknown))
	if err != nil {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	const flags = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return errno
	}
	return nil
}
