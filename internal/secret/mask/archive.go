package mask

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	zipMagic  = "PK\x03\x04"
	tarMagic  = "ustar"
	tarOffset = 257

	// archiveLag is how far what is handed on stays behind what has been read. It is
	// more than the decompressors and their buffers can hold, at every depth.
	archiveLag = 1 << 20
	window     = 32 << 10
	maxNesting = 4
	// maxUnpacked is how many times its size an archive may unpack to. One layer
	// of deflate cannot reach it.
	maxUnpacked = 1100
)

// Why an archive was cut off.
var (
	ErrSecretInArchive = errors.New("the archive holds a stored secret, which cannot be masked there, so Yett cut it off before that point")
	errArchiveLimit    = fmt.Errorf("the archive was cut off, since Yett could not search it for secrets: it is nested more than %d deep, or unpacks to over %d times its size", maxNesting, maxUnpacked)
)

// Archives returns what r does. If that is a gzip, zip or tar file, it is unpacked
// and searched on the way, with the archives inside it, and the reader fails short
// of the first secret.
func (m *Masker) Archives(r io.Reader) io.Reader { return &sniffer{masker: m, source: r} }

type sniffer struct {
	masker  *Masker
	source  io.Reader
	decided bool
}

func (s *sniffer) Read(p []byte) (int, error) {
	if s.decided || len(p) == 0 {
		return s.source.Read(p)
	}
	s.decided = true
	buf := p
	if len(p) < len(zipMagic) {
		buf = make([]byte, len(zipMagic))
	}
	n, err := s.source.Read(buf)
	for err == nil && n < len(zipMagic) && (strings.HasPrefix(zipMagic, string(buf[:n])) || strings.HasPrefix(gzipMagic, string(buf[:n]))) {
		var more int
		more, err = s.source.Read(buf[n:])
		n += more
	}
	archive := isArchive(buf[:n])
	if !archive && n <= len(p) {
		return copy(p, buf[:n]), err
	}
	if err != nil {
		s.source = failed{err}
	}
	s.source = io.MultiReader(bytes.NewReader(bytes.Clone(buf[:n])), s.source)
	if archive {
		s.source = newArchiveReader(s.masker, s.source)
	}
	return s.source.Read(p)
}

type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }

func isArchive(start []byte) bool {
	return bytes.HasPrefix(start, []byte(gzipMagic)) || bytes.HasPrefix(start, []byte(zipMagic)) ||
		len(start) > tarOffset && bytes.HasPrefix(start[tarOffset:], []byte(tarMagic))
}

// An archiveReader hands on an archive's own bytes, once they have been searched.
// It reads no directory. It searches every byte as it stands, and unpacks from
// wherever a gzip header or a zip entry begins, for as long as that works.
type archiveReader struct {
	masker *Masker
	intake intake
	// layers holds the archive, then what is being unpacked from it, and so on.
	layers   []*layer
	depth    int
	unpacked int64
	err      error
}

// An intake keeps what has been read of its source until that is handed on.
type intake struct {
	source io.Reader
	held   bytes.Buffer
	taken  int64
	err    error
}

func (in *intake) Read(p []byte) (n int, _ error) {
	if in.err == nil && in.held.Len() > 8*archiveLag {
		in.err = errArchiveLimit // It goes on without giving any content.
	}
	if in.err == nil {
		n, in.err = in.source.Read(p)
		in.held.Write(p[:n])
		in.taken += int64(n)
	}
	return n, in.err
}

// A layer is one text being searched. Its parts are used again for the next at
// the same depth, since a zip file may have a great many entries.
type layer struct {
	text    *bufio.Reader
	search  *Stream
	gzip    gzip.Reader
	deflate io.Reader
}

func newArchiveReader(m *Masker, source io.Reader) *archiveReader {
	a := &archiveReader{masker: m, intake: intake{source: source}}
	a.layerAt(0).text.Reset(&a.intake)
	return a
}

func (a *archiveReader) layerAt(depth int) *layer {
	if depth == len(a.layers) {
		a.layers = append(a.layers, &layer{text: bufio.NewReaderSize(nil, window), search: a.masker.Search()})
	}
	return a.layers[depth]
}

func (a *archiveReader) Read(p []byte) (int, error) {
	held := &a.intake.held
	for a.err == nil && held.Len() < archiveLag+window {
		a.err = a.advance()
	}
	switch {
	case a.err == nil:
		return held.Read(p[:min(len(p), held.Len()-archiveLag)])
	case errors.Is(a.err, io.EOF):
		return held.Read(p)
	default:
		return 0, a.err
	}
}

// advance searches a piece of the innermost layer. It returns io.EOF once the whole
// archive has been found clean.
func (a *archiveReader) advance() error {
	l := a.layers[a.depth]
	piece, err := l.text.Peek(zipHeaderSize)
	ended := err != nil // A layer that is damaged or cut short has no more to search.
	size, packed := len(piece), false
	if !ended {
		piece, _ = l.text.Peek(l.text.Buffered())
		size, packed = nextPacked(piece)
	}
	l.search.Next(piece[:size], ended)
	_, _ = l.text.Discard(size)
	a.unpacked += int64(size)

	switch {
	case l.search.Found():
		a.masker.count.Add(1)
		return ErrSecretInArchive
	case a.unpacked > maxUnpacked*(a.intake.taken+window):
		return errArchiveLimit
	case ended && a.depth == 0:
		return err
	case ended:
		a.depth--
	case packed && size == 0:
		return a.unpack(l.text)
	}
	return nil
}

// The local header of a zip entry (APPNOTE 4.3.7).
const (
	zipHeaderSize = 30
	zipDeflated   = 8
)

// nextPacked returns how many of piece's bytes come before anything packed, and
// whether something packed follows them.
func nextPacked(piece []byte) (size int, packed bool) {
	size = len(piece) - len(zipMagic) + 1
	for _, magic := range []string{zipMagic, gzipMagic} {
		if at := bytes.Index(piece[:size+len(magic)-1], []byte(magic)); at >= 0 {
			size, packed = at, true
		}
	}
	return size, packed
}

// unpack opens a layer on the gzip member or zip entry with which from begins. If
// it is not one after all, it reads past the magic number and no further.
func (a *archiveReader) unpack(from *bufio.Reader) error {
	header, _ := from.Peek(zipHeaderSize)
	isZip := header[0] == zipMagic[0]
	// By chance, binary data has gzip's magic number every 16 MiB, but seldom
	// with valid flags and a known level.
	if isZip && binary.LittleEndian.Uint16(header[8:]) != zipDeflated || !isZip && (header[3] >= 0x20 || header[8]&^6 != 0) {
		a.layers[a.depth].search.Next(header[:1], false)
		_, _ = from.Discard(1)
		return nil
	}
	if a.depth == maxNesting {
		return errArchiveLimit
	}
	a.depth++
	inner := a.layerAt(a.depth)
	switch {
	case isZip:
		_, _ = from.Discard(zipHeaderSize + int(binary.LittleEndian.Uint16(header[26:])) + int(binary.LittleEndian.Uint16(header[28:])))
		if inner.deflate == nil {
			inner.deflate = flate.NewReader(from)
		} else {
			_ = inner.deflate.(flate.Resetter).Reset(from, nil) // It cannot fail.
		}
		inner.text.Reset(inner.deflate)
	case inner.gzip.Reset(from) == nil:
		inner.gzip.Multistream(false)
		inner.text.Reset(&inner.gzip)
	default:
		a.depth--
	}
	return nil
}
