package credential

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// metadata lists the clouds' metadata services that are not link-local.
var metadata = []netip.Prefix{
	netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba
	netip.MustParsePrefix("168.63.129.16/32"),       // Azure
	netip.MustParsePrefix("192.0.0.192/32"),         // Oracle
	netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle
	netip.MustParsePrefix("fd00:ec2::/64"),          // AWS
	netip.MustParsePrefix("fd20:ce::254/128"),       // Google
}

// nat64 addresses stand for the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

var errCleartext = errors.New("plain HTTP is allowed only on loopback: use https")

// CheckAddr reports why a secret may not be sent to addr, if it may not.
// Cleartext says that the connection would not be encrypted.
func CheckAddr(addr netip.Addr, cleartext bool) error {
	addr = addr.Unmap().WithZone("")
	if cleartext && !addr.IsLoopback() {
		return errCleartext
	}
	if nat64.Contains(addr) {
		addr, _ = netip.AddrFromSlice(addr.AsSlice()[12:])
	}
	if addr.IsLinkLocalUnicast() || slices.ContainsFunc(metadata, func(p netip.Prefix) bool { return p.Contains(addr) }) {
		return fmt.Errorf("%s is a link-local or cloud metadata address, to which no credential goes", addr)
	}
	if !addr.IsGlobalUnicast() && !addr.IsLoopback() {
		return fmt.Errorf("%s is not the address of one host", addr)
	}
	return nil
}

// checkHost is CheckAddr as far as a canonical host can tell. What a name
// resolves to is checked when it is dialled.
func checkHost(host string, cleartext bool) error {
	if addr, err := netip.ParseAddr(host); err == nil {
		return CheckAddr(addr, cleartext)
	}
	if cleartext && !strings.HasSuffix("."+host, ".localhost") {
		return errCleartext
	}
	return nil
}
