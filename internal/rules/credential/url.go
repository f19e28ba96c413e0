package credential

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// MaxURL is the length in bytes of the longest URL that Yett reads.
const MaxURL = 16 << 10

// maxEncodings is how many layers of percent-encoding a path may have.
const maxEncodings = 4

var defaultPort = map[string]string{"http": "80", "https": "443"}

// ParseURL is the one reading of an agent's URL. The result's String is exactly
// what is sent, and reads back as itself. The host is made canonical, the
// fragment is dropped, and bytes that cannot stand in a request line are
// percent-encoded; the path and query are otherwise left as they were spelled.
// No error quotes the URL, which may hold a secret.
func ParseURL(raw string) (*url.URL, error) {
	if len(raw) > MaxURL {
		return nil, errURLTooLong
	}
	if strings.ContainsFunc(raw, isControl) {
		return nil, errors.New("the URL has a line break or control character: percent-encode it")
	}
	raw, _, _ = strings.Cut(raw, "#")
	raw, query, hasQuery := strings.Cut(raw, "?")
	scheme, rest, ok := strings.Cut(raw, "://")
	if scheme = strings.ToLower(scheme); !ok || defaultPort[scheme] == "" {
		return nil, errors.New("the URL must start with https:// or http://")
	}
	authority, path, _ := strings.Cut(rest, "/")
	host, err := canonicalAuthority(scheme, authority)
	if err != nil {
		return nil, err
	}
	u := &url.URL{
		Scheme: scheme, Host: host,
		RawPath:  "/" + escape(path, "\"<>\\^`{|}"),
		RawQuery: escape(query, ""), ForceQuery: hasQuery && query == "",
	}
	if u.Path, err = url.PathUnescape(u.RawPath); err != nil {
		return nil, errors.New("the URL's path has a % without two hex digits: write a percent sign as %25")
	}
	if len(u.String()) > MaxURL {
		return nil, errURLTooLong
	}
	if err := checkDots(u.Path); err != nil {
		return nil, err
	}
	return u, nil
}

var errURLTooLong = fmt.Errorf("the URL is longer than %d KiB: send the data in the body", MaxURL>>10)

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// escape percent-encodes spaces, bytes outside ASCII and those in also.
func escape(s, also string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, b := range []byte(s) {
		if b == ' ' || b >= utf8.RuneSelf || strings.IndexByte(also, b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// canonicalAuthority respells HOST[:PORT], leaving out the scheme's own port.
func canonicalAuthority(scheme, authority string) (string, error) {
	if strings.Contains(authority, "@") {
		return "", errors.New("the URL has a user name or password: leave it out, since Yett adds the credential")
	}
	host, port, err := splitHostPort(authority)
	if err != nil {
		return "", err
	}
	if port == "" {
		port = defaultPort[scheme]
	}
	return strings.TrimSuffix(net.JoinHostPort(host, port), ":"+defaultPort[scheme]), nil
}

// splitHostPort reads HOST[:PORT] into canonical parts. The port may be empty.
func splitHostPort(s string) (host, port string, err error) {
	host = s
	if i := strings.LastIndexByte(s, ':'); i > strings.LastIndexByte(s, ']') {
		n, err := strconv.ParseUint(s[i+1:], 10, 16)
		if err != nil || n == 0 {
			return "", "", errors.New("the port must be a number from 1 to 65535")
		}
		host, port = s[:i], strconv.FormatUint(n, 10)
	}
	bracketed := strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]")
	if bracketed {
		host = host[1 : len(host)-1]
	}
	if bracketed != strings.Contains(host, ":") {
		return "", "", errHost
	}
	host, err = canonicalHost(host)
	return host, port, err
}

var (
	errHost = errors.New("the host is not a domain name, a dotted IPv4 address or a bracketed IPv6 address")

	// Real hosts have underscores and "--" in their names, which IDNA forbids.
	hostProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	// Resolvers disagree on whether 0x7f.1 and 2130706433 are names or addresses.
	numericLabel = regexp.MustCompile(`^([0-9]+|0x[0-9a-f]*)$`)
)

func canonicalHost(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name, err := hostProfile.ToASCII(host)
	name = strings.TrimSuffix(name, ".")
	if err != nil || !utf8.ValidString(host) || !isDomainName(name) {
		return "", errHost
	}
	return name, nil
}

func isDomainName(name string) bool {
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			return false
		}
	}
	return len(name) <= 253 && !numericLabel.MatchString(last)
}

func checkDots(path string) error {
	segments, ok := laxSegments(path)
	if !ok {
		return fmt.Errorf("the URL's path is percent-encoded more than %d times over: encode it once", maxEncodings)
	}
	for _, s := range segments {
		if s == "." || s == ".." {
			return errors.New(`the URL's path has a "." or ".." segment: write the path that it leads to`)
		}
	}
	return nil
}

// laxBytes are the other spellings of slash and dot that some servers accept:
// the backslash, and overlong UTF-8.
var laxBytes = strings.NewReplacer(`\`, "/", "\xc0\xaf", "/", "\xe0\x80\xaf", "/", "\xc1\x9c", "/", "\xc0\xae", ".", "\xe0\x80\xae", ".")

// laxSegments splits a decoded path as the most forgiving server might: decoded
// again and again, without parameters, padding or empty segments. It reports
// false if the layers of encoding did not come to an end.
func laxSegments(path string) (segments []string, ok bool) {
	for range maxEncodings {
		plain := laxBytes.Replace(norm.NFKC.String(path))
		if path = unescapeValid(plain); path == plain {
			ok = true
			break
		}
	}
	for s := range strings.SplitSeq(path, "/") {
		if i := strings.IndexAny(s, ";?#\x00"); i >= 0 {
			s = s[:i]
		}
		if s = strings.TrimSpace(s); s != "" {
			segments = append(segments, s)
		}
	}
	return segments, ok
}

// unescapeValid decodes each well-formed %XX and keeps any other percent sign.
func unescapeValid(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+3 <= len(s) {
			if decoded, err := hex.AppendDecode(out, []byte(s[i+1:i+3])); err == nil {
				out, i = decoded, i+2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}
