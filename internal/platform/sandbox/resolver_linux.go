package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"example.com/yett/internal/platform/sandbox/layout"
)

const (
	lookupTimeout = 10 * time.Second
	// maxLookups bounds the queries that are answered at once.
	maxLookups = 256
)

// standInRange is set aside for tests of networks, so that no real host is in it.
var standInRange = netip.MustParsePrefix("198.18.0.0/15")

// replaceResolver sends every name but the machine's own to the sandbox's
// resolver, those in /etc/hosts included, or their connections would be nameless.
func replaceResolver(l *layout.Layout) {
	const why = "the sandbox's own, which has `yett run` look names up"
	machine, _ := os.Hostname()
	l.Replace("/etc/resolv.conf", []byte("nameserver 127.0.0.1\noptions timeout:15 attempts:1\n"), why)
	l.Replace("/etc/hosts", fmt.Appendf(nil, "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 %s\n", machine), why)
}

// A resolver gives each name an address of its own, so that a connection to that
// address says which name was meant.
type resolver struct {
	network Network
	slots   chan struct{}

	mu        sync.Mutex
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
	last      netip.Addr
}

func newResolver(network Network) *resolver {
	return &resolver{
		network: network, slots: make(chan struct{}, maxLookups),
		addresses: map[string]netip.Addr{}, names: map[netip.Addr]string{}, last: standInRange.Addr(),
	}
}

// standIn returns a name's address. When the range is used up, the oldest goes.
func (r *resolver) standIn(name string) netip.Addr {
	r.mu.Lock()
	defer r.mu.Unlock()
	if address, ok := r.addresses[name]; ok {
		return address
	}
	if r.last = r.last.Next(); !standInRange.Contains(r.last) {
		r.last = standInRange.Addr().Next()
	}
	delete(r.addresses, r.names[r.last])
	r.addresses[name], r.names[r.last] = r.last, name
	return r.last
}

// hostAt returns the name that an address stands for, or else the address.
func (r *resolver) hostAt(address netip.Addr) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name, ok := r.names[address]; ok {
		return name
	}
	return address.String()
}

func (r *resolver) servePackets(ctx context.Context, conn net.PacketConn) {
	for {
		query := make([]byte, 1500)
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		r.slots <- struct{}{}
		go func() {
			defer func() { <-r.slots }()
			if reply := r.answer(ctx, query[:n], "udp"); reply != nil {
				_, _ = conn.WriteTo(reply, from)
			}
		}()
	}
}

func (r *resolver) serveStream(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	for {
		_ = conn.SetDeadline(time.Now().Add(2 * lookupTimeout))
		query, err := readFramed(conn)
		if err != nil || writeFramed(conn, r.answer(ctx, query, "tcp")) != nil {
			return
		}
	}
}

func readFramed(r io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func writeFramed(w io.Writer, message []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
	return err
}

// answer returns the reply to a query, or nil if it is none.
func (r *resolver) answer(ctx context.Context, query []byte, transport string) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	question, questionErr := parser.Question()
	if err != nil || questionErr != nil || header.Response {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	// It is built anew, so that nothing but the question can be passed on.
	reply := dnsmessage.Message{Header: dnsmessage.Header{ID: header.ID, RecursionDesired: true}, Questions: []dnsmessage.Question{question}}
	switch {
	case strings.HasSuffix(name, ".arpa"): // Programs ask these of the addresses that were made up here.
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		var address netip.Addr
		if address, reply.RCode = r.addressOf(ctx, name); address.IsValid() {
			record := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60}
			reply.Answers = []dnsmessage.Resource{{Header: record, Body: &dnsmessage.AResource{A: address.As4()}}}
		}
	case question.Type != dnsmessage.TypeAAAA && !isLocalhost(name) && r.network.LooksUp(name):
		if answer, err := forward(ctx, reply, transport); err == nil {
			return answer
		}
		reply.RCode = dnsmessage.RCodeServerFailure
	}
	reply.Response, reply.RecursionAvailable = true, true
	packed, _ := reply.Pack()
	return packed
}

func isLocalhost(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

func (r *resolver) addressOf(ctx context.Context, name string) (netip.Addr, dnsmessage.RCode) {
	if isLocalhost(name) {
		return loopback4, dnsmessage.RCodeSuccess
	} else if !r.network.LooksUp(name) {
		return r.standIn(name), dnsmessage.RCodeSuccess
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return netip.Addr{}, dnsmessage.RCodeNameError
	} else if err != nil {
		return netip.Addr{}, dnsmessage.RCodeServerFailure
	}
	// A program may want to listen on such a name.
	if i := slices.IndexFunc(found, func(a netip.Addr) bool { return a.Unmap().Is4() && a.IsLoopback() }); i >= 0 {
		return found[i].Unmap(), dnsmessage.RCodeSuccess
	}
	return r.standIn(name), dnsmessage.RCodeSuccess
}

var nameServer = regexp.MustCompile(`(?m)^nameserver\s+(\S+)`)

// forward asks the machine's name server for records that hold no address, such
// as SRV and TXT.
func forward(ctx context.Context, query dnsmessage.Message, transport string) ([]byte, error) {
	server := "127.0.0.1"
	config, _ := os.ReadFile("/etc/resolv.conf")
	if match := nameServer.FindSubmatch(config); match != nil {
		server = string(match[1])
	}
	packed, err := query.Pack()
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, transport, net.JoinHostPort(server, "53"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if transport == "tcp" {
		_ = writeFramed(conn, packed) // Reading meets the same error.
		return readFramed(conn)
	}
	_, _ = conn.Write(packed)
	answer := make([]byte, 1500)
	n, err := conn.Read(answer)
	return answer[:n], err
}
