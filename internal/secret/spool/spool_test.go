package spool

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"example.com/yett/internal/action"
)

// chunk is the size of the pieces that age authenticates.
const chunk = 64 << 10

func noise() io.Reader { return rand.NewChaCha8([32]byte{}) }

func filled(t *testing.T, size int64) (*Body, []byte) {
	t.Helper()
	content, _ := io.ReadAll(io.LimitReader(noise(), size))
	dir := t.TempDir()
	b, err := Fill(dir, bytes.NewReader(content), size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	if names, _ := os.ReadDir(dir); len(names) > 0 {
		t.Errorf("the directory holds %v", names)
	}
	return b, content
}

func TestRoundTrip(t *testing.T) {
	for _, size := range []int64{0, 1, HeadSize, HeadSize + 1, HeadSize + chunk, 3*HeadSize + 7} {
		b, content := filled(t, size)
		if b.Describe() != action.BodyOf(content) || (b.tail != nil) != (size > HeadSize) || b.Check() != nil {
			t.Errorf("%d bytes: %+v, file %v, %v", size, b.Describe(), b.tail != nil, b.Check())
		}
		for _, n := range []int64{0, 10, 2 * HeadSize} {
			head := b.Head(int(n))
			if !bytes.Equal(head, content[:min(n, size, HeadSize)]) {
				t.Errorf("%d bytes: Head(%d) differs", size, n)
			}
			clear(head)
		}
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if got, err := io.ReadAll(b.Open()); err != nil || !bytes.Equal(got, content) {
					t.Errorf("%d bytes: read %d, %v", size, len(got), err)
				}
			})
		}
		wg.Wait()
	}
}

func TestLimit(t *testing.T) {
	for _, limit := range []int64{0, 10, HeadSize, 2 * HeadSize} {
		endless := &io.LimitedReader{R: noise(), N: math.MaxInt64}
		_, err := Fill(t.TempDir(), endless, limit)
		if read := math.MaxInt64 - endless.N; !errors.Is(err, ErrTooLarge) || read != limit+1 {
			t.Errorf("limit %d: read %d, %v", limit, read, err)
		}
	}
}

func TestBrokenUploadIsNoBody(t *testing.T) {
	for _, size := range []int64{10, 2 * HeadSize} {
		r := io.MultiReader(io.LimitReader(noise(), size), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := Fill(t.TempDir(), r, math.MaxInt64); !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrDisk) {
			t.Errorf("after %d bytes: %v", size, err)
		}
	}
}

func TestFileIsPrivateAndEncrypted(t *testing.T) {
	b, content := filled(t, HeadSize+chunk)
	raw, _ := io.ReadAll(io.NewSectionReader(b.tail.file, 0, b.tail.size))
	if len(raw) < chunk || bytes.Contains(raw, content[HeadSize:HeadSize+16]) {
		t.Error("the file is not the encrypted tail")
	}
	unlinked, err := createUnlinked(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer unlinked.Close()
	if _, err := os.Stat(unlinked.Name()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file kept its name: %v", err)
	}
	for _, f := range []*os.File{b.tail.file, unlinked} {
		if info, err := f.Stat(); err != nil || info.Mode() != 0o600 {
			t.Errorf("got %v, %v", info, err)
		}
	}
}

func TestEditedFileNeverReadsAsABody(t *testing.T) {
	const size, sealedChunk = HeadSize + 3*chunk, chunk + 16
	other, _ := filled(t, size)
	overwrite := func(s *sealedFile, at int64, with io.Reader) error {
		_, err := io.Copy(io.NewOffsetWriter(s.file, at), with)
		return err
	}
	for name, edit := range map[string]func(s *sealedFile) error{
		"header":         func(s *sealedFile) error { return overwrite(s, 30, strings.NewReader("????????")) },
		"last bytes":     func(s *sealedFile) error { return overwrite(s, s.size-8, strings.NewReader("????????")) },
		"emptied":        func(s *sealedFile) error { return s.file.Truncate(0) },
		"cut at a chunk": func(s *sealedFile) error { return s.file.Truncate(s.size - sealedChunk) },
		"chunk repeated": func(s *sealedFile) error {
			return overwrite(s, s.size-2*sealedChunk, io.NewSectionReader(s.file, s.size-3*sealedChunk, sealedChunk))
		},
		"another body's file": func(s *sealedFile) error {
			return overwrite(s, 0, io.NewSectionReader(other.tail.file, 0, other.tail.size))
		},
		"closed twice": func(s *sealedFile) error { return errors.Join(s.close(), s.close()) },
	} {
		b, content := filled(t, size)
		if err := edit(b.tail); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(b.Open())
		if !errors.Is(err, ErrDamaged) || !bytes.HasPrefix(content, got) || !errors.Is(b.Check(), ErrDamaged) {
			t.Errorf("%s: read %d bytes, %v", name, len(got), err)
		}
	}
}

func TestDiskErrors(t *testing.T) {
	if _, err := Fill(filepath.Join(t.TempDir(), "missing"), noise(), 2*HeadSize); !errors.Is(err, ErrDisk) {
		t.Errorf("with no directory: %v", err)
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	defer full.Close()
	err = (&sealedFile{file: full}).fill(strings.NewReader("body"))
	if !errors.Is(err, ErrDisk) || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("on a full disk: %v", err)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	const size = 32 << 20
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	b, err := Fill(t.TempDir(), io.LimitReader(noise(), size), size)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	r := b.Open()
	if _, err := io.CopyN(io.Discard, r, size-1); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(r)
	if after.HeapAlloc > before.HeapAlloc+2*HeadSize {
		t.Errorf("the heap grew from %d to %d bytes", before.HeapAlloc, after.HeapAlloc)
	}
}
