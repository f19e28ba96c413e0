package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"example.com/yett/internal/wire"
)

// DefaultListen is the console's usual address.
const DefaultListen = "127.0.0.1:9388"

// listeners are all that a node listens on.
type listeners struct {
	ports, socket, metrics []net.Listener
	origin                 *url.URL
}

// listen takes options that have passed Check.
func (on *listeners) listen(o Options) (err error) {
	if o.Public.URL != "" {
		on.origin, _ = wire.Origin(o.Public.URL)
		on.ports, err = one(net.Listen("tcp", o.Address()))
	} else if on.ports, err = listenLoopback(o.Listen); err == nil {
		on.origin = &url.URL{Scheme: "http", Host: "localhost:" + strconv.Itoa(on.ports[0].Addr().(*net.TCPAddr).Port)}
	}
	if err == nil {
		on.socket, err = one(listenSocket(o.Socket, o.Location.Home))
	}
	if err == nil && o.Metrics != "" {
		on.metrics, err = one(net.Listen("tcp", o.Metrics))
	}
	return err
}

func one(l net.Listener, err error) ([]net.Listener, error) {
	if err != nil {
		return nil, err
	}
	return []net.Listener{l}, nil
}

func (on *listeners) close() {
	for _, l := range slices.Concat(on.ports, on.socket, on.metrics) {
		_ = l.Close()
	}
}

// listenLoopback takes the port on both loopback addresses, since a browser may
// reach localhost by either, and whoever held the other could pose as Yett.
func listenLoopback(address string) ([]net.Listener, error) {
	if address == "" {
		if listeners, err := listenLoopback(DefaultListen); !errors.Is(err, syscall.EADDRINUSE) {
			return listeners, err
		}
		address = "127.0.0.1:0"
	}
	_, port, _ := net.SplitHostPort(address)
	for {
		v4, err := net.Listen("tcp4", "127.0.0.1:"+port)
		if err != nil {
			return nil, err
		}
		v6, err := net.Listen("tcp6", "[::1]:"+strconv.Itoa(v4.Addr().(*net.TCPAddr).Port))
		if err == nil {
			return []net.Listener{v4, v6}, nil
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			return []net.Listener{v4}, nil // The machine has no IPv6.
		}
		if _ = v4.Close(); port != "0" {
			return nil, err
		}
	}
}

// listenSocket makes a socket that only this user can open. One that was moved
// out of the home is for other users' agents, and opens to the gateway's group.
func listenSocket(path, home string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := wire.AtSocket(path, func(address string) (net.Conn, error) { return net.Dial("unix", address) }); err == nil {
			_ = conn.Close()
			return nil, fmt.Errorf("another program is serving on %s", path)
		}
		_ = os.Remove(path) // Listen says so if it is still there.
	}
	l, err := wire.AtSocket(path, func(address string) (*net.UnixListener, error) {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
		if err == nil {
			// Another address will be gone by then. The next start clears the socket away.
			l.SetUnlinkOnClose(address == path)
		}
		return l, err
	})
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o600)
	if filepath.Dir(path) != home {
		mode = 0o660
	}
	if err := os.Chmod(path, mode); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}
