package httpcall

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/secret/mask"
)

// maxInflatedMessage bounds a compressed message, which must be whole before its
// new length can be stated. It is 16 times what gRPC's own clients take by default.
const maxInflatedMessage = 64 << 20

// askGRPC readies a request's headers for a gRPC server.
func askGRPC(header http.Header) {
	header.Set("Te", "trailers")
	header.Set("Grpc-Accept-Encoding", "identity")
	header.Del(grpcwire.OpenStreamHeader)
}

// messages masks a gRPC answer. Each message is a text of its own, so none waits for
// the next, and a mask has its secret's length, so a message stays well formed.
type messages struct {
	source io.Reader
	masker *mask.Masker
	// encoding is that of compressed messages, which are passed on uncompressed.
	encoding string
	current  io.Reader
}

func (m *messages) Read(p []byte) (int, error) {
	for {
		if m.current == nil {
			if err := m.next(); err != nil {
				return 0, err
			}
		}
		n, err := m.current.Read(p)
		if err == io.EOF {
			m.current, err = nil, nil
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

func (m *messages) next() error {
	prefix := make([]byte, grpcwire.PrefixSize)
	if _, err := io.ReadFull(m.source, prefix); err != nil {
		return err
	}
	var content io.Reader = &exactly{m.source, int64(binary.BigEndian.Uint32(prefix[1:]))}
	switch {
	case prefix[0] == 1 && m.encoding == "gzip":
		whole, err := inflateMessage(content)
		if err != nil {
			return err
		}
		prefix, content = binary.BigEndian.AppendUint32([]byte{0}, uint32(len(whole))), bytes.NewReader(whole)
	case prefix[0] != 0:
		return errors.New("a gRPC message is malformed, or compressed with something other than gzip, so it cannot be searched for secrets")
	}
	m.current = io.MultiReader(bytes.NewReader(prefix), m.masker.Reader(content))
	return nil
}

func inflateMessage(packed io.Reader) ([]byte, error) {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return nil, fmt.Errorf("a compressed gRPC message is damaged: %s", err.Error())
	}
	whole, err := io.ReadAll(io.LimitReader(r, maxInflatedMessage+1))
	if len(whole) > maxInflatedMessage {
		return nil, fmt.Errorf("a compressed gRPC message is over the limit of %d MiB: have the client send uncompressed", maxInflatedMessage>>20)
	}
	return whole, err
}

// exactly reads so many bytes, and fails if there are fewer.
type exactly struct {
	source io.Reader
	left   int64
}

func (e *exactly) Read(p []byte) (int, error) {
	if e.left == 0 {
		return 0, io.EOF
	}
	n, err := e.source.Read(p[:min(int64(len(p)), e.left)])
	if e.left -= int64(n); e.left == 0 {
		return n, io.EOF
	} else if err == io.EOF {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}
