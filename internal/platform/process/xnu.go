package process

import (
	"context"
	"encoding/binary"
	"net/netip"
	"os/exec"
	"regexp"
	"strings"
)

// This file reads what macOS reports. It is portable so that it is tested everywhere.

// parseProcArgs reads kern.procargs2: a count, the executable's path, padding,
// the arguments, and then the environment, which is left alone.
func parseProcArgs(data []byte) []string {
	if len(data) < 4 {
		return nil
	}
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(len(words), int(binary.LittleEndian.Uint32(data)))]
}

// socketInfoSize is the size of struct socket_fdinfo, in sys/proc_info.h.
const socketInfoSize = 792

// parseSocketInfo returns the ends of the socket described, if it is TCP.
func parseSocketInfo(info []byte) (ends, bool) {
	const (
		kind, kindTCP         = 256, 2
		remotePort, localPort = 264, 268
		flags, flagIPv4       = 288, 1
		remoteAddr, localAddr = 296, 312
	)
	if len(info) < socketInfoSize || binary.LittleEndian.Uint32(info[kind:]) != kindTCP {
		return ends{}, false
	}
	end := func(addrAt, portAt int) netip.AddrPort {
		raw := info[addrAt : addrAt+16]
		if info[flags]&flagIPv4 != 0 {
			raw = raw[12:]
		}
		addr, _ := netip.AddrFromSlice(raw)
		return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(info[portAt:]))
	}
	return ends{local: end(localAddr, localPort), remote: end(remoteAddr, remotePort)}, true
}

// parseAuthority returns the signer named by `codesign --display -vv`. The lines
// before it quote a path and an identifier, which whoever made the file chose.
// A chain that Apple anchors has three names, so a fourth is a forgery.
func parseAuthority(display string) string {
	var chain []string
	for line := range strings.Lines(display) {
		if name, ok := strings.CutPrefix(line, "Authority="); ok {
			chain = append(chain, strings.TrimSpace(name))
		}
	}
	if len(chain) != 3 || chain[2] != "Apple Root CA" {
		return ""
	}
	if chain[0] == "Software Signing" || chain[0] == "macOS Software Signing" {
		return "Apple"
	}
	return chain[0]
}

const codesign = "/usr/bin/codesign"

var runtimeFlag = regexp.MustCompile(`(?m)^CodeDirectory .*flags=0x[0-9a-f]+\([^)]*\bruntime\b`)

// Hardened reports whether a macOS binary is signed with the hardened runtime. Without
// that, Shield stops a debugger from attaching, but not from reading memory.
func Hardened(ctx context.Context, binary string) bool {
	display, err := exec.CommandContext(ctx, codesign, "--display", "-v", binary).CombinedOutput()
	return err == nil && runtimeFlag.Match(display)
}
