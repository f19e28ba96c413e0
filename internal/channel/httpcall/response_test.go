package httpcall

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"example.com/yett/internal/channel"
)

func compress(coding string, data []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zlib":
		w = zlib.NewWriter(&out)
	case "flate":
		w, _ = flate.NewWriter(&out, flate.BestSpeed)
	case "br":
		w = brotli.NewWriterLevel(&out, 2)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	}
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func serveEncoded(t *testing.T, coding string, body []byte) *target {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if asked := r.Header.Get("Accept-Encoding"); asked != "identity" {
			t.Errorf("the target was asked for %q", asked)
		}
		w.Header().Set("Content-Encoding", coding)
		_, _ = w.Write(body)
	})
}

func TestACompressedEchoIsMasked(t *testing.T) {
	echo := []byte("key: " + token)
	for coding, body := range map[string][]byte{
		"gzip": compress("gzip", echo), "deflate": compress("zlib", echo), "Deflate": compress("flate", echo),
		"br": compress("br", echo), "zstd": compress("zstd", echo), "gzip, br": compress("br", compress("gzip", echo)),
	} {
		g := serveEncoded(t, coding, body)
		response, got := g.do(t, g.call("GET", "/", "Accept-Encoding", "compress"))
		if h := response.Header; got != "key: "+maskedToken || response.Length != -1 || h.Get("Content-Encoding")+h.Get("Content-Length") != "" {
			t.Errorf("%s: got %q, %+v", coding, got, response)
		}
	}
}

func TestALabelIsNoCompression(t *testing.T) {
	for _, label := range []string{"none", "UTF-8", "aws-chunked"} {
		g := serveEncoded(t, label, []byte(token))
		if _, got := g.do(t, g.call("GET", "/")); got != maskedToken {
			t.Errorf("%s: got %q", label, got)
		}
	}
}

func TestWhatCannotBeDecodedIsRefused(t *testing.T) {
	for _, coding := range []string{"compress", "gzip, gzip, gzip", "gzip", "zstd"} {
		g := serveEncoded(t, coding, []byte("not compressed at all"))
		if _, body, err := g.try(t.Context(), g.call("GET", "/")); err == nil || channel.NotSent(err) || body != "" {
			t.Errorf("%s: got %q, %v", coding, body, err)
		}
	}
}

func TestACompressionBombIsCutOff(t *testing.T) {
	g := serveEncoded(t, "gzip, gzip", compress("gzip", bytes.Repeat(compress("gzip", make([]byte, 1<<20)), 4096)))
	response, err := g.client.Do(t.Context(), g.call("GET", "/"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if n, err := io.Copy(io.Discard, response.Body); !errors.Is(err, errBomb) || n > freeInflation+1<<20 {
		t.Errorf("read %d bytes, then %v", n, err)
	}
}

func TestRangesCannotSplitAnEcho(t *testing.T) {
	padding := strings.Repeat("0123456789", 500)
	content, masked := padding+token+padding, padding+maskedToken+padding
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	})
	size := len(content)
	ranges := map[string][2]int{"0-0": {0, 0}, "5010-": {5010, size - 1}, "-5005": {size - 5005, size - 1}, "-99999": {0, size - 1}, "10000-99999": {10000, size - 1}}
	for at := 4995; at < 5025; at += 3 {
		ranges[fmt.Sprintf("%d-%d", at, at+2)] = [2]int{at, at + 2}
	}
	for spec, want := range ranges {
		response, body := g.do(t, g.call("GET", "/", "range", "bytes="+spec))
		stated := fmt.Sprintf("bytes %d-%d/%d", want[0], want[1], size)
		if body != masked[want[0]:want[1]+1] || response.Header.Get("Content-Range") != stated || response.Length != int64(len(body)) {
			t.Errorf("%s: got %.40q, %+v", spec, body, response)
		}
	}
	for spec, status := range map[string]int{"5000-5003,5004-5007": 200, "5000 - 5003": 200, "10020-": 416, "99999-": 416} {
		if response, body := g.do(t, g.call("GET", "/", "Range", "bytes="+spec)); response.StatusCode != status || status == 200 && body != masked {
			t.Errorf("%s: got %d, %.40q", spec, response.StatusCode, body)
		}
	}
	if _, body, err := g.try(t.Context(), g.call("POST", "/", "Range", "bytes=5000-5003")); !errors.Is(err, errUnmaskableRange) {
		t.Errorf("POST: got %q, %v", body, err)
	}
}

func TestAServerThatCapsItsPartsCannotSplitAnEcho(t *testing.T) {
	content := strings.Repeat(".", 5000) + token + strings.Repeat(".", 5000)
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", "bytes="+r.URL.RawQuery)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	})
	response, body := g.do(t, g.call("GET", "/?0-5018", "Range", "bytes=0-"))
	if body == "" || strings.Trim(body, ".") != "" || response.Header.Get("Content-Range") != fmt.Sprintf("bytes 0-%d/10020", len(body)-1) {
		t.Errorf("got %q, %+v", strings.Trim(body, "."), response)
	}
	if _, body, err := g.try(t.Context(), g.call("GET", "/?5001-", "Range", "bytes=5001-")); !errors.Is(err, errUnmaskableRange) {
		t.Errorf("with no margin before it: got %.20q, %v", body, err)
	}
}
