package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// catchPort is where the sandbox's resolver listens. Connections to other machines
// are redirected there too, so that no second port is taken from the command.
const catchPort = 53

// raiseLoopback brings up the sandbox's only interface.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := unix.NewIfreq("lo") // The name is short enough.
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request); err != nil {
		return fmt.Errorf("setting up a network: %w", err)
	}
	// Root inside has no say over this network, and would lose its low ports.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return nil
}

// catchConnections redirects to catchPort whatever TCP or DNS is not for loopback.
// The namespace has no way out either way: this only makes such traffic work.
func catchConnections() error {
	// Closing it would wait for the kernel to settle, so it lasts as long as init.
	c, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	firewall = c
	table := c.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "yett"})
	chain := c.AddChain(&nftables.Chain{
		Name: "output", Table: table, Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest,
	})
	meta := func(key expr.MetaKey, value byte) []expr.Any {
		return []expr.Any{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{value}}}
	}
	field := func(base expr.PayloadBase, offset uint32, value []byte) []expr.Any {
		return []expr.Any{&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(value))}, &expr.Cmp{Register: 1, Data: value}}
	}
	port := binary.BigEndian.AppendUint16(nil, catchPort)
	leave := []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
	redirect := []expr.Any{&expr.Immediate{Register: 1, Data: port}, &expr.Redir{RegisterProtoMin: 1}}
	const destination4, destination6, destinationPort = 16, 24, 2
	for _, parts := range [][][]expr.Any{
		{meta(expr.MetaKeyNFPROTO, unix.NFPROTO_IPV4), field(expr.PayloadBaseNetworkHeader, destination4, []byte{127}), leave},
		{meta(expr.MetaKeyNFPROTO, unix.NFPROTO_IPV6), field(expr.PayloadBaseNetworkHeader, destination6, net.IPv6loopback), leave},
		{meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP), redirect},
		{meta(expr.MetaKeyL4PROTO, unix.IPPROTO_UDP), field(expr.PayloadBaseTransportHeader, destinationPort, port), redirect},
	} {
		rule := &nftables.Rule{Table: table, Chain: chain}
		for _, part := range parts {
			rule.Exprs = append(rule.Exprs, part...)
		}
		c.AddRule(rule)
	}
	if err := c.Flush(); err != nil {
		return fmt.Errorf("nftables: %w", err)
	}
	return routeToLoopback()
}

// firewall keeps the connection to nftables from being collected, and so closed.
var firewall *nftables.Conn //nolint:unused // It is only held.

// routeToLoopback is `ip route add local default dev lo`. Without a route, a
// connection fails before it can be redirected.
func routeToLoopback() error {
	c, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer c.Close()
	add := func(family uint8) error {
		const loopbackIndex = 1
		route, _ := binary.Append(nil, binary.NativeEndian, unix.RtMsg{ // It is of a fixed size.
			Family: family, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_STATIC, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL,
		})
		attributes := netlink.NewAttributeEncoder()
		attributes.Uint32(unix.RTA_OIF, loopbackIndex)
		device, err := attributes.Encode()
		header := netlink.Header{Type: unix.RTM_NEWROUTE, Flags: netlink.Request | netlink.Create | netlink.Acknowledge}
		_, refusal := c.Execute(netlink.Message{Header: header, Data: append(route, device...)})
		return errors.Join(err, refusal)
	}
	_ = add(unix.AF_INET6) // The kernel may have no IPv6.
	return add(unix.AF_INET)
}
