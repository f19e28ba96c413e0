package approver

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/descope/virtualwebauthn"

	"example.com/yett/internal/identity/approver/approvertest"
)

const (
	origin    = "http://localhost:7300"
	otherPort = "http://localhost:3000"
)

var expiry = time.Date(2030, 1, 2, 3, 4, 5, 600, time.FixedZone("east", 3600))

// A desk is an approver with one enrolled passkey.
type desk struct {
	rp     *RelyingParty
	person Approver
	device *approvertest.Authenticator
}

func newDesk(t *testing.T) *desk {
	d := &desk{must(NewRelyingParty(origin)), must(New("sre-one", "", false)), approvertest.New(origin)}
	d.device.PRF = []byte("thirty-two bytes of vault secret")
	d.person.Passkeys = []Passkey{must(d.enrol())}
	d.person = stored(t, d.person)
	return d
}

func (d *desk) enrol() (Passkey, error) {
	c := NewChallenge("enrol", d.person.Name, "", "", expiry).Bytes()
	return d.rp.Enrol(d.person, c, d.device.Create(d.rp.CreationOptions(d.person, c)))
}

func (d *desk) sign(c Challenge) json.RawMessage {
	return d.device.Get(d.rp.RequestOptions(c.Bytes(), d.person.Passkeys))
}

func approval(request string) Challenge {
	return NewChallenge(PurposeApprove, "sre-one", request, "digest", expiry)
}

// inFrame marks a response's client data as cross-origin.
func inFrame(response json.RawMessage) json.RawMessage {
	var raw assertionResponse
	_ = json.Unmarshal(response, &raw)
	data := raw.Response.ClientDataJSON
	framed := bytes.Replace(data, []byte("{"), []byte(`{"crossOrigin":true,`), 1)
	return bytes.Replace(response, []byte(data.String()), []byte(base64.RawURLEncoding.EncodeToString(framed)), 1)
}

func TestOrigins(t *testing.T) {
	for given, id := range map[string]string{origin: "localhost", "HTTPS://Yett.Example.com:8443/": "yett.example.com"} {
		if rp := must(NewRelyingParty(given)); rp.id != id {
			t.Errorf("%s has the ID %s", given, rp.id)
		}
	}
	for given, why := range map[string]string{
		"": "not an origin", "localhost:7300": "not an origin", origin + "/inbox": "not an origin",
		origin + "?": "not an origin", "https://u@example.com": "not an origin",
		"http://127.0.0.1:7300": "IP address", "https://[::1]": "IP address",
		"http://yett.example.com": "HTTPS", "ftp://localhost": "HTTPS",
	} {
		_, err := NewRelyingParty(given)
		wantError(t, err, why)
	}
}

func TestOptions(t *testing.T) {
	d := newDesk(t)
	id := base64.RawURLEncoding.EncodeToString(d.person.Passkeys[0].ID)
	for options, parts := range map[string][]string{
		string(d.rp.CreationOptions(d.person, []byte{1})): {
			`"userVerification":"required"`, `"residentKey":"preferred"`, `"prf":{}`, `"id":"localhost"`,
			`"excludeCredentials":[{"type":"public-key","id":"` + id,
		},
		string(d.rp.RequestOptions([]byte{1}, d.person.Passkeys)): {`"userVerification":"required"`, `"rpId":"localhost"`, id},
	} {
		for _, part := range parts {
			if !strings.Contains(options, part) {
				t.Errorf("%s lacks %s", options, part)
			}
		}
	}
}

func TestEnrol(t *testing.T) {
	d := newDesk(t)
	if key := d.person.Passkeys[0]; key.RPID != "localhost" || key.Created.IsZero() {
		t.Errorf("got %+v", key)
	}

	c := approval("").Bytes()
	response := d.device.Create(d.rp.CreationOptions(d.person, c))
	_, err := d.rp.Enrol(d.person, approval("").Bytes(), response)
	wantError(t, err, "different challenge")
	_, err = d.rp.Enrol(d.person, c, inFrame(response))
	wantError(t, err, "in a frame")
	d.person.Passkeys = append(d.person.Passkeys, must(d.rp.Enrol(d.person, c, response)))
	_, err = d.rp.Enrol(d.person, c, response)
	wantError(t, err, "already enrolled")

	d.device.SkipVerification = true
	_, err = d.enrol()
	wantError(t, err, "did not verify its user")
	d.device.SkipVerification, d.device.Origin = false, otherPort
	_, err = d.enrol()
	wantError(t, err, "another page")
}

func TestDiscoverableSignIn(t *testing.T) {
	d := newDesk(t)
	c := NewChallenge("sign-in", "", "", "", expiry)
	response := d.device.Get(d.rp.RequestOptions(c.Bytes(), nil))
	if !bytes.Equal(must(PasskeyID(response)), d.person.Passkeys[0].ID) {
		t.Error("PasskeyID names another key")
	}
	if _, err := d.rp.Verify(d.person, stored(t, c).Bytes(), response); err != nil {
		t.Error(err)
	}
}

func TestVerifyRefuses(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(d *desk, signed *Challenge)
		want   string
	}{
		"another nonce":    {func(_ *desk, c *Challenge) { *c = approval("one") }, "different challenge"},
		"another request":  {func(_ *desk, c *Challenge) { c.RequestID = "two" }, "different challenge"},
		"another purpose":  {func(_ *desk, c *Challenge) { c.Purpose = "sign-in" }, "different challenge"},
		"another port":     {func(d *desk, _ *Challenge) { d.device.Origin = otherPort }, "another page"},
		"another scheme":   {func(d *desk, _ *Challenge) { d.device.Origin = "https://localhost:7300" }, "another page"},
		"no verification":  {func(d *desk, _ *Challenge) { d.device.SkipVerification = true }, "did not verify its user"},
		"a re-added name":  {func(d *desk, _ *Challenge) { d.person.ID = "new" }, "not enrolled"},
		"another host key": {func(d *desk, _ *Challenge) { d.person.Passkeys[0].RPID = "example.com" }, "not enrolled"},
		"another signer":   {func(d *desk, _ *Challenge) { d.person.Passkeys[0].PublicKey = must(d.enrol()).PublicKey }, "signature"},
	} {
		t.Run(name, func(t *testing.T) {
			d, asked := newDesk(t), approval("one")
			signed := asked
			tc.change(d, &signed)
			as, err := d.rp.Verify(d.person, asked.Bytes(), d.sign(signed))
			wantError(t, err, tc.want)
			if !reflect.DeepEqual(as, Assertion{}) {
				t.Errorf("got %+v", as)
			}
		})
	}
	d, c := newDesk(t), approval("one")
	_, err := d.rp.Verify(newDesk(t).person, c.Bytes(), d.sign(c))
	wantError(t, err, "not enrolled")
	_, err = d.rp.Verify(d.person, c.Bytes(), inFrame(d.sign(c)))
	wantError(t, err, "in a frame")
}

func TestRSAPasskey(t *testing.T) {
	d, c := newDesk(t), approval("one").Bytes()
	page := virtualwebauthn.RelyingParty{ID: "localhost", Origin: origin}
	device, key := virtualwebauthn.NewAuthenticator(), virtualwebauthn.NewCredential(virtualwebauthn.KeyTypeRSA)
	created := virtualwebauthn.CreateAttestationResponse(page, device, key, virtualwebauthn.AttestationOptions{Challenge: c})
	d.person.Passkeys = append(d.person.Passkeys, must(d.rp.Enrol(d.person, c, []byte(created))))
	signed := virtualwebauthn.CreateAssertionResponse(page, device, key, virtualwebauthn.AssertionOptions{Challenge: c})
	if _, err := d.rp.Verify(d.person, c, []byte(signed)); err != nil {
		t.Error(err)
	}
}

func TestBackupFlagsMustAgree(t *testing.T) {
	d, c := newDesk(t), approval("one").Bytes()
	page, key := virtualwebauthn.RelyingParty{ID: "localhost", Origin: origin}, virtualwebauthn.NewCredential(virtualwebauthn.KeyTypeRSA)
	for _, eligible := range []bool{true, false} {
		device := virtualwebauthn.NewAuthenticatorWithOptions(virtualwebauthn.AuthenticatorOptions{BackupEligible: eligible, BackupState: true})
		created := virtualwebauthn.CreateAttestationResponse(page, device, key, virtualwebauthn.AttestationOptions{Challenge: c})
		enrolled, enrolErr := d.rp.Enrol(Approver{}, c, []byte(created))
		d.person.Passkeys = append(d.person.Passkeys, enrolled)
		signed := virtualwebauthn.CreateAssertionResponse(page, device, key, virtualwebauthn.AssertionOptions{Challenge: c})
		if _, err := d.rp.Verify(d.person, c, []byte(signed)); (enrolErr == nil) != eligible || (err == nil) != eligible {
			t.Errorf("backed up, and eligible is %v: %v; %v", eligible, enrolErr, err)
		}
	}
}

func TestPRFOutputIsNeverKept(t *testing.T) {
	d, c := newDesk(t), approval("one")
	secret := base64.RawURLEncoding.EncodeToString(d.device.PRF)
	response := d.sign(c)
	if !bytes.Contains(response, []byte(secret)) {
		t.Fatal("the response has no PRF output")
	}
	r := d.rp.Receipt(d.person, c, must(d.rp.Verify(d.person, c.Bytes(), response)))
	kept := bytes.Join([][]byte{must(json.Marshal(r)), r.Assertion.ClientData, r.Assertion.AuthenticatorData}, nil)
	if bytes.Contains(kept, []byte(secret)) || bytes.Contains(kept, d.device.PRF) {
		t.Error("the receipt holds the PRF output")
	}
}

func TestMalformedResponses(t *testing.T) {
	d, c := newDesk(t), approval("one")
	good := string(d.sign(c))
	for _, bad := range []string{"", "null", "{}", "[]", `{"rawId":"!"}`, good[:len(good)/2], good + strings.Repeat(" ", maxResponse)} {
		_, enrolErr := d.rp.Enrol(d.person, c.Bytes(), []byte(bad))
		_, verifyErr := d.rp.Verify(d.person, c.Bytes(), []byte(bad))
		_, idErr := PasskeyID([]byte(bad))
		if enrolErr == nil || verifyErr == nil || idErr == nil {
			t.Errorf("%.20q: %v; %v; %v", bad, enrolErr, verifyErr, idErr)
		}
	}
}
