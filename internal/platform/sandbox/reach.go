package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Host is a name or an address, as ParseHost spells it, with a port. As a
// pattern, its name may start with "*.", and a port of zero stands for any.
type Host struct {
	Name string
	Port uint16
}

func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port)))
}

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// ParseHost reads HOST or HOST:PORT, in any spelling that could be dialled.
func ParseHost(text string) (h Host, err error) {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name, port = strings.Trim(text, "[]"), "0"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	h = Host{strings.ToLower(strings.TrimSuffix(name, ".")), uint16(number)}
	if address, invalid := netip.ParseAddr(name); invalid == nil {
		h.Name = address.Unmap().String()
	} else if !hostName.MatchString(h.Name) || len(h.Name) > 253 {
		err = invalid
	}
	if err != nil {
		return Host{}, fmt.Errorf("%.300q is not a host, such as example.com, *.example.com or example.com:443", text)
	}
	return h, nil
}

// HostOf returns the host of an HTTP or HTTPS URL, always with a port.
func HostOf(u *url.URL) (Host, error) {
	h, err := ParseHost(u.Host)
	if h.Port == 0 {
		h.Port = map[string]uint16{"http": 80, "https": 443}[u.Scheme]
	}
	return h, err
}

// Matches reports whether the pattern h covers other. One with no port, as in a
// question to the resolver, is covered by a pattern for any.
func (h Host) Matches(other Host) bool {
	suffix, wild := strings.CutPrefix(h.Name, "*")
	return (h.Port == other.Port || h.Port == 0 || other.Port == 0) && (h.Name == other.Name || wild && strings.HasSuffix(other.Name, suffix))
}

// IsLoopback reports whether h is this machine, with no need to look it up.
func (h Host) IsLoopback() bool {
	address, _ := netip.ParseAddr(h.Name)
	return h.Name == "localhost" || address.IsLoopback() || address.IsUnspecified()
}

// Reach says where a sandbox's connections may go.
type Reach struct {
	// Console is the gateway's own port, where a proof would be taken.
	Console Host
	// Egress, unless it is empty, names the only hosts allowed beyond loopback.
	Egress []Host
	// Relays are loopback ports that would lead round Egress: the person's proxies.
	Relays []Host
}

// The reasons for which Check refuses.
var (
	ErrConsole = errors.New("it is Yett's console, which is for the person, outside the sandbox")
	ErrEgress  = errors.New("this run may reach only the hosts that `yett run --egress` names")
)

// Check decides on a host. It dials nothing, and looks up only the console's name.
func (r Reach) Check(ctx context.Context, h Host) error {
	listed := slices.ContainsFunc(r.Egress, func(pattern Host) bool { return pattern.Matches(h) })
	relay := slices.ContainsFunc(r.Relays, func(proxy Host) bool { return proxy.IsLoopback() && proxy.Port == h.Port })
	switch {
	case h.Port == r.Console.Port && r.isConsole(ctx, h):
		return ErrConsole
	case len(r.Egress) > 0 && !listed && (!h.IsLoopback() || relay):
		return ErrEgress
	default:
		return nil
	}
}

// isConsole takes a host with the console's port. Any name can lead to loopback,
// so for a console there the port alone decides.
func (r Reach) isConsole(ctx context.Context, h Host) bool {
	if r.Console.IsLoopback() || h.IsLoopback() || h.Name == r.Console.Name {
		return true
	}
	address, err := netip.ParseAddr(h.Name)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", r.Console.Name)
	return slices.ContainsFunc(found, func(a netip.Addr) bool { return a.Unmap() == address })
}
