package approver

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/crypto/argon2"

	"example.com/yett/internal/secret/strength"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// stored returns v as it comes back from a row.
func stored[T any](t *testing.T, v T) (back T) {
	t.Helper()
	if err := json.Unmarshal(must(json.Marshal(v)), &back); err != nil {
		t.Fatal(err)
	}
	return back
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestNew(t *testing.T) {
	a := must(New(" SRE-One\r\n", " SRE-One@Example.com ", true))
	if a.Name != "sre-one" || a.Email != "sre-one@example.com" || !a.Admin {
		t.Errorf("got %+v", a)
	}
	if again := must(New("sre-one", "", false)); again.ID == a.ID || again.ID == "" {
		t.Errorf("a re-added name has the ID %q", again.ID)
	}
	for _, name := range []string{"", "two words", "-flag", "a\nb", "a/b", "a@b", "sre-\u043ene", strings.Repeat("a", 65)} {
		_, err := New(name, "", false)
		wantError(t, err, "valid name")
	}
	for _, email := range []string{"sre", "SRE <a@example.com>", "a@example.com, b@example.com", "a@example.com\nbcc: b", strings.Repeat("a", 250) + "@b.com"} {
		_, err := New("sre-one", email, false)
		wantError(t, err, "valid email")
	}
}

func TestCleanPassphrase(t *testing.T) {
	for typed, want := range map[string]string{
		"":                          "",
		"caf\u00e9":                 "caf\u00e9",
		"\ufeffcafe\u0301\r\n":      "caf\u00e9",
		"\xff\xfea\x00\r\x00\n\x00": "a",
		"\tTwo  Words \n":           "\tTwo  Words ",
		"a\n\n":                     "a\n",
		"a\r":                       "a\r",
		"raw\xff\x80":               "raw\xff\x80",
	} {
		if got := CleanPassphrase(typed); got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}

func TestVerifier(t *testing.T) {
	v := stored(t, must(NewVerifier("iron otter gat\u00e9")))
	for typed, want := range map[string]bool{
		"iron otter gat\u00e9": true, "\ufeffiron otter gate\u0301\r\n": true,
		"Iron otter gat\u00e9": false, "iron otter gat\u00e9 ": false, "": false,
	} {
		if v.Matches(typed) != want {
			t.Errorf("Matches(%q) is %v", typed, !want)
		}
	}
	if v.MemoryKiB != 19456 || v.Passes != 2 || v.Lanes != 1 {
		t.Errorf("parameters are %+v", v)
	}
	if other := must(NewVerifier("iron otter gat\u00e9")); string(other.Hash) == string(v.Hash) {
		t.Error("two verifiers share a hash")
	}
	if (Verifier{}).Matches("") || (Verifier{}).Matches("iron gate") {
		t.Error("the zero Verifier matched")
	}
}

func TestVerifierUsesItsStoredParameters(t *testing.T) {
	salt := []byte("sixteen bytes...")
	v := Verifier{MemoryKiB: 64, Passes: 3, Lanes: 2, Salt: salt, Hash: argon2.IDKey([]byte("iron gate"), salt, 3, 64, 2, 32)}
	if !v.Matches("iron gate") {
		t.Error("no match")
	}
}

func TestPassphraseLength(t *testing.T) {
	for _, short := range []string{"", "1234567\n", strings.Repeat("\u00e9", 7)} {
		_, err := NewVerifier(short)
		wantError(t, err, "under 8")
	}
	_, err := NewVerifier(strings.Repeat("a", 1025))
	wantError(t, err, "over 1024")
	if _, err := NewVerifier(strings.Repeat(GeneratePassphrase(), 1024)[:1024]); err != nil {
		t.Error(err)
	}
}

func TestAGuessablePassphraseIsRefused(t *testing.T) {
	for _, weak := range []string{
		"password", "12345678", "Password123!", "P@ssw0rd2027", "Summer2026!", "passwordpassword", "qwertyuiopasdfgh", "abcdefghijklmnop",
		"0987654321098765", "iloveyou123", "yett-passphrase", "1qaz2wsx3edc", "drowssap123", strings.Repeat("a", 1024), strings.Repeat("\u00e9", 20),
	} {
		if err := CheckNewPassphrase(weak); err == nil || !strings.Contains(err.Error(), "easy to guess") {
			t.Errorf("%.20q, at %g guesses: %v", weak, strength.Guesses(weak), err)
		}
	}
	for _, sound := range []string{"correct horse battery", "a second passphrase", "kT9#vQ2xLm", "\u9752\u3044\u9ce5\u304c\u5ddd\u3067\u672c\u3092\u8aad\u3080", GeneratePassphrase()} {
		if err := CheckNewPassphrase(sound); err != nil {
			t.Errorf("%q, at %g guesses: %v", sound, strength.Guesses(sound), err)
		}
	}
}
