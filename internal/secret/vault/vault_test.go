package vault_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/plugin"
	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/secret/vault"
)

func get[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// opens checks that the slot, as it is stored, gives k for each proof.
func opens(t *testing.T, s vault.Slot, k *vault.Key, proofs ...vault.Proof) {
	t.Helper()
	var stored vault.Slot
	if err := json.Unmarshal(get(json.Marshal(s.Hint())), &stored); err != nil {
		t.Fatal(err)
	}
	for i, p := range proofs {
		got, err := stored.Unwrap(t.Context(), p)
		if err != nil || !bytes.Equal(got.Derive("x"), k.Derive("x")) {
			t.Errorf("proof %d did not give the key: %v", i, err)
		}
	}
}

func refuses(t *testing.T, s vault.Slot, proofs ...vault.Proof) {
	t.Helper()
	for i, p := range append(proofs, vault.Proof{}) {
		if _, err := s.Unwrap(t.Context(), p); !errors.Is(err, vault.ErrWrongProof) {
			t.Errorf("wrong proof %d: got %v", i, err)
		}
	}
}

func TestSeal(t *testing.T) {
	k := vault.NewKey()
	sealed, clone := k.Seal("a", []byte("text")), k.Clone()
	if bytes.Equal(sealed, k.Seal("a", []byte("text"))) || bytes.Equal(k.Derive("a"), k.Derive("b")) {
		t.Error("two seals, or two derived keys, are the same")
	}
	if _, err := k.Open("b", sealed); err == nil {
		t.Error("opened for another purpose")
	}
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		_, errChanged := k.Open("a", changed)
		if _, errCut := k.Open("a", sealed[:i]); errChanged == nil || errCut == nil {
			t.Fatalf("opened when changed or cut at byte %d", i)
		}
	}
	k.Wipe()
	if _, err := k.Open("a", sealed); err == nil {
		t.Error("a wiped key still opens")
	}
	if got := get(clone.Open("a", sealed)); string(got) != "text" {
		t.Errorf("the clone opened %q", got)
	}
	if got := fmt.Sprintf("%v %+v", clone, clone); got != "vault key vault key" {
		t.Errorf("a key prints as %s", got)
	}
}

func TestPassphrase(t *testing.T) {
	k := vault.NewKey()
	s := get(vault.WrapPassphrase(k, "caf\u00e9 noir", 4))
	opens(t, s, k, vault.Proof{Passphrase: "caf\u00e9 noir"}, vault.Proof{Passphrase: "cafe\u0301 noir"})
	refuses(t, s, vault.Proof{Passphrase: "cafe noir"})

	s.Wrapped = bytes.Replace(s.Wrapped, []byte(" 4\n"), []byte(" 30\n"), 1)
	if _, err := s.Unwrap(t.Context(), vault.Proof{Passphrase: "x"}); err == nil || !strings.Contains(err.Error(), "work factor") {
		t.Errorf("an edited work factor gave %v", err)
	}
	for passphrase, factor := range map[string]int{"": 4, "x": 21, "y": -1} {
		if _, err := vault.WrapPassphrase(k, passphrase, factor); err == nil {
			t.Errorf("wrapped under %q at %d", passphrase, factor)
		}
	}
}

func TestPasskey(t *testing.T) {
	k, id, prf := vault.NewKey(), []byte("id"), bytes.Repeat([]byte{7}, 32)
	s := get(vault.WrapPasskey(k, id, []byte("salt"), prf))
	opens(t, s, k, vault.Proof{PasskeyID: id, PRF: prf})
	refuses(t, s, vault.Proof{PasskeyID: id, PRF: make([]byte, 32)}, vault.Proof{PasskeyID: []byte("other"), PRF: prf})
	if _, err := vault.WrapPasskey(k, id, nil, nil); err == nil {
		t.Error("wrapped with no PRF output")
	}
}

func TestRecoveryKeyAsTyped(t *testing.T) {
	k := vault.NewKey()
	printed := vault.NewRecoveryKey()
	s := get(vault.WrapRecovery(k, printed))
	for _, typed := range []string{
		printed, strings.ToLower(printed), "\ufeff\"" + printed + "\"\r\n", strings.ReplaceAll(printed, "-", " "),
		strings.NewReplacer("-", "", "O", "0", "I", "1", "B", "8").Replace(printed),
	} {
		opens(t, s, k, vault.Proof{Passphrase: typed})
	}
	refuses(t, s, vault.Proof{Passphrase: printed[:20]}, vault.Proof{Passphrase: strings.Repeat("A", 32)})
}

func TestAge(t *testing.T) {
	k, other := vault.NewKey(), get(age.GenerateX25519Identity()).String()
	native, hybrid := get(age.GenerateX25519Identity()), get(age.GenerateHybridIdentity())
	public, private, _ := ed25519.GenerateKey(nil)
	for recipient, identity := range map[string]string{
		native.Recipient().String():                                     "# a comment\n" + other + "\n" + native.String() + "\n",
		hybrid.Recipient().String():                                     hybrid.String(),
		string(ssh.MarshalAuthorizedKey(get(ssh.NewPublicKey(public)))): string(pem.EncodeToMemory(get(ssh.MarshalPrivateKey(private, "")))),
	} {
		s := get(vault.WrapAge(k, recipient, ""))
		opens(t, s, k, vault.Proof{Identity: identity}, vault.Proof{Identity: "\ufeff\r\n" + strings.ReplaceAll(identity, "\n", " \r\n")})
		refuses(t, s, vault.Proof{Identity: other}, vault.Proof{Plugin: true})
	}
}

func TestAgeSecretsAreNeitherStoredNorQuoted(t *testing.T) {
	k, id := vault.NewKey(), get(age.GenerateX25519Identity())
	_, asIdentity := vault.WrapAge(k, id.Recipient().String(), id.String())
	_, asRecipient := vault.WrapAge(k, id.String(), "")
	_, mistyped := get(vault.WrapAge(k, id.Recipient().String(), "")).Unwrap(t.Context(), vault.Proof{Identity: id.String() + "Q"})
	for _, err := range []error{asIdentity, asRecipient, mistyped} {
		if err == nil || strings.Contains(err.Error(), id.String()[20:40]) {
			t.Errorf("got %v", err)
		}
	}
}

func TestPlugin(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "./testdata/age-plugin-toy").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	k, token := vault.NewKey(), get(age.GenerateX25519Identity())
	handle := "# created by age-plugin-toy\n" + plugin.EncodeIdentity("toy", []byte("slot 1")) + "\n"
	s := get(vault.WrapAge(k, plugin.EncodeRecipient("toy", []byte(token.Recipient().String())), handle))

	if _, err := s.Unwrap(t.Context(), vault.Proof{Plugin: true}); err == nil || !strings.Contains(err.Error(), "not plugged in") {
		t.Errorf("without the token: %v", err)
	}
	t.Setenv("TOY_TOKEN", get(age.GenerateX25519Identity()).String())
	refuses(t, s, vault.Proof{Plugin: true})
	t.Setenv("TOY_TOKEN", token.String())
	opens(t, s, k, vault.Proof{Plugin: true}, vault.Proof{Identity: handle})
}

// The identity of age's own post-quantum plugin is the secret key itself.
func TestAPluginThatNeedsNoPersonKeepsItsIdentityOutOfTheSlot(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, "filippo.io/age/extra/age-plugin-pq").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	k, native := vault.NewKey(), get(age.GenerateHybridIdentity())
	convert := exec.Command("age-plugin-pq", "-identity")
	convert.Stdin = strings.NewReader(native.String())
	identity := string(get(convert.Output()))

	if _, err := vault.WrapAge(k, native.Recipient().String(), identity); err == nil || !strings.Contains(err.Error(), "no finger") {
		t.Errorf("keeping the identity: %v", err)
	}
	opens(t, get(vault.WrapAge(k, native.Recipient().String(), "")), k, vault.Proof{Identity: identity})
}

func TestGenerations(t *testing.T) {
	first := vault.NewKey()
	old, third := first.Seal("a", nil), first.Next().Next()
	if _, err := first.Open("a", third.Seal("a", nil)); err == nil {
		t.Error("an old key opens what a new one sealed")
	}
	if _, err := third.Open("a", old); err == nil {
		t.Error("a new key accepts what an old one sealed")
	}
	all := third.Generations()
	if _, err := all[0].Open("a", old); err != nil || len(all) != 3 || all[1].Generation() != 1 || all[2] != third {
		t.Errorf("%d generations, of which the first gave %v", len(all), err)
	}
	third.Wipe()
	if _, err := all[0].Open("a", old); err == nil {
		t.Error("a wipe left an earlier generation")
	}
}
