package guard

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// benchHandler returns a guard around an app that only counts.
func benchHandler(b *testing.B, reached *int) http.Handler {
	return newRig(b, func(c *Config) { c.Records = io.Discard }).guard.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { *reached++ }))
}

// median resists the noise of a busy machine.
func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

func BenchmarkUnsignedLowRoute(b *testing.B) {
	var reached int
	h, w := benchHandler(b, &reached), httptest.NewRecorder()
	r := request("GET /projects?page=2", human, header("Accept", "text/html"), header("Accept-Language", "en"), header("Cookie", "session=abc"),
		header("User-Agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"))
	const batch = 50
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		for range batch {
			h.ServeHTTP(w, r)
		}
		times = append(times, time.Since(start)/batch)
	}
	if reached != b.N*batch {
		b.Fatalf("%d of %d requests got through", reached, b.N*batch)
	}
	b.ReportMetric(median(times), "ns/op")
}

// BenchmarkSignedWithToken takes turns between the guard, on a high route with
// its record, and the two bare checks: Ed25519, and RS256 for the token.
func BenchmarkSignedWithToken(b *testing.B) {
	tokens, now := make([]string, 200), time.Now().Unix()
	for i := range tokens {
		tokens[i] = signJWT(issuerKey(), "at+jwt", claims{"client_id": "app", "scope": "export write", "jti": rand.Text(), "iat": now, "auth_time": now})
	}
	b.Run("same token", func(b *testing.B) { benchSigned(b, slices.Repeat(tokens[:1], len(tokens))) })
	b.Run("new token", func(b *testing.B) { benchSigned(b, tokens) })
}

// benchSigned sends each token once to a new guard, for each round.
func benchSigned(b *testing.B, tokens []string) {
	var guarded, bare []time.Duration
	for b.Loop() {
		var reached int
		h, w := benchHandler(b, &reached), httptest.NewRecorder()
		var requests []*http.Request
		var checks []func() bool
		for _, token := range tokens {
			r := request("POST /exports", header("Authorization", "Bearer "+token), verified)
			requests, checks = append(requests, r), append(checks, bareChecks(token, []byte(r.Header.Get("Signature-Input"))))
		}
		for i, r := range requests {
			start := time.Now()
			h.ServeHTTP(w, r)
			middle := time.Now()
			if !checks[i]() || reached != i+1 {
				b.Fatal("a check failed")
			}
			guarded, bare = append(guarded, middle.Sub(start)), append(bare, time.Since(middle))
		}
	}
	b.ReportMetric(median(guarded), "ns/op")
	b.ReportMetric(median(bare), "bare-ns/op")
	b.ReportMetric(median(guarded)/median(bare), "times-bare")
}

func bareChecks(token string, base []byte) func() bool {
	dot := strings.LastIndexByte(token, '.')
	signed, tokenSignature := []byte(token[:dot]), must(base64url.DecodeString(token[dot+1:]))
	public, signature := agentKey.Public().(ed25519.PublicKey), ed25519.Sign(agentKey, base)
	return func() bool {
		sum := sha256.Sum256(signed)
		return ed25519.Verify(public, base, signature) && rsa.VerifyPKCS1v15(&issuerKey().PublicKey, crypto.SHA256, sum[:], tokenSignature) == nil
	}
}
