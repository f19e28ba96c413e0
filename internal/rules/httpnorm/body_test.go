package httpnorm

import (
	"net/http"
	"strings"
	"testing"
)

const (
	form     = "application/x-www-form-urlencoded"
	parts    = "multipart/form-data; boundary=B"
	jsonType = "application/json"
)

func part(params, value string) string {
	return "--B\r\nContent-Disposition: form-data; " + params + "\r\n\r\n" + value + "\r\n"
}

var (
	long   = strings.Repeat("x", 3*maxField)
	blanks = strings.Repeat(" ", 3*maxField)
	upload = part(`name="file"; filename*=utf-8''a.html`, `<input name="_method">&_method=PUT&`+long)
)

var bodies = []struct{ contentType, body, want string }{
	{form, "amount=1&payment_method=card&_method=&note=" + long, ""},
	{form, "note=" + long + "&_method=delete", "DELETE"},
	{"", "a=1;%5Fmethod=PUT&.method=GET", "PUT GET"},
	{form, "_method[" + long + "]=DELETE", "*"},
	{form, blanks + "_method=DELETE", "*"},
	{form, "_method=" + blanks + "DELETE", "*"},
	{form + "; charset=ibm037", "a=1", "*"},
	{form + "; charset=GBK", "a=1", ""},
	{jsonType + "; charset=GBK", "{}", "*"},
	{form, "\ufeff_method=DELETE", "DELETE"},
	{form, "[_method]x=DELETE", "DELETE"},
	{form, "_method=po%EF%AC%86", "*"},

	{jsonType + "; charset=UTF-8", `{"a": {"_method": "PUT"}, "b": ["_method", "\",\"_method\":\"PUT\",\\"], "_method": null}`, ""},
	{jsonType, `[{"_method": "PUT"}]`, ""},
	{jsonType, `{"a": "` + long + `", "b": [{}], "\u005fmethod": "DELETE"}`, "DELETE"},
	{jsonType, `{"_method": "DELETE", "_method": "POST"}`, "DELETE POST"},
	{jsonType, "\ufeff" + blanks + "{" + blanks + `"_method": "DELETE"} and more`, "DELETE"},
	{"text/plain", `{"_method": "DELETE"}`, "DELETE"},
	{jsonType, `{"_method": ["DELETE"]}`, "*"},
	{jsonType, `{"_method"` + blanks + `: "DELETE"}`, "*"},
	{jsonType, "{\x00\"\x00_\x00", "*"},
	{jsonType + "; charset=utf-7", `{"+AF8-method": "DELETE"}`, "*"},
	{"application/grpc-web", "\x00\x00\x00\x00{\x08\x00", ""},
	{"image/png", "\x89PNG\x00&_method=DELETE", ""},

	{parts, "A preamble.\r\n" + upload + part("name=a", "") + "--B--\r\n", ""},
	{`multipart/related; boundary="B"; type=x`, "--B\r\nContent-Type: image/png\r\n\r\n" + long + "\r\n--B--", ""},
	{parts, "--B\r\n\r\nContent-Disposition: form-data; name=_method\r\n\r\nDELETE\r\n--B--", "DELETE"},
	{parts, "--B\nA: b\n\nContent-Disposition: form-data; name=_method\r\n\r\nDELETE\r\n--B--", "*"},
	{parts, part("name=_method\n\nDELETE", "") + "--B--", "*"},
	{parts, upload + part(`name="_method"`, "DELETE") + "--B--\r\n", "DELETE"},
	{parts, part(`name=a`, "1\n"+part(`name='_method'`, "DELETE")) + "--B--", "DELETE"},
	{parts, part("name=\"_me\r\nthod\"", "DELETE") + "--B--", "DELETE"},
	{parts, part(`name=a; name="_\method"`, "DELETE") + "--B--", "DELETE"},
	{parts, part(`name=a`, "1") + "--B--\r\n" + part(`name=_method`, "DELETE"), "DELETE"},
	{parts, part(`name*0=_me; name*1=thod`, "DELETE") + "--B--", "*"},
	{parts, part("name=_method\r\nContent-Transfer-Encoding: base64", "UFVU") + "--B--", "*"},
	{parts, part(`x=`+long+`; name=_method`, "DELETE") + "--B--", "*"},
	{parts, "--B\r\nbroken", "*"},
	{"multipart/form-data; xboundary=A; boundary=B", "--B--", "*"},
	{"multipart/form-data", "_method=DELETE", "*"},
}

func typed(contentType string) http.Header { return http.Header{"Content-Type": {contentType}} }

func TestBodyMethods(t *testing.T) {
	for _, c := range bodies {
		found := BodyMethods(typed(c.contentType), []byte(c.body), true)
		if got := strings.Join(found, " "); got != c.want {
			t.Errorf("%s %.120q asks for %q, want %q", c.contentType, strings.ReplaceAll(c.body, long, "…"), got, c.want)
		}
	}
}
