package httpcall

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
)

// receive turns the target's answer into what an agent may see.
func (x *exchange) receive(ctx context.Context, answer *http.Response) (*Response, error) {
	if answer.StatusCode == http.StatusSwitchingProtocols {
		return x.openWebSocket(ctx, answer)
	}
	out := &Response{StatusCode: answer.StatusCode, Header: maskHeader(x.masker, answer.Header), Length: answer.ContentLength}
	if answer.Body == http.NoBody || answer.ProtoMajor == 2 && endsWithHeaders(answer) {
		_ = answer.Body.Close()
		out.Length, out.Body = 0, http.NoBody
		// The answer to a HEAD, or a 304, states the length of another body.
		if length := answer.Header.Get("Content-Length"); length != "" {
			out.Header.Set("Content-Length", x.masker.String(length))
		}
		return out, nil
	}
	body, unpacked, err := x.content(answer)
	if err != nil {
		return nil, err
	}
	if unpacked {
		out.Length = -1
		out.Header.Del("Content-Encoding")
		dropChecksums(out.Header)
	}
	if grpcwire.Is(answer.Header) {
		body, out.Length = &messages{source: body, masker: x.masker, encoding: answer.Header.Get("Grpc-Encoding")}, -1
		out.Header.Del("Grpc-Encoding")
	} else if body, err = x.narrow(out, x.masker.Reader(x.masker.Archives(body)), unpacked); err != nil {
		return nil, err
	}
	out.Trailer = func() http.Header {
		if len(answer.Trailer) == 0 {
			return nil
		}
		trailer := maskHeader(x.masker, answer.Trailer)
		if unpacked {
			dropChecksums(trailer)
		}
		return trailer
	}
	if out.Length >= 0 {
		out.Header.Set("Content-Length", strconv.FormatInt(out.Length, 10))
	}
	out.Body = &responseBody{Reader: body, Closer: answer.Body, masker: x.masker}
	return out, nil
}

// endsWithHeaders reports whether an HTTP/2 answer has no body, and no status to come.
func endsWithHeaders(answer *http.Response) bool {
	if grpcwire.Is(answer.Header) {
		return answer.Header.Get("Grpc-Status") != ""
	}
	return answer.ContentLength == 0 || answer.Request.Method == http.MethodHead || answer.StatusCode == http.StatusNotModified
}

// content returns answer's body in a form in which the mask misses no secret.
func (x *exchange) content(answer *http.Response) (body io.Reader, unpacked bool, err error) {
	steps, err := decodersFor(answer.Header)
	switch {
	case len(steps) == 0:
		return answer.Body, false, err
	case len(steps) == 1 && x.AsStored && stored(answer):
		body, unpacked = asStored(answer.Body, steps[0], x.masker)
		return body, unpacked, nil
	}
	return newInflater(answer.Body, steps...), true, nil
}

// maskHeader masks names and values, and leaves behind what belongs to the
// connection, cookies, which are credentials too, and Alt-Svc, which would lead a
// client round the gateway.
func maskHeader(m *mask.Masker, from http.Header) http.Header {
	out := make(http.Header, len(from))
	for name, list := range from {
		if credential.HopByHop(name) || name == "Set-Cookie" || name == "Set-Cookie2" || name == "Alt-Svc" ||
			httpguts.HeaderValuesContainsToken(from["Connection"], name) {
			continue
		}
		name = m.String(name)
		for _, value := range list {
			out[name] = append(out[name], m.String(value))
		}
	}
	return out
}

// dropChecksums removes the digests of bytes that are not the ones handed on.
func dropChecksums(h http.Header) {
	for name := range h {
		switch name {
		case "Content-Digest", "Content-Md5", "Digest", "Repr-Digest", "X-Goog-Hash", "X-Ms-Content-Crc64":
			delete(h, name)
		default:
			if strings.HasPrefix(name, "X-Amz-Checksum-") {
				delete(h, name)
			}
		}
	}
}

// A responseBody masks the errors of a body whose bytes are already masked.
type responseBody struct {
	io.Reader
	io.Closer
	masker *mask.Masker
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	return n, b.masker.Error(unquoted{err})
}
