package httpcall

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

var (
	bearer   = credential.Credential{Kind: credential.Bearer}
	inHeader = credential.Credential{Kind: credential.Header, Field: "X-Api-Key"}
	inQuery  = credential.Credential{Kind: credential.Query, Field: "key"}
	sigV4    = credential.Credential{Kind: credential.SigV4}
)

func TestCheck(t *testing.T) {
	ask := bind(t, "https://h.example").call
	for _, tc := range []struct {
		cred credential.Credential
		call Call
		why  string
	}{
		{bearer, ask("PROPFIND", "/", "Cookie", "a=b"), "<nil>"},
		{inHeader, ask("GET", "/", "Authorization", "the agent's own"), "<nil>"},
		{bearer, ask("GET", "/", "connection", "Upgrade", "upgrade", "WebSocket"), "<nil>"},
		{bearer, ask("get", "/"), "capitals"},
		{bearer, ask("GET /x", "/"), "one word"},
		{bearer, ask("CONNECT", "/"), "never sent"},
		{bearer, ask("TRACE", "/"), "never sent"},
		{bearer, ask("GET", "/", "X-A", "hunter2\r\nX-B: 1"), "line break"},
		{bearer, ask("GET", "/", "X-A: hunter2", ""), "header's name"},
		{bearer, ask("GET", "/", "X-A", strings.Repeat("a", MaxHeaderBytes)), "64 KiB"},
		{bearer, ask("GET", "/", "hOst", "other.example"), "away from its URL"},
		{bearer, ask("GET", "/", "X-Original-URL", "/admin"), "away from its URL"},
		{bearer, ask("POST", "/", "Transfer_Encoding", "chunked"), "belongs to the connection"},
		{bearer, ask("GET", "/", "Connection", "Upgrade", "Upgrade", "h2c"), "belongs to the connection"},
		{inHeader, ask("GET", "/", "x_api_key", "hunter2"), "carries the credential"},
		{inQuery, ask("GET", "/?a=1;%4Bey=hunter2"), "carries the credential"},
		{sigV4, ask("GET", "/?X-Amz-Signature=hunter2"), "carries the credential"},
		{sigV4, ask("GET", "/?a=1;b=2"), "cannot be signed"},
	} {
		if got := fmt.Sprint(Check(tc.cred, tc.call.Action)); !strings.Contains(got, tc.why) || strings.Contains(got, "hunter2") {
			t.Errorf("%.200v: got %s, want %q", tc.call.Action, got, tc.why)
		}
	}
}

func TestStrip(t *testing.T) {
	ask := bind(t, "https://h.example").call
	for _, tc := range []struct {
		cred        credential.Credential
		given, want Call
	}{
		{bearer, ask("POST", "/?key=1", "Authorization", "x", "Host", "H.example:443", "Connection", "X-Hop", "X-Hop", "1", "Expect", "100-continue", "Accept", "*/*"), ask("POST", "/?key=1", "Accept", "*/*")},
		{bearer, ask("GET", "/", "Host", "other.example"), ask("GET", "/", "Host", "other.example")},
		{bearer, ask("GET", "/", "Connection", "keep-alive, Upgrade", "Upgrade", "websocket"), ask("GET", "/", "Connection", "Upgrade", "Upgrade", "websocket")},
		{bearer, ask("GET", "/", "Connection", "Upgrade", "Upgrade", "h2c"), ask("GET", "/")},
		{inQuery, ask("GET", "/?b=%2f&key=x&a"), ask("GET", "/?b=%2f&a")},
		{inQuery, ask("GET", "/?key=x"), ask("GET", "/")},
		{sigV4, ask("GET", "/?AWSAccessKeyId=x&Signature=x&versionId=1"), ask("GET", "/?versionId=1")},
		{sigV4, ask("PUT", "/", "Authorization", "x", "X-Amz-Date", "x", "X-Amz-Security-Token", "x", "X-Amz-Acl", "private"), ask("PUT", "/", "X-Amz-Acl", "private")},
	} {
		before := fmt.Sprint(tc.given.Action)
		if got := Strip(tc.cred, tc.given.Action); fmt.Sprint(got) != fmt.Sprint(tc.want.Action) || fmt.Sprint(tc.given.Action) != before {
			t.Errorf("%s became %v", before, got)
		}
	}
}

func TestShortLived(t *testing.T) {
	jwt := func(claims string) string {
		return "t=e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	for query, want := range map[string]bool{
		"X-Amz-Signature=1": true, "x-goog-signature=1": true, "se=2027&sig=1": true, "Expires=1&Signature=1": true, jwt(`{"exp":1}`): true,
		"sig=1": false, "Expires=1": false, "v=1.2.3": false, jwt(`{"sub":"a"}`): false, "": false,
	} {
		if ShortLived(action.Action{Channel: action.HTTP, Operation: http.MethodGet, Target: "https://h.example/?" + query}) != want {
			t.Errorf("%q: want %v", query, want)
		}
	}
}
