package approver

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"example.com/yett/internal/action"
)

// A Passkey is the public half of an enrolled WebAuthn credential. It has no
// signature counter: synced passkeys keep none, and challenges are single-use.
type Passkey struct {
	ID      []byte    `json:"id"`
	Label   string    `json:"label,omitempty"`
	RPID    string    `json:"rp_id"`
	Created time.Time `json:"created"`
	// PublicKey is in COSE form.
	PublicKey  []byte                            `json:"public_key"`
	Transports []protocol.AuthenticatorTransport `json:"transports,omitempty"`
}

// Fingerprint names a COSE public key for people to compare.
func Fingerprint(publicKey []byte) string {
	sum := sha256.Sum256(publicKey)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// An Assertion is a passkey's signature and what it covers. It has no room for
// the browser's extension results, whose PRF output can open the vault.
type Assertion struct {
	CredentialID      []byte `json:"credential_id"`
	AuthenticatorData []byte `json:"authenticator_data"`
	ClientData        []byte `json:"client_data"`
	Signature         []byte `json:"signature"`
}

const maxResponse = 64 << 10

// errMalformed stands in for parsers' errors, which may quote PRF output.
var errMalformed = errors.New("the browser's passkey response is malformed or over 64 KiB; reload the page and try again")

func decodeResponse(response json.RawMessage, into any) error {
	if len(response) > maxResponse || json.Unmarshal(response, into) != nil {
		return errMalformed
	}
	return nil
}

// Enrol checks the answer to CreationOptions and returns the new passkey, with
// no label. The caller must refuse an ID that another approver already has.
func (rp *RelyingParty) Enrol(a Approver, challenge []byte, response json.RawMessage) (Passkey, error) {
	var raw protocol.CredentialCreationResponse
	if err := decodeResponse(response, &raw); err != nil {
		return Passkey{}, err
	}
	parsed, err := raw.Parse()
	if err != nil || impossible(parsed.Response.AttestationObject.AuthData.Flags) {
		return Passkey{}, errMalformed
	}
	data := parsed.Response.AttestationObject.AuthData
	const crossOrigin, verified, present = false, true, true
	_, err = parsed.Verify(encodeChallenge(challenge), rp.id, []string{rp.origin}, nil, nil,
		protocol.TopOriginExplicitVerificationMode, crossOrigin, verified, present,
		nil, algorithms, protocol.AttestationPolicy{}, protocol.SignaturePolicy{})
	if err != nil {
		return Passkey{}, rp.explain(err, challenge, parsed.Response.CollectedClientData, data.Flags)
	}
	if _, err := webauthncose.ParsePublicKey(data.AttData.CredentialPublicKey); err != nil {
		return Passkey{}, errors.New("the passkey's public key is not usable; try another authenticator")
	}
	if _, ok := rp.find(a, parsed.RawID); ok {
		return Passkey{}, errors.New("that passkey is already enrolled; to add another, use a different authenticator")
	}
	return Passkey{
		ID:         parsed.RawID,
		RPID:       rp.id,
		Created:    time.Now().UTC(),
		PublicKey:  data.AttData.CredentialPublicKey,
		Transports: parsed.Response.Transports,
	}, nil
}

// impossible is the one step of WebAuthn's two ceremonies that package protocol
// leaves to its caller: a key that cannot be backed up must not say that it is.
func impossible(flags protocol.AuthenticatorFlags) bool {
	return flags.HasBackupState() && !flags.HasBackupEligible()
}

// assertionResponse is all that is read of an answer to RequestOptions.
type assertionResponse struct {
	RawID    protocol.URLEncodedBase64               `json:"rawId"`
	Response protocol.AuthenticatorAssertionResponse `json:"response"`
}

// PasskeyID says which passkey a response claims to come from. It proves nothing.
func PasskeyID(response json.RawMessage) ([]byte, error) {
	var raw assertionResponse
	if decodeResponse(response, &raw) != nil || len(raw.RawID) == 0 {
		return nil, errMalformed
	}
	return raw.RawID, nil
}

// Verify checks that one of a's passkeys signed challenge, having verified its
// user, on a top-level page at this origin. It accepts the same response any
// number of times: the caller spends the challenge.
func (rp *RelyingParty) Verify(a Approver, challenge []byte, response json.RawMessage) (Assertion, error) {
	var raw assertionResponse
	if err := decodeResponse(response, &raw); err != nil {
		return Assertion{}, err
	}
	key, ok := rp.find(a, raw.RawID)
	if handle := raw.Response.UserHandle; !ok || len(handle) > 0 && string(handle) != a.ID {
		return Assertion{}, errors.New("that passkey is not enrolled for this approver at this address; choose another, or enrol it first")
	}
	as := Assertion{
		CredentialID:      key.ID,
		AuthenticatorData: raw.Response.AuthenticatorData,
		ClientData:        raw.Response.ClientDataJSON,
		Signature:         raw.Response.Signature,
	}
	if err := rp.check(as, challenge, key.PublicKey); err != nil {
		return Assertion{}, err
	}
	return as, nil
}

func (rp *RelyingParty) find(a Approver, id []byte) (Passkey, bool) {
	keys := rp.Usable(a)
	i := slices.IndexFunc(keys, func(k Passkey) bool { return bytes.Equal(k.ID, id) })
	if i < 0 {
		return Passkey{}, false
	}
	return keys[i], true
}

// check is the one test of an assertion, whether live or in a receipt.
func (rp *RelyingParty) check(as Assertion, challenge, publicKey []byte) error {
	var raw protocol.CredentialAssertionResponse
	raw.Type = string(protocol.PublicKeyCredentialType)
	raw.RawID = as.CredentialID
	raw.ID = raw.RawID.String()
	raw.AssertionResponse.AuthenticatorData = as.AuthenticatorData
	raw.AssertionResponse.ClientDataJSON = as.ClientData
	raw.AssertionResponse.Signature = as.Signature
	parsed, err := raw.Parse()
	if err != nil || impossible(parsed.Response.AuthenticatorData.Flags) {
		return errMalformed
	}
	const crossOrigin, verified, present = false, true, true
	err = parsed.Verify(encodeChallenge(challenge), rp.id, "", []string{rp.origin}, nil, nil,
		protocol.TopOriginExplicitVerificationMode, crossOrigin, verified, present,
		publicKey, protocol.SignaturePolicy{})
	if err != nil {
		return rp.explain(err, challenge, parsed.Response.CollectedClientData, parsed.Response.AuthenticatorData.Flags)
	}
	return nil
}

func encodeChallenge(challenge []byte) string {
	return base64.RawURLEncoding.EncodeToString(challenge)
}

// explain puts the library's refusal in a person's words. It decides nothing.
func (rp *RelyingParty) explain(err error, challenge []byte, client protocol.CollectedClientData, flags protocol.AuthenticatorFlags) error {
	switch {
	case client.Challenge != encodeChallenge(challenge):
		return errors.New("the passkey signed a different challenge, so its answer is for something else")
	case client.CrossOrigin || !protocol.IsOriginInHaystack(client.Origin, []string{rp.origin}):
		return fmt.Errorf("the passkey was used on another page, or in a frame; only %s counts", rp.origin)
	case !flags.UserVerified():
		return errors.New("the passkey did not verify its user; it needs a PIN, password or fingerprint")
	default:
		return fmt.Errorf("the passkey's answer does not verify: %s", action.Visible(err.Error()))
	}
}
