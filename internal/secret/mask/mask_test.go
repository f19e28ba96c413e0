package mask

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const secret = `s3/cr+t "k<e>y" 100%&é\😀?~`

func stars(n int) string { return string(stamp(make([]byte, n))) }

func jsonString(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted[1 : len(quoted)-1])
}

func eachByte(format, s string) (out string) {
	for _, b := range []byte(s) {
		out += fmt.Sprintf(format, b)
	}
	return out
}

func TestEverySpellingIsMaskedWhereverItIsSplit(t *testing.T) {
	latin1, _ := charmap.ISO8859_1.NewDecoder().String(secret)
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(secret)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(secret)
	m := New(secret)
	for name, spelled := range map[string]string{
		"raw":             secret,
		"query":           url.QueryEscape(secret),
		"path":            url.PathEscape(secret),
		"twice":           url.QueryEscape(url.PathEscape(secret)),
		"lower hex":       eachByte("%%%02x", secret),
		"upper hex":       eachByte("%%%02X", secret),
		"JSON":            jsonString(secret),
		"PHP's JSON":      `s3\/cr+t \"k<e>y\" 100%&\u00e9\\\ud83d\uDE00?~`,
		"HTML":            html.EscapeString(secret),
		"a mix":           `\u00733%2fcr&#x2B;t%20&quot;k%3Ce\u003Ey" 100%25&amp;%C3%a9\\😀?%7e`,
		"read as Latin-1": latin1,
		"JSON in JSON":    jsonString(`s3\/cr\u002Bt \"k\u003ce\u003ey\" 100%\u0026\u00e9\\\ud83d\ude00?~`),
		"JSON in a URL":   url.QueryEscape(`s3\/cr\u002Bt \"k<e>y\" 100%&\u00e9\\\ud83d\ude00?~`),
		"JSON in HTML":    `s3/cr+t \&quot;k&lt;e&gt;y\&quot; 100%&amp;&eacute;\\😀?~`,
		"for a shell":     `s3/cr+t\ \"k\<e\>y\"\ 100%\&é\\😀\?\~`,
		"UTF-16LE":        strings.TrimSuffix(little, "\x00"),
		"UTF-16BE":        strings.TrimPrefix(big, "\x00"),
	} {
		text, want := "before: "+spelled+" :after", "before: "+stars(len(spelled))+" :after"
		if got := m.String(text); got != want {
			t.Errorf("%s: got %q", name, got)
		}
		for cut := range len(text) {
			got, err := io.ReadAll(m.Reader(io.MultiReader(strings.NewReader(text[:cut]), strings.NewReader(text[cut:]))))
			if err != nil || string(got) != want {
				t.Fatalf("%s, split at %d: got %q, %v", name, cut, got, err)
			}
		}
		if err := iotest.TestReader(m.Reader(iotest.OneByteReader(strings.NewReader(text))), []byte(want)); err != nil {
			t.Errorf("%s, a byte at a time: %v", name, err)
		}
	}
}

func TestBase64IsMaskedAtAnyAlignment(t *testing.T) {
	const key = "k???>>>~~~ey-0123456789-abcdefghij" // its base64 has both + and /
	wrap := func(end string) func(string) string {
		return func(s string) string { return s[:20] + end + s[20:40] + end + s[40:] }
	}
	m := New(key)
	for name, respell := range map[string]func(string) string{
		"standard": strings.Clone, "in a query": url.QueryEscape,
		"URL-safe":  strings.NewReplacer("+", "-", "/", "_").Replace,
		"in JSON":   strings.NewReplacer("+", `\u002B`, "/", `\/`).Replace,
		"wrapped":   wrap("\n"),
		"MIME":      wrap("\r\n"),
		"JSON wrap": wrap(`\n`),
		"YAML":      wrap("\n    "),
		"LDIF":      wrap("\n "),
		"XML":       wrap("&#13;\n"),
	} {
		for offset := range 6 {
			encode := func(s string) string {
				return respell(base64.StdEncoding.EncodeToString([]byte("......"[:offset] + s + "......")))
			}
			got := m.String(encode(key))
			if len(got) != len(encode(key)) || !HasMask([]byte(unescapeAll(got))) || m.String(got) != got || shares(got, encode(key), 12) {
				t.Errorf("%s at offset %d: got %q", name, offset, got)
			}
		}
	}
}

// shares reports whether got has n letters in a row of text, in the same place.
func shares(got, text string, n int) bool {
	for at := range len(text) - n + 1 {
		if part := text[at : at+n]; got[at:at+n] == part && !strings.ContainsAny(part, "\n\\&") && !strings.Contains(part, "Li4") {
			return true
		}
	}
	return false
}

func TestOverlappingSecretsAreAllMasked(t *testing.T) {
	m := New("abcdefgh", "efghijkl").With(NewIndex(Keys("abababab")))
	if got := m.String("-abcdefghijkl-ababababab-abcdefg-"); got != "-"+stars(12)+"-"+stars(10)+"-abcdefg-" {
		t.Errorf("got %q", got)
	}
}

func TestWithLeavesItsReceiverAlone(t *testing.T) {
	m := New("first-secret")
	m.With(NewIndex(Keys("second-secret")))
	if got := m.String("second-secret first-secret"); got != "second-secret "+stars(12) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAPossibleMatchIsHeldBack(t *testing.T) {
	for piece, want := range map[string]string{
		"data: hello\n\n":  "data: hello\n\n",
		"key=token-12":     "key=",
		"key=%74ok":        "key=",
		"key=token-12 ":    "key=token-12 ",
		`{"k":"token"}`:    `{"k":"token"}`,
		"key=token-123456": "key=" + stars(12),
		"a line, a cat\n":  "a line, a cat\n",
	} {
		if got := New("token-123456").Stream().Next([]byte(piece), false); string(got) != want {
			t.Errorf("%q gave %q, want %q", piece, got, want)
		}
	}
}

// An agent can have a target return its guesses, and see where the answer pauses.
func TestWhatIsHeldBackShowsOnlyASecretsOpening(t *testing.T) {
	const one, other = "ghp_Zx81kQw7Lm2Vb5Nc9Ty4", "ghp_Aa00bbCC11ddEE22ffGG"
	for name, spell := range map[string]func(string) string{
		"raw":     strings.Clone,
		"escaped": func(s string) string { return eachByte("%%%02x", s) },
		"base64":  func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s))[:len(s)*8/6] },
	} {
		for n := range len("ghp_") + minRun - 1 {
			for _, guess := range []string{one[:n], one[:n] + "?", other[:n]} {
				piece := "some text, then " + spell(guess)
				a, b := New(one).Stream().Next([]byte(piece), false), New(other).Stream().Next([]byte(piece), false)
				if !bytes.Equal(a, b) {
					t.Fatalf("%s: the guess %q tells two secrets apart: %q and %q", name, guess, a, b)
				}
			}
		}
	}
}

func TestADialogueIsNotStalled(t *testing.T) {
	s := New("0123456789abc").Dialogue()
	if got := s.Next([]byte("refs 0000"), false); string(got) != "refs 0000" {
		t.Errorf("got %q", got)
	}
	if got := s.Next([]byte("123456789abc. 01234"), false); string(got) != stars(12)+". " {
		t.Errorf("got %q", got)
	}
	if got := string(s.Release()) + string(s.Next([]byte("56789abc"), false)); got != "01234"+Marker {
		t.Errorf("got %q", got)
	}
}

func TestABrokenStreamKeepsWhatItHeld(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("key=token-12345"), iotest.ErrReader(io.ErrUnexpectedEOF))
	got, err := io.ReadAll(New("token-123456").Reader(broken))
	if string(got) != "key=" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCaseIsIgnored(t *testing.T) {
	if got := New("sk-aBc-dEf123").String("X-Sk-Abc-Def123-Seen"); got != "X-"+stars(13)+"-Seen" {
		t.Errorf("got %q", got)
	}
}

func TestErrorIsMaskedAndSealed(t *testing.T) {
	err := New(secret).Error(fmt.Errorf("bad header %q: %w", secret, context.Canceled))
	if strings.Contains(err.Error(), "s3/") || !errors.Is(err, context.Canceled) || errors.Unwrap(err) != nil {
		t.Errorf("got %v", err)
	}
}

func TestLatin1IsMasked(t *testing.T) {
	for _, text := range []string{"caf\xe9 au lait", "caf%E9%20au%20lait", "caf&eacute; au lait"} {
		if got := New("café au lait").String(text); got != stars(len(text)) {
			t.Errorf("got %q", got)
		}
	}
}
