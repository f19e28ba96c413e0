package mask

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(content)
	_ = w.Close()
	return out.Bytes()
}

func tarred(content []byte) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_ = w.WriteHeader(&tar.Header{Name: "job.log", Size: int64(len(content))})
	_, _ = w.Write(content)
	_ = w.Close()
	return out.Bytes()
}

func zipped(method uint16, content []byte) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, content := range [][]byte{[]byte("the first step"), nil, content} {
		file, _ := w.CreateHeader(&zip.FileHeader{Name: "step.txt", Method: method})
		_, _ = file.Write(content)
	}
	_ = w.Close()
	return out.Bytes()
}

func TestAnArchiveIsSearched(t *testing.T) {
	log := bytes.Repeat([]byte("a line of a log\n"), 5000)
	for name, pack := range map[string]func([]byte) []byte{
		"gz":              gzipped,
		"second member":   func(p []byte) []byte { return append(gzipped(log), gzipped(p)...) },
		"cut short":       func(p []byte) []byte { packed := gzipped(p); return packed[:len(packed)-6] },
		"tar.gz":          func(p []byte) []byte { return gzipped(tarred(p)) },
		"gz in a tar":     func(p []byte) []byte { return tarred(gzipped(p)) },
		"zip":             func(p []byte) []byte { return zipped(zip.Deflate, p) },
		"stored zip":      func(p []byte) []byte { return zipped(zip.Store, p) },
		"tar.gz in a zip": func(p []byte) []byte { return zipped(zip.Deflate, gzipped(tarred(p))) },
	} {
		m, clean := New(key), pack(log)
		if got, err := io.ReadAll(m.Archives(iotest.HalfReader(bytes.NewReader(clean)))); err != nil || !bytes.Equal(got, clean) {
			t.Errorf("%s, clean: got %d of %d bytes, %v", name, len(got), len(clean), err)
		}
		got, err := io.ReadAll(m.Archives(bytes.NewReader(pack(slices.Concat(log, []byte(key), log)))))
		if !errors.Is(err, ErrSecretInArchive) || len(got) > 0 || m.Count() != 1 {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
}

func TestALargeArchiveStreamsUpToItsSecret(t *testing.T) {
	random := make([]byte, 3*archiveLag)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	archive := gzipped(slices.Concat(random, []byte(b64(key)), random))
	if got, err := io.ReadAll(New("another secret").Archives(bytes.NewReader(archive))); err != nil || !bytes.Equal(got, archive) {
		t.Errorf("with no secret: got %d of %d bytes, %v", len(got), len(archive), err)
	}
	got, err := io.ReadAll(New(key).Archives(bytes.NewReader(archive)))
	if !errors.Is(err, ErrSecretInArchive) || len(got) < archiveLag || len(got) > len(random) {
		t.Errorf("got %d bytes, then %v", len(got), err)
	}
}

func TestAnArchiveThatCannotBeSearchedIsCut(t *testing.T) {
	nested := []byte("nothing secret")
	for range maxNesting + 1 {
		nested = gzipped(nested)
	}
	for name, archive := range map[string][]byte{
		"nested": nested,
		"bomb":   gzipped(bytes.Repeat(gzipped(make([]byte, 1<<20)), 100)),
	} {
		if _, err := io.ReadAll(New(key).Archives(bytes.NewReader(archive))); !errors.Is(err, errArchiveLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
