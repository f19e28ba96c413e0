package httpcall

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/secret/mask"
)

// store serves one object as S3 does, to a tool.
func store(t *testing.T, coding string, object []byte, pairs ...string) (*Response, string, error) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", coding)
		w.Header().Set("Content-Length", strconv.Itoa(len(object)))
		w.Header().Set("X-Amz-Checksum-Crc32", "AAAAAA==")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object))
	})
	call := g.call("GET", "/", pairs...)
	call.AsStored = true
	return g.try(t.Context(), call)
}

// digits is text that compresses to about half its size.
func digits(size int) []byte {
	random := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return hex.AppendEncode(nil, random)
}

func TestAStoredObjectArrivesAsItWasStored(t *testing.T) {
	for packer, coding := range map[string]string{"gzip": "gzip", "zlib": "deflate", "flate": "deflate", "br": "br", "zstd": "zstd"} {
		object := compress(packer, digits(100_000))
		response, body, err := store(t, coding, object)
		if err != nil || body != string(object) || response.Length != int64(len(object)) ||
			response.Header.Get("Content-Encoding") != coding || response.Header.Get("X-Amz-Checksum-Crc32") == "" {
			t.Errorf("%s: got %d of %d bytes, %+v, %v", packer, len(body), len(object), response, err)
		}
		response, body, err = store(t, coding, compress(packer, []byte("key: "+token)))
		if err != nil || body != "key: "+maskedToken || response.Header.Get("Content-Encoding")+response.Header.Get("X-Amz-Checksum-Crc32") != "" {
			t.Errorf("%s, with a secret: got %q, %+v, %v", packer, body, response, err)
		}
	}
}

func TestOnlyARangeOfAWholeStoredObjectCanBeSearched(t *testing.T) {
	object := compress("gzip", digits(100_000))
	if _, body, err := store(t, "gzip", object, "Range", "bytes=0-8388607"); err != nil || body != string(object) {
		t.Errorf("all of it: got %d bytes, %v", len(body), err)
	}
	for _, spec := range []string{"0-99", "9000-"} {
		if _, _, err := store(t, "gzip", object, "Range", "bytes="+spec); !errors.Is(err, errUnmaskableRange) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
	if _, _, err := store(t, "gzip", compress("gzip", []byte(token)), "Range", "bytes=0-"); !errors.Is(err, errUnmaskableRange) {
		t.Errorf("with a secret: got %v", err)
	}
}

func TestWhatFollowsAStoredStreamStaysBehind(t *testing.T) {
	_, body, err := store(t, "deflate", slices.Concat(compress("zlib", []byte("first")), compress("zlib", []byte(token))))
	if err != nil || body != "first" {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestALargeStoredObjectIsCutBeforeASecret(t *testing.T) {
	clean := digits(3 * lookAhead)
	for packer, step := range map[string]decoder{"flate": inflate, "br": decoders["br"], "zstd": decoders["zstd"]} {
		object := compress(packer, slices.Concat(clean, []byte(token), clean[:100_000]))
		vetted, _ := asStored(bytes.NewReader(object), step, mask.New("another secret"))
		if got, err := io.ReadAll(vetted); err != nil || !bytes.Equal(got, object) {
			t.Errorf("%s, with no secret: got %d of %d bytes, %v", packer, len(got), len(object), err)
		}
		vetted, _ = asStored(bytes.NewReader(object), step, mask.New(token))
		got, err := io.ReadAll(vetted)
		shown, _ := io.ReadAll(newInflater(bytes.NewReader(got), step))
		if !errors.Is(err, errPackedSecret) || len(shown) < lookAhead || !bytes.HasPrefix(clean, shown) {
			t.Errorf("%s: %d bytes could be unpacked, then %v", packer, len(shown), err)
		}
	}
}

func TestEndlessPaddingIsNotHeld(t *testing.T) {
	const emptyBlock = "\x00\x00\x00\xff\xff"
	padding := strings.NewReader(strings.Repeat(emptyBlock, maxHeld))
	if _, unpacked := asStored(padding, inflate, mask.New(token)); !unpacked || padding.Len() == 0 {
		t.Errorf("unpacked: %t, with %d bytes unread", unpacked, padding.Len())
	}
}
