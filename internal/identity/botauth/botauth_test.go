package botauth

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunglas/httpsfv"

	"example.com/yett/internal/testenv"
)

const target = "https://app.example.com/exports?all=1"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newSigner() *Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return NewSigner(key, "https://agent.example.com")
}

func signed(s *Signer) *http.Request {
	r := httptest.NewRequest(http.MethodPost, target, nil)
	return must(r, s.Sign(r))
}

func trusting(jwks []byte) *Verifier {
	v := new(Verifier)
	v.AddKeys("assistant", must(ParseKeys(jwks)))
	return v
}

func terms(route bool) Terms {
	return Terms{Scheme: "https", Now: time.Now(), Route: route, Patience: time.Second}
}

func TestVectors(t *testing.T) {
	for _, name := range []string{"architecture_v1.json", "architecture_v2.json"} {
		data, err := os.ReadFile(filepath.Join(testenv.Root(), "..", "shared", "vectors", "web-bot-auth", name))
		if err != nil {
			t.Skip("the published vectors are not beside this checkout")
		}
		var vectors []struct {
			Key       json.RawMessage
			Signature string
			URL       string `json:"target_url"`
			Created   int64  `json:"created_ms"`
			Input     string `json:"signature_input"`
			Agent     string `json:"signature_agent"`
		}
		if err := json.Unmarshal(data, &vectors); err != nil || len(vectors) != 4 {
			t.Fatal(len(vectors), err)
		}
		for i, vector := range vectors {
			r := httptest.NewRequest(http.MethodGet, vector.URL, nil)
			r.Header = http.Header{"Signature": {vector.Signature}, "Signature-Input": {vector.Input}}
			if vector.Agent != "" {
				r.Header.Set("Signature-Agent", vector.Agent)
			}
			v, sig := trusting(fmt.Appendf(nil, `{"keys":[%s]}`, vector.Key)), must(parseSignatures(r.Header))[0]
			key := v.agents[0].keys[sig.keyID].Public
			if _, err := sig.check(r, "https", key); err != nil {
				t.Errorf("%s %d: %v", name, i, err)
			}
			// The second set lasts a century, which the limits refuse.
			_, err := v.Verify(r, Terms{Scheme: "https", Now: time.UnixMilli(vector.Created)})
			if (err == nil) != strings.Contains(name, "v1") {
				t.Errorf("%s %d, with the limits: %v", name, i, err)
			}
			r.Host = "other.example.com"
			if _, err := sig.check(r, "https", key); err == nil {
				t.Errorf("%s %d verifies for another host", name, i)
			}
		}
	}
}

const peerScript = `
import { signatureHeaders, verify } from "web-bot-auth";
import { signerFromJWK, verifierFromJWK } from "web-bot-auth/crypto";
import { generateKeyPairSync } from "node:crypto";
const [url, ours, ourKeys] = process.argv.slice(1);
await verify(new Request(url, { method: "POST", headers: JSON.parse(ours) }), await verifierFromJWK(JSON.parse(ourKeys).keys[0]));
const out = [];
for (const [type, alg] of [["ed25519"], ["rsa", "PS512"]]) {
  const pair = generateKeyPairSync(type, { modulusLength: 2048 });
  const signer = await signerFromJWK({ ...pair.privateKey.export({ format: "jwk" }), alg });
  for (const agent of ['"https://agent.example.com"', 'sig1="https://agent.example.com"'])
    for (const components of [undefined, ["@authority", "@method", "@path", "@query", "signature-agent"], ["@target-uri", "@method", "signature-agent"]]) {
      const headers = { "Signature-Agent": agent }, created = new Date(Date.now() - 600e3), expires = new Date(Date.now() + 600e3);
      Object.assign(headers, await signatureHeaders(new Request(url, { method: "POST", headers }), signer, { created, expires, components }));
      out.push({ headers, route: !!components, jwks: { keys: [pair.publicKey.export({ format: "jwk" })] } });
    }
}
console.log(JSON.stringify(out));`

func TestBothWaysWithTheNpmPackage(t *testing.T) {
	s, ours := newSigner(), map[string]string{}
	for name, values := range signed(s).Header {
		ours[name] = values[0]
	}
	cmd := exec.Command(testenv.Node(t), "--input-type=module", "-e", peerScript, target, string(must(json.Marshal(ours))), string(s.JWKS()))
	cmd.Dir, cmd.Stderr = filepath.Dir(testenv.NodeModules(t, "web-bot-auth")), os.Stderr
	var theirs []struct {
		Headers map[string]string
		Route   bool
		JWKS    json.RawMessage
	}
	if err := json.Unmarshal(must(cmd.Output()), &theirs); err != nil || len(theirs) != 12 {
		t.Fatal(len(theirs), err)
	}
	for i, c := range theirs {
		r := httptest.NewRequest(http.MethodPost, target, nil)
		for name, value := range c.Headers {
			r.Header.Set(name, value)
		}
		if name, err := trusting(c.JWKS).Verify(r, terms(false)); name != "assistant" {
			t.Errorf("%d: %v", i, err)
		}
		if _, err := trusting(c.JWKS).Verify(r, terms(true)); (err == nil) != c.Route {
			t.Errorf("%d, on a high route: %v", i, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := newSigner()
	edit := func(old, replacement string) func(*http.Request, *Terms) {
		return func(r *http.Request, _ *Terms) {
			r.Header.Set("Signature-Input", strings.Replace(r.Header.Get("Signature-Input"), old, replacement, 1))
		}
	}
	for _, c := range []struct {
		want   string
		change func(*http.Request, *Terms)
	}{
		{"does not match", func(r *http.Request, _ *Terms) { r.Method = "DELETE" }},
		{"does not match", func(r *http.Request, _ *Terms) { r.URL.Path = "/other" }},
		{"does not match", func(r *http.Request, _ *Terms) { r.URL.RawQuery = "" }},
		{"does not match", func(r *http.Request, _ *Terms) { r.Header.Set("Signature-Agent", `"https://other.example.com"`) }},
		{"expired", func(_ *http.Request, t *Terms) { t.Now = t.Now.Add(6 * time.Minute) }},
		{"not yet valid", func(_ *http.Request, t *Terms) { t.Now = t.Now.Add(-6 * time.Minute) }},
		{"no listed agent", func(r *http.Request, _ *Terms) { r.Header = signed(newSigner()).Header }},
		{"too large", edit("(", "("+strings.Repeat(" ", maxHeaderBytes))},
		{"malformed", edit(`"@query"`, `"@path"`)},
		{"no expiry", edit("expires", "other")},
		{"24 hours", edit("created", "other")},
		{"the authority", edit(`"@authority" `, "")},
		{"Signature-Agent", edit(` "signature-agent"`, "")},
		{"method and path", edit(`"@method" `, "")},
		{"method and path", edit(`"@path" `, "")},
		{"tagged", edit(requestTag, "other")},
	} {
		r, terms := signed(s), terms(true)
		c.change(r, &terms)
		if name, err := trusting(s.JWKS()).Verify(r, terms); name != "" || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %q, %v; want %q", name, err, c.want)
		}
	}
}

func TestComponents(t *testing.T) {
	// The first three values are RFC 9421's.
	r := httptest.NewRequest(http.MethodGet, "/a|b%2Fc?var=this%20is%20a%20big%0Amultiline%20value&bar=with+plus+whitespace&fa%C3%A7ade%22%3A%20=something&x=1&x=2&y=~*&z", nil)
	r.Header.Set("Date", "today")
	for id, want := range map[string]string{
		`"@query-param";name="var"`:                  "this%20is%20a%20big%0Amultiline%20value",
		`"@query-param";name="bar"`:                  "with%20plus%20whitespace",
		`"@query-param";name="fa%C3%A7ade%22%3A%20"`: "something",
		`"@query-param";name="y"`:                    "%7E*",
		`"@query-param";name="z"`:                    "",
		`"@query-param";name="x"`:                    "refused",
		`"@query-param";name="absent"`:               "refused",
		`"@path"`:                                    "/a|b%2Fc",
		`"date"`:                                     "today",
		`"Date"`:                                     "refused",
	} {
		got, err := component(r, "https", must(httpsfv.UnmarshalItem([]string{id})))
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s is %q, want %q", id, got, want)
		}
	}
}

func FuzzVerify(f *testing.F) {
	s := newSigner()
	h, v := signed(s).Header, trusting(s.JWKS())
	input := h.Get("Signature-Input")
	for i := 0; i < len(input); i += 7 {
		f.Add(input[:i], h.Get("Signature"), `a=%"%`)
	}
	f.Add(strings.Replace(input, `agent"`, `agent";key="a"`, 1), "sig1=(1)", "a=@")
	f.Fuzz(func(t *testing.T, input, signature, agent string) {
		r := httptest.NewRequest(http.MethodPost, "https://app.example.com/never-signed", nil)
		r.Header = http.Header{"Signature-Input": {input}, "Signature": {signature}, "Signature-Agent": {agent}}
		if name, err := v.Verify(r, terms(false)); name != "" || err == nil {
			t.Errorf("verified as %q", name)
		}
	})
}

func TestASignatureVerifiesOnce(t *testing.T) {
	s := newSigner()
	r, v := signed(s), trusting(s.JWKS())
	for i, want := range []string{"assistant", ""} {
		if name, err := v.Verify(r, terms(true)); name != want {
			t.Errorf("use %d: %q, %v", i+1, name, err)
		}
	}
}

func TestASecondSignatureIsNoSecondUse(t *testing.T) {
	s := newSigner()
	v, r, other := trusting(s.JWKS()), signed(s), signed(s)
	for _, name := range []string{"Signature", "Signature-Input"} {
		r.Header.Add(name, "sig2"+strings.TrimPrefix(other.Header.Get(name), "sig1"))
	}
	must(v.Verify(r, terms(true)))
	for _, replay := range []*http.Request{r, other} {
		if name, _ := v.Verify(replay, terms(true)); name != "" {
			t.Errorf("%v verified again", replay.Header["Signature-Input"])
		}
	}
}

func TestASignedDigestMustBeTheBodys(t *testing.T) {
	// RFC 9530's examples.
	const body, sum = "{\"hello\": \"world\"}\n", "sha-256=:RK/0qy18MlBSVnWgjwz6lZEWjP/lF5HF9bvEF8FabDg=:"
	s := newSigner()
	for _, c := range []struct {
		field, member, body string
		want                bool
	}{
		{sum, "", body, true},
		{sum + ", md5=:AA==:", "sha-256", body, true},
		{sum, "", "another", false},
		{sum + ", sha-512=:AA==:", "", body, false},
		{sum + ", md5=:AA==:", "md5", body, false},
		{"md5=:AA==:", "", body, false},
	} {
		r, input, digest := httptest.NewRequest(http.MethodPost, target, nil), s.input(requestTag), httpsfv.NewItem("content-digest")
		r.Header.Set("Content-Digest", c.field)
		if c.member != "" {
			digest.Params.Add("key", c.member)
		}
		input.Items = []httpsfv.Item{httpsfv.NewItem("@authority"), digest}
		s.attach(r.Header, input, must(signatureBase(r, "https", input)))
		terms := terms(false)
		terms.Body = func() ([]byte, error) { return []byte(c.body), nil }
		if _, err := trusting(s.JWKS()).Verify(r, terms); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestForgettingNeverReopensAReplay(t *testing.T) {
	var r replays
	const n = 3 * generationSize
	use := func(i int) bool { return r.firstUse([]byte(strconv.Itoa(i)), time.Unix(int64(1000+i/5000), 0)) }
	for _, want := range []bool{true, false} {
		for i := range n {
			if use(i) != want {
				t.Fatalf("signature %d: first use is not %v", i, want)
			}
		}
	}
	if held := len(r.current.seen) + len(r.previous.seen); held > 2*generationSize {
		t.Errorf("it holds %d signatures", held)
	}
}

// web answers every URL from memory, so that the clock can be faked.
type web http.HandlerFunc

func (serve web) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	return w.Result(), nil
}

func TestDirectories(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := newSigner(), newSigner()
		var current atomic.Pointer[Signer]
		var fetches atomic.Int32
		current.Store(old)
		client := &http.Client{Transport: web(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.String() {
			case "https://listed.example.com" + DirectoryPath:
				fetches.Add(1)
				current.Load().ServeHTTP(w, r)
			case "https://slow.example.com/keys":
				<-r.Context().Done()
				http.Redirect(w, r, "https://elsewhere.example.com", http.StatusFound)
			default:
				t.Errorf("fetched %s", r.URL)
			}
		})}
		v := new(Verifier)
		old.directory, next.directory = "", "" // so that every directory is asked
		_ = v.AddDirectory("slow", "https://slow.example.com/keys", client)
		_ = v.AddDirectory("listed", "https://listed.example.com", client)
		expect := func(s *Signer, want string, wantFetches int32) {
			t.Helper()
			start := time.Now()
			name, err := v.Verify(signed(s), terms(true))
			if name != want || name == "" && !errors.Is(err, ErrUnavailable) || fetches.Load() != wantFetches || time.Since(start) > time.Second {
				t.Fatalf("got %q, %v after %d fetches and %v", name, err, fetches.Load(), time.Since(start))
			}
		}
		expect(old, "listed", 1)
		expect(old, "listed", 1)
		current.Store(next)
		expect(next, "", 1) // unknown keys cannot hammer the directory
		time.Sleep(time.Minute)
		expect(next, "listed", 2)
		expect(old, "", 2)
		time.Sleep(time.Minute)
	})
}

func TestAKeyBelongsToTheDirectoryThatTheRequestNames(t *testing.T) {
	s, v := newSigner(), new(Verifier)
	client := &http.Client{Transport: web(s.ServeHTTP)}
	v.AddKeys("copier", must(ParseKeys(s.JWKS())))
	_ = v.AddDirectory("assistant", "https://Agent.example.com:443/", client)
	patient := terms(true)
	patient.Patience = time.Minute
	if name, err := v.Verify(signed(s), patient); name != "assistant" {
		t.Errorf("got %q, %v", name, err)
	}
}

func TestTheDirectorySignsItsKeys(t *testing.T) {
	s, w := newSigner(), httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "https://agent.example.com"+DirectoryPath, nil))
	sum := sha256.Sum256(w.Body.Bytes())
	digest, input := "sha-256=:"+base64.StdEncoding.EncodeToString(sum[:])+":", strings.TrimPrefix(w.Header().Get("Signature-Input"), "sig1=")
	base := "\"@authority\";req: agent.example.com\n\"content-digest\": " + digest + "\n\"@signature-params\": " + input
	value := must(base64.StdEncoding.DecodeString(strings.Split(w.Header().Get("Signature"), ":")[1]))
	if w.Header().Get("Content-Digest") != digest || !strings.HasPrefix(input, `("@authority";req "content-digest");`) || !signedBy(s.key.Public(), []byte(base), value) {
		t.Errorf("the answer has %v", w.Header())
	}
}

func TestKeyFiles(t *testing.T) {
	good := strings.TrimSuffix(string(newSigner().JWKS()), "]}")
	for text, want := range map[string]string{
		good + `, {"kty": "future"}]}`:                             "<nil>",
		good + ",\n]}":                                             "line 2 ",
		good + `, {"kty": "RSA", "n": "AQAB", "e": ""}]}`:          "key 2 ",
		good + `, {"kty": "OKP", "crv": "Ed25519", "x": "cut0"}]}`: "key 2 ",
		`{"keys": []}`:                                             "no Ed25519",
		`{"kty": "OKP"}`:                                           "should look like",
		"":                                                         "line 1 ",
	} {
		if _, err := ParseKeyFile([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestCheckURL(t *testing.T) {
	for url, ok := range map[string]bool{
		"https://id.example.com/realm": true, "http://127.0.0.1:9000": true, "http://localhost": true, "http://[::1]:1": true,
		"http://id.example.com": false, "http://127.0.0.1.example.com": false, "http://10.0.0.1": false,
		"https://user:secret@id.example.com": false, "id.example.com": false, "ftp://localhost": false, "": false,
	} {
		if err := CheckURL(url); (err == nil) != ok {
			t.Errorf("%q: %v", url, err)
		}
	}
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		status          int
		challenge, want string
	}{
		{401, `Bearer error="insufficient_user_authentication", max_age="300", acr_values="mfa"`, `last 300 seconds, at the level "mfa"`},
		{401, `Basic realm="x", Bearer error=insufficient_user_authentication,max_age=5`, "last 5 seconds"},
		{403, `Bearer error="insufficient_scope", scope="export:bulk"`, `lacks the scope "export:bulk"`},
		{403, "Bearer error=insufficient_scope, scope=\"\x1b[2J" + strings.Repeat("x", 5000) + `"`, `"\x1b[2Jx`},
		{401, `Bearer error_description="error=insufficient_scope", error="invalid_token"`, ""},
		{200, `Bearer error="insufficient_scope"`, ""},
	} {
		got := Explain(c.status, http.Header{"Www-Authenticate": {c.challenge}})
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || len(got) > 400 {
			t.Errorf("%.60s: got %q, want %q", c.challenge, got, c.want)
		}
	}
}

func TestAKeyCountsOnlyInItsDirectoryAndItsTime(t *testing.T) {
	s, now := newSigner(), time.Now().Unix()
	for _, c := range []struct {
		directory, members string
		want               bool
	}{
		{"https://agent.example.com/keys.json", fmt.Sprintf(`"nbf": %d, "exp": %d,`, now+30, now+600), true},
		{"https://agent.example.com", fmt.Sprintf(`"nbf": %d000,`, now), true},
		{"https://agent.example.com", fmt.Sprintf(`"exp": %d,`, now-1), false},
		{"https://agent.example.com", fmt.Sprintf(`"nbf": %d,`, now+600), false},
		{"https://copier.example.com", "", false},
	} {
		v, patient := new(Verifier), terms(true)
		_ = v.AddDirectory("listed", c.directory, &http.Client{Transport: web(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Replace(string(s.JWKS()), "[{", "[{"+c.members, 1))
		})})
		patient.Patience = time.Minute
		if _, err := v.Verify(signed(s), patient); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
