package approver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"example.com/yett/internal/action"
)

// ReceiptFormat and ReceiptVersion identify a receipt file.
const (
	ReceiptFormat  = "yett-receipt"
	ReceiptVersion = 1
)

// A Receipt is a passkey approval, as the approval.granted record keeps it.
type Receipt struct {
	Challenge Challenge `json:"challenge"`
	Origin    string    `json:"origin"`
	// PublicKey is in COSE form.
	PublicKey []byte    `json:"public_key"`
	Assertion Assertion `json:"assertion"`
}

// Receipt records as, which Verify returned for a and c.
func (rp *RelyingParty) Receipt(a Approver, c Challenge, as Assertion) Receipt {
	key, _ := rp.find(a, as.CredentialID)
	return Receipt{Challenge: c, Origin: rp.origin, PublicKey: key.PublicKey, Assertion: as}
}

// A ReceiptFile shows, with no gateway, that one passkey approved exactly one
// action. The passkey's signature cannot say whose key it is; Attestation does.
type ReceiptFile struct {
	Format  string        `json:"format"`
	Version int           `json:"version"`
	Action  action.Action `json:"action"`
	// Content is the action's body, if the log kept it.
	Content           []byte  `json:"content,omitempty"`
	Session           string  `json:"session"`
	Credential        string  `json:"credential"`
	CredentialVersion int     `json:"credential_version"`
	Receipt           Receipt `json:"receipt"`
	// Attestation is Statement, signed with the log's key, whose public half is LogKey.
	Attestation string `json:"attestation"`
	LogKey      string `json:"log_key"`
}

// Statement is the gateway's word that the passkey belonged to the approver
// when it signed. It is a stored format: lines of ASCII, the last one ended too.
func (f ReceiptFile) Statement() string {
	r := f.Receipt
	return fmt.Sprintf("%s %d\napprover %+q\npasskey %s\npasskey-id %x\norigin %+q\nrequest %+q\ndigest %+q\nchallenge %x\n",
		ReceiptFormat, f.Version, r.Challenge.Approver, Fingerprint(r.PublicKey), r.Assertion.CredentialID,
		r.Origin, r.Challenge.RequestID, r.Challenge.Digest, r.Challenge.Bytes())
}

// ParseReceiptFile reads a receipt file. For any other kind of file, such as an
// export of the log, isReceipt is false and err is nil.
func ParseReceiptFile(data []byte) (f ReceiptFile, isReceipt bool, err error) {
	data = withoutBOM(data)
	var head struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	if json.NewDecoder(bytes.NewReader(data)).Decode(&head) != nil {
		if !bytes.Contains(data, []byte(`"`+ReceiptFormat+`"`)) {
			return ReceiptFile{}, false, nil
		}
		return ReceiptFile{}, true, damaged("it is cut short, or is not well-formed")
	}
	if head.Format != ReceiptFormat {
		return ReceiptFile{}, false, nil
	}
	if err := checkVersion(head.Version); err != nil {
		return ReceiptFile{}, true, err
	}
	// Anything extra would pass for part of what was signed.
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&f); err != nil {
		return ReceiptFile{}, true, damaged(action.Visible(err.Error()))
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return ReceiptFile{}, true, damaged("there is more after its end")
	}
	return f, true, nil
}

func damaged(how string) error {
	return fmt.Errorf("the receipt is damaged: %s; write it again with `yett audit receipt ID`", how)
}

func checkVersion(version int) error {
	if version != ReceiptVersion {
		return fmt.Errorf("the receipt is of version %d, and this Yett reads version %d; use the Yett that wrote it", version, ReceiptVersion)
	}
	return nil
}

// Verify checks that the file's passkey signed for exactly its action, and
// returns what that proves, as lines that are safe to print. Anyone can make a
// passkey: the caller must also check that Attestation is Statement, signed by
// a log key that it trusts.
func (f ReceiptFile) Verify() (proved []string, err error) {
	if f.Format != ReceiptFormat {
		return nil, errors.New("this is not a receipt; write one with `yett audit receipt ID`")
	}
	if err := checkVersion(f.Version); err != nil {
		return nil, err
	}
	if err := f.check(); err != nil {
		return nil, fmt.Errorf("the receipt proves nothing: %w", err)
	}
	proved = f.describe()
	for i, line := range proved {
		proved[i] = action.Visible(line)
	}
	return proved, nil
}

func (f ReceiptFile) check() error {
	r := f.Receipt
	switch {
	case r.Challenge.Purpose != PurposeApprove:
		return errors.New("its challenge is not an approval")
	case r.Challenge.Digest != f.Action.Digest(f.Session, f.Credential, f.CredentialVersion):
		return errors.New("its action, session or credential is not the one that was approved")
	case len(f.Content) > 0 && action.BodyOf(f.Content) != f.Action.Body:
		return errors.New("its body is not the one that was approved")
	}
	rp, err := NewRelyingParty(r.Origin)
	if err != nil {
		return errors.New("its origin is not one at which a passkey works")
	}
	err = rp.check(r.Assertion, r.Challenge.Bytes(), r.PublicKey)
	if errors.Is(err, errMalformed) {
		return errors.New("its assertion is malformed")
	}
	return err
}

func (f ReceiptFile) describe() []string {
	r := f.Receipt
	lines := []string{
		fmt.Sprintf("Passkey %s verified its user at %s.", Fingerprint(r.PublicKey), r.Origin),
		fmt.Sprintf("It approved request %s, on a challenge for %s that was good until %s.",
			r.Challenge.RequestID, r.Challenge.Approver, r.Challenge.Expires.UTC().Format(time.RFC3339)),
		"Action: " + f.Action.Line(),
	}
	for _, name := range slices.Sorted(maps.Keys(f.Action.Header)) {
		for _, value := range f.Action.Header[name] {
			lines = append(lines, "Header: "+name+": "+value)
		}
	}
	lines = append(lines, "Body: "+f.describeBody(), "Session: "+f.Session)
	if f.Credential != "" {
		lines = append(lines, fmt.Sprintf("Credential: %s, version %d", f.Credential, f.CredentialVersion))
	}
	return lines
}

func (f ReceiptFile) describeBody() string {
	switch body := f.Action.Body; {
	case body.Streamed:
		return "streamed after the decision, so the approval does not cover it"
	case body.Size == 0:
		return "none"
	case len(f.Content) == 0:
		return fmt.Sprintf("%d bytes with SHA-256 %s, which are not in this file", body.Size, body.SHA256)
	default:
		return fmt.Sprintf("the %d bytes in this file, with SHA-256 %s", body.Size, body.SHA256)
	}
}
