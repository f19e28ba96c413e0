package process

import (
	"net/netip"
	"slices"
	"testing"
)

func TestParseProcArgsLeavesOutTheEnvironment(t *testing.T) {
	got := parseProcArgs([]byte("\x03\x00\x00\x00/usr/bin/node\x00\x00\x00node\x00\x00a.js\x00TOKEN=hidden\x00"))
	if !slices.Equal(got, []string{"node", "", "a.js"}) || parseProcArgs(nil) != nil {
		t.Errorf("got %q", got)
	}
}

func TestParseSocketInfo(t *testing.T) {
	for flags, host := range map[byte]netip.Addr{1: netip.MustParseAddr("127.0.0.1"), 2: netip.IPv6Loopback()} {
		info, raw := make([]byte, socketInfoSize), host.AsSlice()
		if _, isTCP := parseSocketInfo(info); isTCP {
			t.Error("another kind of socket is taken for TCP")
		}
		info[256], info[288] = 2, flags
		copy(info[264:], []byte{0x1f, 0x90, 0, 0, 0xc0, 0x01})
		copy(info[312-len(raw):], raw)
		copy(info[328-len(raw):], raw)
		if got, _ := parseSocketInfo(info); got != (ends{netip.AddrPortFrom(host, 49153), netip.AddrPortFrom(host, 8080)}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestParseAuthority(t *testing.T) {
	const (
		developer = "Developer ID Application: Example Ltd (ABCDE12345)"
		anchor    = "Authority=Developer ID Certification Authority\nAuthority=Apple Root CA\nTeamIdentifier=ABCDE12345\n"
	)
	for display, want := range map[string]string{
		"Identifier=agent\nAuthority=" + developer + "\n" + anchor:                developer,
		"Identifier=com.apple.ls\nAuthority=Software Signing\n" + anchor:          "Apple",
		"Identifier=com.apple.ls\nAuthority=macOS Software Signing\n" + anchor:    "Apple",
		"Identifier=x\nAuthority=Someone\nAuthority=" + developer + "\n" + anchor: "",
		"Identifier=a.out\nSignature=adhoc\n":                                     "",
		"Identifier=x\nAuthority=" + developer + "\n":                             "",
	} {
		if got := parseAuthority(display); got != want {
			t.Errorf("%q: got %q, want %q", display, got, want)
		}
	}
}

func TestRuntimeFlag(t *testing.T) {
	for flags, want := range map[string]bool{"0x10002(adhoc,runtime)": true, "0x10000(runtime)": true, "0x20002(adhoc,linker-signed)": false} {
		display := "Executable=/opt/runtime/yett\nCodeDirectory v=20500 size=1024 flags=" + flags + " hashes=20+2 location=embedded\n"
		if runtimeFlag.MatchString(display) != want {
			t.Errorf("%s is not read as %v", flags, want)
		}
	}
}
