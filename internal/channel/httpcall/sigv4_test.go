package httpcall

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

// chunked frames content as AWS's SDKs do.
func chunked(content, signature, trailer string) (out string) {
	for chunk := range slices.Chunk([]byte(content), 64<<10) {
		out += fmt.Sprintf("%x%s\r\n%s\r\n", len(chunk), signature, chunk)
	}
	return out + "0" + signature + "\r\n" + trailer + "\r\n"
}

func TestSigV4AgainstSeaweedFS(t *testing.T) {
	s3 := testenv.SeaweedFS(t)
	content := strings.Repeat("0123456789", 20_000)
	g := bind(t, s3.URL)
	g.cred.Kind, g.secret = credential.SigV4, credential.Secret(s3.AccessKeyID+":"+s3.SecretKey)
	succeeds := func(call Call) bool {
		response, _, err := g.try(t.Context(), call)
		return err == nil && response.StatusCode == http.StatusOK
	}
	testenv.Eventually(t, "the store to take a large object", func() bool {
		succeeds(g.call("PUT", "/bucket"))
		return succeeds(g.call("PUT", "/bucket/probe").with(strings.NewReader(content), len(content)))
	})

	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(content)))
	checksum := "x-amz-checksum-crc32:" + base64.StdEncoding.EncodeToString(sum) + "\r\n"
	placeholder := ";chunk-signature=" + strings.Repeat("0", 64)
	framing := func(payload string, more ...string) []string {
		return append(more, payloadHeader, payload, "Content-Encoding", awsChunked, decodedLength, strconv.Itoa(len(content)))
	}
	for path, tc := range map[string]struct {
		body     string
		header   []string
		digested bool
	}{
		"/digested":               {content, nil, true},
		"/streamed":               {content, []string{"X-Amz-Meta-Note", "two  spaces"}, false},
		"/a%20b+(c)=%C3%A9%2Fd@e": {content, nil, false},
		"/hashed-by-the-tool":     {content, []string{payloadHeader, action.BodyOf([]byte(content)).SHA256}, false},
		"/unsigned-chunks":        {chunked(content, "", checksum), framing(unsignedChunks, "X-Amz-Trailer", "x-amz-checksum-crc32"), true},
		"/signed-chunks":          {chunked(content, placeholder, ""), framing("STREAMING-AWS4-HMAC-SHA256-PAYLOAD"), false},
		"/signed-trailer": {
			chunked(content, placeholder, checksum+"x-amz-trailer-signature:00\r\n"),
			framing("STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER", "X-Amz-Trailer", "x-amz-checksum-crc32"), false,
		},
	} {
		put := g.call("PUT", "/bucket"+path, tc.header...).with(strings.NewReader(tc.body), len(tc.body))
		if tc.digested {
			put.Action.Body = action.BodyOf([]byte(tc.body))
		}
		if response, body := g.do(t, put); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %d %s", path, response.StatusCode, body)
		} else if _, got := g.do(t, g.call("GET", "/bucket"+path)); got != content {
			t.Errorf("%s came back as %d bytes: %.200q", path, len(got), got)
		}
	}
	if _, got := g.do(t, g.call("GET", "/bucket/streamed", "Range", "bytes=100003-100006")); got != "3456" {
		t.Errorf("a range gave %.200q", got)
	}
	if _, got := g.do(t, g.call("GET", "/bucket?prefix=a%20b&list-type=2")); !strings.Contains(got, "<KeyCount>1<") {
		t.Errorf("a listing gave %s", got)
	}
	if g.secret += "wrong"; succeeds(g.call("GET", "/bucket/probe")) {
		t.Error("the store does not check signatures")
	}
}

func TestSigV4BeyondS3(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get(payloadHeader) != action.BodyOf(body).SHA256 || r.Header.Get("X-Amz-Security-Token") != token {
			t.Errorf("the target saw %v", r.Header)
		}
		_, _ = io.WriteString(w, r.Header.Get("Authorization")+" "+r.Header.Get("X-Amz-Security-Token"))
	})
	g.cred.Kind, g.cred.AWSService, g.cred.AWSRegion, g.secret = credential.SigV4, "sqs", "eu-west-1", "AKID:secret-key:"+token
	_, echo := g.do(t, g.call("POST", "/").with(strings.NewReader("Action=ListQueues"), -1))
	if !strings.Contains(echo, "/eu-west-1/sqs/aws4_request") || !strings.HasSuffix(echo, "Signature="+masked(64)+" "+maskedToken) {
		t.Errorf("got %q", echo)
	}
	_, _, err := g.try(t.Context(), g.call("POST", "/").with(strings.NewReader(strings.Repeat("x", MaxSignedBody+1)), -1))
	if !channel.NotSent(err) || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestMalformedChunksFailTheUpload(t *testing.T) {
	for _, body := range []string{"", "zz\r\n", "5\r\nabc", "3\r\nabcde\r\n0\r\n\r\n", "3\r\nabc\r\n", "0\r\n" + strings.Repeat("a:b\r\n", 99)} {
		x := &exchange{request: &http.Request{}, body: &requestBody{source: strings.NewReader(body)}}
		_, _ = x.unsignChunks("STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER")
		if got, err := io.ReadAll(x.body.source); err == nil {
			t.Errorf("%q gave %q", body, got)
		}
	}
}

func TestAWSScope(t *testing.T) {
	for host, want := range map[string]string{
		"s3.amazonaws.com": "s3 us-east-1", "logs-eu-1.s3.amazonaws.com": "s3 us-east-1", "a.b.s3.dualstack.eu-west-2.amazonaws.com": "s3 eu-west-2",
		"b.s3-us-west-2.amazonaws.com": "s3 us-west-2", "iam.amazonaws.com": "iam us-east-1", "kms-fips.us-gov-west-1.amazonaws.com": "kms us-gov-west-1",
		"x.execute-api.cn-north-1.amazonaws.com.cn": "execute-api cn-north-1", "search-x.eu-west-1.es.amazonaws.com": "es eu-west-1",
		"bedrock-runtime.us-east-2.amazonaws.com": "bedrock us-east-2", "x.lambda-url.eu-west-1.on.aws": "lambda eu-west-1", "minio.example.com": "s3 us-east-1",
	} {
		if service, region := awsScope(host); service+" "+region != want {
			t.Errorf("%s gave %s %s", host, service, region)
		}
	}
}
