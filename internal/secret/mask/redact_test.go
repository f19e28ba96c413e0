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

func stars(n int) string { return strings.Repeat("*", n) }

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
		"a mix":           `\u00733%2fcr&#x2B;t+&quot;k%3Ce\u003Ey" 100%25&amp;%C3%a9\\😀?%7e`,
		"read as Latin-1": latin1,
		"JSON in JSON":    jsonString(`s3\/cr\u002Bt \"k\u003ce\u003ey\" 100%\u0026\u00e9\\\ud83d\ude00?~`),
		"JSON in a URL":   url.QueryEscape(`s3\/cr\u002Bt \"k<e>y\" 100%&\u00e9\\\ud83d\ude00?~`),
		"JSON in HTML":    `s3/cr+t \&quot;k&lt;e&gt;y\&quot; 100%&amp;&eacute;\\😀?~`,
		"for a shell":     `s3/cr+t\ \"k\<e\>y\"\ 100%\&é\\😀\?\~`,
		"in Latin-1":      strings.Replace(secret, "é", "\xe9", 1),
		"Latin-1 escaped": strings.Replace(secret, "é", "%E9", 1),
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
			encoded := base64.StdEncoding.EncodeToString([]byte("......"[:offset] + key + "......"))
			head, tail := encoded[:(offset*8+5)/6], encoded[(offset+len(key))*8/6:]
			text := respell(encoded)
			got := m.String(text)
			if len(got) != len(text) || len(strings.Trim(got, "*")) == 0 || strings.Count(got, "*") < len(encoded)-len(head)-len(tail) {
				t.Errorf("%s at offset %d: got %q", name, offset, got)
			}
		}
	}
}

func TestOverlappingSecretsAreAllMasked(t *testing.T) {
	m := New("abcdefgh", "efghijkl").With("abababab")
	if got := m.String("-abcdefghijkl-ababababab-abcdefg-"); got != "-"+stars(12)+"-"+stars(10)+"-abcdefg-" {
		t.Errorf("got %q", got)
	}
}

func TestWithLeavesItsReceiverAlone(t *testing.T) {
	m := New("first-secret")
	m.With("second-secret")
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
		for n := range len(one) {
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

// It can time the answer too.
func TestTheSieveKnowsOnlyASecretsOpening(t *testing.T) {
	if New("ghp_Zx81kQw7Lm2Vb5Nc9Ty4").sieve != New("ghp_Aa00bbCC11ddEE22ffGG").sieve {
		t.Error("two secrets that open alike are sought differently")
	}
}

func TestADialogueIsNotStalled(t *testing.T) {
	turns := io.MultiReader(strings.NewReader("refs 0000"), strings.NewReader("123456789abc."))
	r, buf := New("0123456789abc").Dialogue(turns), make([]byte, 64)
	for _, want := range []string{"refs 0000", stars(12) + "."} {
		if n, _ := r.Read(buf); string(buf[:n]) != want {
			t.Errorf("got %q, want %q", buf[:n], want)
		}
	}
}

func TestABrokenStreamKeepsWhatItHeld(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("key=token-12345"), iotest.ErrReader(io.ErrUnexpectedEOF))
	got, err := io.ReadAll(New("token-123456").Reader(broken))
	if string(got) != "key=" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNameIgnoresCase(t *testing.T) {
	if got := New("sk-aBc-dEf123").Name("X-Sk-Abc-Def123-Seen"); got != "X-"+stars(13)+"-Seen" {
		t.Errorf("got %q", got)
	}
}

func TestErrorIsMaskedAndSealed(t *testing.T) {
	err := New(secret).Error(fmt.Errorf("bad header %q: %w", secret, context.Canceled))
	if strings.Contains(err.Error(), "s3/") || !errors.Is(err, context.Canceled) || errors.Unwrap(err) != nil {
		t.Errorf("got %v", err)
	}
}

func TestAmbiguousSpellingsDoNotExplode(t *testing.T) {
	text := bytes.Repeat([]byte(`\`), 120)
	if got := New(strings.Repeat(`\`, 40) + "x").String(string(text)); got != string(text) {
		t.Errorf("got %q", got)
	}
}
