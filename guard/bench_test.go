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
	var reached int
	h, w, key := benchHandler(b, &reached), httptest.NewRecorder(), issuerKey()
	token := signJWT(key, "at+jwt", claims{"client_id": "app", "scope": "export write", "jti": rand.Text(), "iat": time.Now().Unix(), "auth_time": time.Now().Unix()})
	dot := strings.LastIndexByte(token, '.')
	tokenSignature, public := must(base64url.DecodeString(token[dot+1:])), agentKey.Public().(ed25519.PublicKey)
	var guarded, bare []time.Duration
	for b.Loop() {
		r := request("POST /exports", header("Authorization", "Bearer "+token), verified)
		base := []byte(r.Header.Get("Signature-Input"))
		signature := ed25519.Sign(agentKey, base)

		start := time.Now()
		h.ServeHTTP(w, r)
		middle := time.Now()
		sum := sha256.Sum256([]byte(token[:dot]))
		if !ed25519.Verify(public, base, signature) || rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, sum[:], tokenSignature) != nil {
			b.Fatal("a bare check failed")
		}
		guarded, bare = append(guarded, middle.Sub(start)), append(bare, time.Since(middle))
	}
	if reached != b.N {
		b.Fatalf("%d of %d requests got through", reached, b.N)
	}
	b.ReportMetric(median(guarded), "ns/op")
	b.ReportMetric(median(bare), "bare-ns/op")
	b.ReportMetric(median(guarded)/median(bare), "times-bare")
}
