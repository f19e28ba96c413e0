package httpcall

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	awsChunked     = "aws-chunked"
	unsignedChunks = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	decodedLength  = "X-Amz-Decoded-Content-Length"
)

var errChunks = errors.New("the aws-chunked body is malformed")

// unsignChunks takes the signatures, which a tool made with its placeholder key,
// out of an aws-chunked body, and returns the payload hash of what is left. S3
// has unsigned chunks only for bodies that end in a checksum, so the others
// become plain bodies.
func (x *exchange) unsignChunks(claimed string) (string, error) {
	if claimed == unsignedChunks {
		return claimed, nil
	}
	header := x.request.Header
	chunks := &chunkReader{wire: bufio.NewReader(x.body.source), framed: strings.HasSuffix(claimed, "-TRAILER")}
	x.body.source, x.body.length = chunks, -1
	if chunks.framed {
		return unsignedChunks, nil
	}
	length, err := strconv.ParseUint(header.Get(decodedLength), 10, 63)
	if err != nil {
		return "", fmt.Errorf("an aws-chunked body needs its length in %s", decodedLength)
	}
	x.body.length = int64(length)
	header.Del(decodedLength)
	others := slices.DeleteFunc(codings(header), func(c string) bool { return c == awsChunked })
	if header.Del("Content-Encoding"); len(others) > 0 {
		header.Set("Content-Encoding", strings.Join(others, ","))
	}
	return unsignedPayload, nil
}

// A chunkReader reads a signed aws-chunked body and returns its data, framed
// again without signatures if framed is set.
type chunkReader struct {
	wire    *bufio.Reader
	framed  bool
	framing bytes.Buffer
	left    uint64 // of the current chunk
	begun   bool
	done    bool
}

func (c *chunkReader) Read(p []byte) (int, error) {
	if c.left == 0 && !c.done {
		if err := c.nextChunk(); err != nil {
			return 0, err
		}
	}
	if c.framed && c.framing.Len() > 0 {
		return c.framing.Read(p)
	}
	if c.framing.Reset(); c.done {
		return 0, io.EOF
	}
	n, err := c.wire.Read(p[:min(uint64(len(p)), c.left)])
	c.left -= uint64(n)
	return n, unexpected(err)
}

func (c *chunkReader) nextChunk() error {
	if c.begun {
		if line, err := c.line(); err != nil || line != "" {
			return errChunks
		}
		c.framing.WriteString("\r\n")
	}
	c.begun = true
	line, err := c.line()
	if err != nil {
		return errChunks
	}
	size, _, _ := strings.Cut(line, ";")
	if c.left, err = strconv.ParseUint(size, 16, 63); err != nil {
		return errChunks
	}
	c.framing.WriteString(size + "\r\n")
	if c.done = c.left == 0; c.done {
		return c.readTrailer()
	}
	return nil
}

func (c *chunkReader) readTrailer() error {
	const maxLines = 16
	for range maxLines {
		line, err := c.line()
		switch {
		case errors.Is(err, io.EOF):
			c.framing.WriteString("\r\n")
			return nil
		case err != nil:
			return errChunks
		case line != "" && !strings.HasPrefix(line, "x-amz-trailer-signature:"):
			c.framing.WriteString(line + "\r\n")
		}
	}
	return errChunks
}

func (c *chunkReader) line() (string, error) {
	line, err := c.wire.ReadSlice('\n')
	return strings.TrimRight(string(line), "\r\n"), err
}
