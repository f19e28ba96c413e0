package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	// DefaultListen is the console's usual address.
	DefaultListen = "127.0.0.1:9388"
	// maxSocketPath is macOS's limit, less the closing zero byte.
	maxSocketPath = 103
)

// listenLoopback takes the port on both loopback addresses, since a browser may
// reach localhost by either, and whoever held the other could pose as Yett.
func listenLoopback(address string) ([]net.Listener, error) {
	if address == "" {
		if listeners, err := listenLoopback(DefaultListen); !errors.Is(err, syscall.EADDRINUSE) {
			return listeners, err
		}
		address = "127.0.0.1:0"
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as %s", address, DefaultListen)
	}
	if host != "localhost" && host != "127.0.0.1" && host != "::1" {
		return nil, fmt.Errorf("%s is not localhost: to listen beyond it, give --url with certificate files or a trusted proxy", address)
	}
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
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket's path %s is over the limit of %d bytes: set YETT_SOCKET to a shorter one", path, maxSocketPath)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
			return nil, fmt.Errorf("another program is serving on %s", path)
		}
		_ = os.Remove(path) // Listen says so if it is still there.
	}
	l, err := net.Listen("unix", path)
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
