package approver

import (
	"encoding/hex"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
)

func receiptFile(t *testing.T, purpose string) ReceiptFile {
	content := []byte(`{"provider":"b"}`)
	f := ReceiptFile{
		Format: ReceiptFormat, Version: ReceiptVersion, Content: content,
		Session: "session-1", Credential: "billing", CredentialVersion: 3,
		Action: action.Action{
			Channel: action.HTTP, Operation: "PATCH", Target: "https://api.example.com/routing",
			Header: http.Header{"X-Note": {"\x1b[2J"}}, Body: action.BodyOf(content),
		},
	}
	d := newDesk(t)
	c := NewChallenge(purpose, d.person.Name, "request-1", f.Action.Digest(f.Session, f.Credential, f.CredentialVersion), expiry)
	f.Receipt = d.rp.Receipt(d.person, c, must(d.rp.Verify(d.person, c.Bytes(), d.sign(c))))
	return f
}

func TestChallengeEncodingIsFixed(t *testing.T) {
	c := Challenge{PurposeApprove, "sre-one", "one", "digest", []byte("nonce"), expiry}
	if got := hex.EncodeToString(c.Bytes()); got != "656bf40c3190eb660476ef2b57278d25bc9297d3cf3a36d2f0f0ef267a78a6e4" {
		t.Errorf("got %s", got)
	}
}

func TestReceiptVerifiesHoweverItIsSaved(t *testing.T) {
	written := receiptFile(t, PurposeApprove)
	text := string(must(json.MarshalIndent(written, "", "  ")))
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll("\n"+text+"\n\n", "\n", "\r\n")} {
		f, is, err := ParseReceiptFile([]byte(saved))
		if !is || err != nil || f.Statement() != written.Statement() {
			t.Fatalf("got %v, %v, %s", is, err, f.Statement())
		}
		proved := strings.Join(must(f.Verify()), "\n")
		for _, part := range []string{
			Fingerprint(f.Receipt.PublicKey), "request-1", "PATCH https://api.example.com/routing",
			`X-Note: \x1b[2J`, "the 16 bytes in this file", "billing, version 3",
		} {
			if !strings.Contains(proved, part) {
				t.Errorf("no %q in:\n%s", part, proved)
			}
		}
	}
}

func TestReceiptWithoutItsBodySaysSo(t *testing.T) {
	f := receiptFile(t, PurposeApprove)
	f.Content = nil
	if proved := strings.Join(must(f.Verify()), "\n"); !strings.Contains(proved, "not in this file") {
		t.Error(proved)
	}
}

func TestSignInMakesNoReceipt(t *testing.T) {
	_, err := receiptFile(t, "sign-in").Verify()
	wantError(t, err, "not an approval")
}

// alterEach changes each leaf of v in turn, and calls try before restoring it.
// It walks by reflection so that a new field cannot go unsigned unnoticed.
func alterEach(v reflect.Value, path string, try func(path string)) {
	old := reflect.ValueOf(v.Interface())
	switch value := v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(value.Add(1)))
	case http.Header:
		v.Set(reflect.ValueOf(http.Header{"X-Note": {"other"}}))
	case []byte:
		for i := range value {
			value[i] ^= 1
			try(path)
			value[i] ^= 1
		}
		return
	case bool:
		v.SetBool(!value)
	case int, int64:
		v.SetInt(v.Int() + 1)
	default:
		if v.Kind() == reflect.String {
			v.SetString(v.String() + "1")
			break
		}
		for i := range v.NumField() {
			alterEach(v.Field(i), path+"."+v.Type().Field(i).Name, try)
		}
		return
	}
	try(path)
	v.Set(old)
}

func TestEveryAlteredFieldIsCaught(t *testing.T) {
	f := receiptFile(t, PurposeApprove)
	statement := f.Statement()
	alterEach(reflect.ValueOf(&f).Elem(), "", func(path string) {
		switch path {
		case ".Attestation", ".LogKey": // The caller checks these.
		case ".Receipt.Assertion.CredentialID", ".Receipt.PublicKey": // A passkey does not sign its own description.
			if f.Statement() == statement {
				t.Errorf("%s is outside the statement", path)
			}
		default:
			if proved, err := f.Verify(); err == nil || proved != nil {
				t.Errorf("%s was altered, and the receipt still verifies", path)
			}
		}
	})
	must(f.Verify())
	f.Receipt.PublicKey = newDesk(t).person.Passkeys[0].PublicKey
	_, err := f.Verify()
	wantError(t, err, "signature")
}

func TestStatementKeepsItsLines(t *testing.T) {
	f := receiptFile(t, PurposeApprove)
	lines := strings.Count(f.Statement(), "\n")
	f.Receipt.Challenge.Approver = "sre-one\npasskey other"
	if strings.Count(f.Statement(), "\n") != lines {
		t.Error(f.Statement())
	}
}

func TestParseReceiptFile(t *testing.T) {
	for _, other := range []string{"", "text", "[]", `{"format":"yett-audit"}` + "\n" + `{"index":0}`} {
		if _, is, err := ParseReceiptFile([]byte(other)); is || err != nil {
			t.Errorf("%q: %v, %v", other, is, err)
		}
	}
	good := string(must(json.Marshal(receiptFile(t, PurposeApprove))))
	for want, bad := range map[string]string{
		"cut short":     good[:len(good)/2],
		"after its end": good + good,
		"unknown field": `{"note":"also approved",` + good[1:],
		"of version 2":  strings.Replace(good, `"version":1`, `"version":2,"new":1`, 1),
	} {
		_, is, err := ParseReceiptFile([]byte(bad))
		if !is {
			t.Errorf("%s: not seen as a receipt", want)
		}
		wantError(t, err, want)
	}
}
