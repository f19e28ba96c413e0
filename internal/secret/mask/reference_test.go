package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// reference masks the slow and plain way: every pattern at every offset, by
// recursion. It shares only the table of spellings with the real masker.
func reference(secret string, text []byte) []byte {
	out, lower := bytes.Clone(text), asciiLower(text)
	after := func(c *char, at int) (ends []int) {
		for _, s := range c.spellings {
			if bytes.HasPrefix(text[at:], []byte(s.text)) || s.escape && bytes.HasPrefix(lower[at:], []byte(s.text)) {
				ends = append(ends, at+len(s.text))
			}
		}
		return ends
	}
	for _, form := range forms(secret) {
		p := form.chars
		for start := range text {
			seen := map[[2]int]bool{}
			var walk func(i, at int)
			walk = func(i, at int) {
				if seen[[2]int{i, at}] {
					return
				}
				seen[[2]int{i, at}] = true
				for _, end := range after(p[i], at) {
					if i == len(p)-1 {
						copy(out[start:end], stars(end-start))
						continue
					}
					for _, next := range append(after(gap, end), end) {
						walk(i+1, next)
					}
				}
			}
			walk(0, start)
		}
	}
	return out
}

func asciiLower(text []byte) []byte {
	out := bytes.Clone(text)
	for i, b := range out {
		if 'A' <= b && b <= 'Z' {
			out[i] += 'a' - 'A'
		}
	}
	return out
}

// echoes interleaves noise with whole and broken spellings of secret.
func echoes(rng *rand.Rand, secret string, noise []byte) (text []byte) {
	pick := func(c *char) string {
		s := c.spellings[rng.IntN(2)*rng.IntN(len(c.spellings))]
		if s.escape && rng.IntN(2) == 0 {
			return strings.ToUpper(s.text)
		}
		return s.text
	}
	all := forms(secret)
	for range 4 {
		text = append(text, noise[:rng.IntN(len(noise)+1)]...)
		p := all[rng.IntN(len(all))].chars
		for _, c := range p[:len(p)-rng.IntN(2)*rng.IntN(len(p))] {
			if text = append(text, pick(c)...); rng.IntN(10) == 0 {
				text = append(text, pick(gap)...)
			}
		}
	}
	return text
}

func agreeWithReference(t *testing.T, secret string, noise []byte, seed uint64) {
	if len(secret) < 8 || len(secret) > 200 || len(noise) > 200 {
		return
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	text, m := echoes(rng, secret, noise), New(secret)
	want := reference(secret, text)
	if got := m.String(string(text)); got != string(want) {
		t.Fatalf("secret %q in %q:\n got %q\nwant %q", secret, text, got, want)
	}
	var pieces []io.Reader
	for rest := text; len(rest) > 0; {
		n := min(1+rng.IntN(60), len(rest))
		for n < len(rest) && rest[n-1] == '\n' { // there a short lead is let through
			n++
		}
		pieces, rest = append(pieces, bytes.NewReader(rest[:n])), rest[n:]
	}
	got, err := io.ReadAll(m.Reader(io.MultiReader(pieces...)))
	if whole := len(bytes.TrimRight(text, "\n")); err != nil || len(got) != len(want) || !bytes.Equal(got[:whole], want[:whole]) {
		t.Fatalf("secret %q in %q, streamed:\n got %q\nwant %q", secret, text, got, want)
	}
}

func TestAgreesWithReference(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	letters := strings.Split("aab0025%%\\\\&/+ \"nué😀\xff", "")
	word := func(n int) (s string) {
		for range n {
			s += letters[rng.IntN(len(letters))]
		}
		return s
	}
	for range 400 {
		agreeWithReference(t, word(8+rng.IntN(1+rng.IntN(80))), []byte(word(60)), rng.Uint64())
	}
}

func FuzzAgreesWithReference(f *testing.F) {
	f.Add("ghp_0123456789abcdefghijklmnopqrstuvwxyz", []byte("some text, 100% plain"), uint64(1))
	f.Add(`%25%25\\&amp;`, []byte(`%2\u00`), uint64(2))
	f.Add("aaaaaaaa", []byte("aaaa\na"), uint64(3))
	f.Fuzz(agreeWithReference)
}

func BenchmarkReader(b *testing.B) {
	random := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	var records []byte
	for i := 0; len(records) < len(random); i++ {
		records = fmt.Appendf(records, `{"id":%d,"name":"customer %x","url":"https://example.com/v1/items?page=%d"},`, i*7919, random[i:i+3], i)
	}
	texts := map[string][]byte{
		"random": random, "zeros": make([]byte, len(random)), "json": records,
		"hex": hex.AppendEncode(nil, random), "base64": base64.StdEncoding.AppendEncode(nil, random),
	}
	var many []string
	for token := range slices.Chunk(random[:32*32], 32) {
		many = append(many, base64.RawURLEncoding.EncodeToString(append(token[:31:31], 0)[1:]))
	}
	for secrets, m := range map[string]*Masker{
		"short": New("hunter2!"), "token": New("ghp_Zx81kQw7Lm2Vb5Nc9Ty4Rd6Hs3Jf0PaUeGoI"), "many": New(many...),
	} {
		for name, text := range texts {
			b.Run(secrets+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				buf := make([]byte, 32<<10)
				for b.Loop() {
					_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, m.Reader(bytes.NewReader(text)), buf)
				}
			})
		}
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		New("ghp_Zx81kQw7Lm2Vb5Nc9Ty4Rd6Hs3Jf0PaUeGoI")
	}
}
