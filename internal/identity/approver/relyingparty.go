package approver

import (
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

// A RelyingParty enrols and checks passkeys for one origin. Browsers share a
// host's passkeys among its ports, so the port is part of every check.
type RelyingParty struct {
	origin string
	id     string
}

var algorithms = []protocol.CredentialParameter{
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
}

// hostName leaves out IP addresses, whose last label starts with a digit.
var hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// NewRelyingParty returns the relying party at origin, such as
// http://localhost:7300 or https://yett.example.com. Its ID is the host name.
func NewRelyingParty(origin string) (*RelyingParty, error) {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	u, err := url.Parse(origin)
	if err != nil || origin != u.Scheme+"://"+u.Host {
		return nil, errors.New("the console's address is not an origin; give only a scheme, host and port, as in https://yett.example.com")
	}
	host := u.Hostname()
	if !hostName.MatchString(host) {
		return nil, errors.New("passkeys need a host name in ASCII, never an IP address; use localhost or a DNS name")
	}
	local := host == "localhost" || strings.HasSuffix(host, ".localhost")
	if u.Scheme != "https" && (u.Scheme != "http" || !local) {
		return nil, errors.New("browsers offer passkeys only over HTTPS or on localhost; give the console an https address")
	}
	return &RelyingParty{origin: origin, id: host}, nil
}

// Usable returns those of a's passkeys that were enrolled under this host name.
func (rp *RelyingParty) Usable(a Approver) []Passkey {
	return slices.DeleteFunc(slices.Clone(a.Passkeys), func(k Passkey) bool { return k.RPID != rp.id })
}

// CreationOptions is the argument for PublicKeyCredential.parseCreationOptionsFromJSON
// that enrols a new passkey for a.
func (rp *RelyingParty) CreationOptions(a Approver, challenge []byte) json.RawMessage {
	return encodeOptions(protocol.PublicKeyCredentialCreationOptions{
		RelyingParty: protocol.RelyingPartyEntity{CredentialEntity: protocol.CredentialEntity{Name: "Yett"}, ID: rp.id},
		User: protocol.UserEntity{
			CredentialEntity: protocol.CredentialEntity{Name: a.Name},
			DisplayName:      a.Name,
			ID:               protocol.URLEncodedBase64(a.ID),
		},
		Challenge:             challenge,
		Parameters:            algorithms,
		CredentialExcludeList: descriptors(rp.Usable(a)),
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey:      protocol.ResidentKeyRequirementPreferred,
			UserVerification: protocol.VerificationRequired,
		},
		Attestation: protocol.PreferNoAttestation,
		Extensions:  protocol.AuthenticationExtensions{PRF: &protocol.PRFInputs{}},
	})
}

// RequestOptions is the argument for PublicKeyCredential.parseRequestOptionsFromJSON
// that has one of allow sign challenge. With none, the browser offers every
// discoverable passkey that it has for this host.
func (rp *RelyingParty) RequestOptions(challenge []byte, allow []Passkey) json.RawMessage {
	return encodeOptions(protocol.PublicKeyCredentialRequestOptions{
		Challenge:          challenge,
		RelyingPartyID:     rp.id,
		AllowedCredentials: descriptors(allow),
		UserVerification:   protocol.VerificationRequired,
	})
}

func descriptors(keys []Passkey) []protocol.CredentialDescriptor {
	var list []protocol.CredentialDescriptor
	for _, k := range keys {
		list = append(list, protocol.CredentialDescriptor{
			Type: protocol.PublicKeyCredentialType, CredentialID: k.ID, Transport: k.Transports,
		})
	}
	return list
}

func encodeOptions(options any) json.RawMessage {
	encoded, err := json.Marshal(options)
	if err != nil {
		panic(err) // Options hold only strings and bytes.
	}
	return encoded
}
