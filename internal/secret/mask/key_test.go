package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime/quotedprintable"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"example.com/yett/internal/rules/credential"
)

const key = "sk-live-AB81kQw7Lm2Vb5Nc9Ty4Rd6Hs3Jf0PaUe"

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func quotedPrintable(s string) string {
	var out strings.Builder
	w := quotedprintable.NewWriter(&out)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return out.String()
}

func TestEncodingsAreMasked(t *testing.T) {
	for name, encode := range map[string]func(string) string{
		"hex":                func(s string) string { return hex.EncodeToString([]byte(s)) },
		"upper hex":          func(s string) string { return fmt.Sprintf("%X", s) },
		"spaced hex":         func(s string) string { return fmt.Sprintf("% x", s) },
		"base64 twice":       func(s string) string { return b64("x" + b64(s)) },
		"quoted-printable":   quotedPrintable,
		"all of it quoted":   func(s string) string { return eachByte("=%02X", s) },
		"folded":             func(s string) string { return s[:70] + "\n" + strings.Repeat(" ", 23) + s[70:] },
		"folded within JSON": func(s string) string { return jsonString(s[:70] + "\r\n\t  " + s[70:]) },
		"continued":          func(s string) string { return s[:70] + "\\\n  " + s[70:] },
	} {
		for pad := 50; pad < 59; pad++ {
			m, before := New(key), strings.Repeat(".", pad)+"KEY="
			text, other := encode(before+key+" and so on"), encode(before+strings.Repeat("?", len(key))+" and so on")
			got, shown := m.String(text), false
			for i := range len(text) - 8 {
				shown = shown || got[i:i+8] == text[i:i+8] && text[i] != other[i] && text[i+7] != other[i+7]
			}
			if m.Count() != 1 || shown {
				t.Errorf("%s, after %d: %d masks in %q", name, pad, m.Count(), got)
			}
		}
	}
}

func TestOnlyHalfOfAKeysRandomPartCountsAsTheKey(t *testing.T) {
	jwt := "eyJhbGciOiJIUzI1NiJ9." + strings.Repeat("eyJzdWIiOiIxMjM0NTY3ODkwIn0x", 3) + "."
	for _, tc := range []struct {
		prefix, random string
		run            int
	}{
		{"sk-live-", key[8:], 17},
		{"ghp_", "Zx81kQw7Lm2Vb5Nc9Ty4", 16},
		{"sk-ant-api03-", "Zx81kQw7Lm2Vb5Nc9Ty4Rd6Hs3Jf0PaUeGoI-x_9Qq3Ww5Ee7Rr", 26},
		{"xoxb-1234567890-9876543210123-", "Zx81kQw7Lm2Vb5Nc9Ty4Rd6H", 16},
		{"", "9f8e7d6c-5b4a-4392-8170-fedcba012345", 18},
		{jwt, "Zx81kQw7Lm2Vb5Nc9Ty4Rd6Hs3Jf0PaUeGoIx9Qq3Ww", 22},
	} {
		whole := tc.prefix + tc.random
		m := New(whole)
		for from := range whole {
			for to := from + 1; to <= len(whole); to++ {
				pad := "::::::::"[:(from+to)%8]
				text, want := pad+whole[from:to]+"...", pad+whole[from:to]+"..."
				if to-max(from, len(tc.prefix)) >= tc.run {
					want = pad + stars(to-from) + "..."
				}
				if got := m.String(text); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
		}
	}
}

func TestWhatIsMaskedOfACredential(t *testing.T) {
	const short, long = "u+Zx81kQw7Lm", "Zx81kQw7Lm2Vb5Nc9Ty4Rd6H"
	for _, tc := range []struct {
		kind         credential.Kind
		secret       credential.Secret
		masked, kept []string
	}{
		{credential.Header, "Token token=" + short, []string{short}, []string{"Token token="}},
		{credential.Header, `Token token="` + short + `"`, []string{short}, nil},
		{credential.Header, "sid=" + short + "; theme=midnight", []string{short}, []string{"midnight"}},
		{credential.Header, "DeepL-Auth-Key " + long + ":fx", []string{long}, []string{"DeepL-Auth-Key"}},
		{credential.Header, long + "==", []string{long, long[3:]}, nil},
		{credential.Basic, "postgres:postgres", []string{"postgres:postgres", b64("postgres:postgres")}, []string{"postgresql://", "user postgres"}},
		{credential.Basic, "admin:password", []string{"Basic " + b64("admin:password")}, []string{"wrong password for admin"}},
		{credential.Basic, "continuous-integration-bot-2:" + short, []string{short}, []string{"continuous-integration-bot-2", "continuous-integration-bot-2:u+"}},
		{credential.Basic, long + ":", []string{long}, nil},
		{credential.Basic, long + ":x-oauth-basic", []string{long}, []string{"x-oauth-basic"}},
		{credential.SigV4, "AKIAIOSFODNN7EXAMPLE:" + long, []string{long}, []string{"AKIAIOSFODNN7EXAMPLE"}},
		{credential.Feed, "https://calendar.example.com/private/" + long + ".ics", []string{long}, []string{"https://calendar.example.com/private/"}},
	} {
		m := NewIndex(Of(tc.kind, tc.secret)).Masker()
		for _, text := range tc.masked {
			if got := m.String("<" + text + ">"); !strings.Contains(got, Marker) {
				t.Errorf("%s leaves %q", string(tc.secret), got)
			}
		}
		for _, text := range tc.kept {
			if got := m.String(text); got != text {
				t.Errorf("%s makes %q of %q", string(tc.secret), got, text)
			}
		}
	}
}

func randomKeys(rng *rand.Rand, count int) (keys []string) {
	for range count {
		random := make([]byte, 27)
		for i := range random {
			random[i] = byte(rng.Uint32())
		}
		keys = append(keys, "ghp_"+base64.RawURLEncoding.EncodeToString(random))
	}
	return keys
}

func TestAnyOfManySecretsIsMaskedInAnyPieces(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	keys := randomKeys(rng, 1000)
	index := NewIndex(Keys(keys...))
	spellings := []func(string) string{
		strings.Clone, url.QueryEscape, b64,
		func(s string) string { return "%7B%22" + strings.Replace(s, "_", "%5F", 1) + "%22%7D" },
		func(s string) string { return eachByte("%%%02x", s) },
		func(s string) string { return eachByte(`\u%04X`, s) },
		func(s string) string { return s[:9] + "\n    " + s[9:] },
		func(s string) string { return url.QueryEscape(b64("user:" + s)) },
	}
	for range 300 {
		var text string
		for range 3 {
			text += strings.Repeat("\xff& 100% \\ é\n", rng.IntN(40)) + `"` + spellings[rng.IntN(len(spellings))](keys[rng.IntN(len(keys))]) + `"`
		}
		var pieces []io.Reader
		for rest := text; rest != ""; {
			n := min(1+rng.IntN(90), len(rest))
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		whole, streamed := index.Masker(), index.Masker()
		want := whole.String(text)
		got, err := io.ReadAll(streamed.Reader(io.MultiReader(pieces...)))
		if err != nil || string(got) != want || whole.Count() != 3 || streamed.Count() != 3 {
			t.Fatalf("%d and %d masks in %q:\n got %q\nwant %q", whole.Count(), streamed.Count(), text, got, want)
		}
	}
}

func TestAMaskIsRefusedWhenItIsWrittenBack(t *testing.T) {
	file := "A=1\nTOKEN=" + key + "\nB=2\n"
	m := New(key)
	decoded, err := base64.StdEncoding.DecodeString(m.String(b64(file)))
	if err != nil || !strings.HasPrefix(string(decoded), "A=1\nTOKEN=") || !strings.HasSuffix(string(decoded), "\nB=2\n") {
		t.Fatalf("a masked file in base64 decodes to %q, %v", decoded, err)
	}
	for _, body := range []string{m.String(file), url.QueryEscape(m.String(file)), b64("C=3\n" + string(decoded))} {
		got, err := io.ReadAll(RefuseMasks(iotest.OneByteReader(strings.NewReader(body))))
		if !errors.Is(err, ErrMask) || HasMask(got) {
			t.Errorf("%q passed as %q, %v", body, got, err)
		}
	}
	if err := iotest.TestReader(RefuseMasks(strings.NewReader("**** **yett** ****")), []byte("**** **yett** ****")); err != nil {
		t.Error(err)
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// The search passes over a break between short words, so the shortest keys matter most.
func TestAKeyIsFoundWhereverItsLinesBreak(t *testing.T) {
	for _, key := range []string{"q7Zk2mWx", "q7Zk2mWx9Lp4Vb8Hc3"} {
		m := New(key)
		for _, fold := range []string{"\n", "\r\n\t", `\n`, `\n\t\t`, `\n  \t`, `\r\n `, `\\n\\t`, "\\\n  ", "%0A  "} {
			for first := 1; first < len(key); first++ {
				for second := first; second < len(key); second++ {
					text := key[:first] + fold + key[first:]
					if second > first {
						text = key[:first] + fold + key[first:second] + fold + key[second:]
					}
					if got := m.String(`{"a": "x.\n\t` + text + `"}`); !strings.Contains(got, Marker) {
						t.Fatalf("not masked: %q", got)
					}
				}
			}
		}
	}
}

func BenchmarkReader(b *testing.B) {
	random := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	repeat := func(format string) (text []byte) {
		for i := 0; len(text) < len(random); i++ {
			text = fmt.Appendf(text, format, i*7919, random[i*8:][:8], i)
		}
		return text
	}
	texts := []struct {
		name string
		text []byte
	}{
		{"random", random},
		{"zeros", make([]byte, len(random))},
		{"json", repeat(`{"id":%d,"name":"customer %x","url":"https://example.com/v1/items?page=%d"},`)},
		{"indented", repeat("  {\n    \"id\": %d,\n    \"body\": \"Fixes a bug.\\nSee \\\"%x\\\"\",\n    \"page\": %d\n  },\n")},
		{"code", repeat(`{"id":%d,"patch":"\tif w.sum%x != nil {\n\t\treturn err\n\t}\n\t// Each page has a number\n\tpage := %d\n"},`)},
		{"log", repeat("2027-01-01T08:00:00Z INFO served request=%d trace=%x status=200 bytes=%d\n")},
		{"base64", base64.StdEncoding.AppendEncode(nil, random)},
		{"wrapped", repeat("%[2]x%[2]x%[2]x%[2]x\n")},
	}
	for _, count := range []int{1, 1000} {
		m := New(randomKeys(rand.New(rand.NewPCG(1, 2)), count)...)
		for _, t := range texts {
			b.Run(fmt.Sprint(count, "/", t.name), func(b *testing.B) {
				b.SetBytes(int64(len(t.text)))
				buf := make([]byte, 128<<10)
				before := cpuTime()
				for b.Loop() {
					_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, m.Reader(bytes.NewReader(t.text)), buf)
				}
				b.ReportMetric(float64(cpuTime()-before)/float64(b.N*len(t.text)), "cpu-ns/B")
			})
		}
	}
}

func BenchmarkNewIndex(b *testing.B) {
	for _, count := range []int{1, 1000} {
		keys := Keys(randomKeys(rand.New(rand.NewPCG(1, 2)), count)...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				NewIndex(keys)
			}
		})
	}
}
