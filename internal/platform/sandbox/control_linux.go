package sandbox

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/platform/sandbox/layout"
)

// An order is what init is asked to do: start the command, once, and after that
// make sockets, which belong to the network namespace of whoever made them.
type order struct {
	// Start comes with the command's three standard files, and a file with its spec.
	Start  bool    `json:",omitempty"`
	Socket *[3]int `json:",omitempty"`
}

// A spec is all that init needs to know.
type spec struct {
	Args, Env  []string
	Dir        string
	Mounts     []layout.Mount
	Foreground bool
	// Ignored are the signals that the command inherits as ignored.
	Ignored []unix.Signal
}

// A report answers an order, or says that the command has stopped or ended.
type report struct {
	// Failure is the kernel's refusal of the sandbox, and Fault any other error.
	Failure, Fault string           `json:",omitempty"`
	NotStarted     *StartError      `json:",omitempty"`
	Warning        string           `json:",omitempty"`
	Status         *unix.WaitStatus `json:",omitempty"`
}

// A link carries messages between Start's caller and init, each with any
// descriptors, and with a process id that the kernel translates.
type link struct{ conn *net.UnixConn }

// newLink returns one end of a link, and the file for the other.
func newLink() (link, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return link{}, nil, err
	}
	near, far := os.NewFile(uintptr(fds[0]), "link"), os.NewFile(uintptr(fds[1]), "link")
	defer near.Close()
	l, err := linkOn(near)
	if err = errors.Join(err, unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1)); err != nil {
		return link{}, nil, errors.Join(err, far.Close())
	}
	return l, far, nil
}

func linkOn(file *os.File) (link, error) {
	conn, err := net.FileConn(file)
	unixConn, _ := conn.(*net.UnixConn)
	return link{unixConn}, err
}

// send takes attachments made by unix.UnixRights or unix.UnixCredentials.
func (l link) send(message any, attachments []byte) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, _, err = l.conn.WriteMsgUnix(data, attachments, nil)
	}
	return err
}

func (l link) receive(message any) (fds []int, pid int, err error) {
	data, attachments := make([]byte, 16<<10), make([]byte, 256)
	n, attached, _, _, err := l.conn.ReadMsgUnix(data, attachments)
	if err != nil {
		return nil, 0, err
	} else if n == 0 {
		return nil, 0, io.EOF
	}
	parts, err := unix.ParseSocketControlMessage(attachments[:attached])
	for _, part := range parts {
		if rights, err := unix.ParseUnixRights(&part); err == nil {
			fds = rights
		} else if sender, err := unix.ParseUnixCredentials(&part); err == nil {
			pid = int(sender.Pid)
		}
	}
	return fds, pid, errors.Join(err, json.Unmarshal(data[:n], message))
}
