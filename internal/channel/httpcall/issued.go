package httpcall

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"regexp"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
)

// This file learns from answers: a profile's facts, and the short-lived tokens that a
// target issues for later calls.

// issuedHeader names a token that the target issued, by its hash. It stands in the action
// for Authorization, so that the card and the record say who is asking and hold no token.
const issuedHeader = "Yett-Issued-Token"

func tokenKey(token string) string {
	sum := sha256.Sum256([]byte(token))
	return "sha256:" + hex.EncodeToString(sum[:16])
}

// tokenOf is the key of the token itself. Plan never asks for it, since a card keeps the
// facts that its plan used.
const tokenOf = "token of "

// keepIssued returns a with issuedHeader for its bearer token, if the target issued that
// in an answer to this session. Any other token gives way to the credential.
func keepIssued(c credential.Credential, a action.Action, facts profile.Facts) action.Action {
	scheme, token, _ := strings.Cut(a.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || credential.IsPlaceholder(token) || !ownHeader(c, "Authorization") || facts(tokenKey(token)) == "" {
		return a
	}
	a.Header = a.Header.Clone()
	a.Header.Del("Authorization")
	a.Header.Set(issuedHeader, tokenKey(token))
	return a
}

// useIssued sends the token that the action names in the credential's place, if it names one.
func (x *exchange) useIssued() (used bool, err error) {
	key := x.request.Header.Get(issuedHeader)
	if key == "" {
		return false, nil
	}
	var token string
	if x.Facts != nil {
		token = x.Facts(tokenOf + key)
	}
	if token == "" {
		return false, errors.New("the token that the target issued is no longer known: get a new one")
	}
	x.request.Header.Del(issuedHeader)
	x.request.Header.Set("Authorization", "Bearer "+token)
	return true, nil
}

// maxTokenAnswer is how much of an answer is searched for tokens.
const maxTokenAnswer = 32 << 10

var issuedToken = regexp.MustCompile(`"(?:jwt|token|(?:access|upload|session|auth)(?:_t|T)oken)"\s*:\s*"([\w.~+/=-]{16,})"`)

func learnTokens(answer []byte, learn profile.Learn) {
	if !bytes.Contains(answer, []byte(`oken"`)) && !bytes.Contains(answer, []byte(`"jwt"`)) {
		return
	}
	for _, m := range issuedToken.FindAllSubmatch(answer[:min(len(answer), maxTokenAnswer)], 4) {
		token := string(m[1])
		learn(tokenOf+tokenKey(token), token)
		learn(tokenKey(token), "issued")
	}
}

// teach has a successful answer teach what it can, as the agent reads it.
func (x *exchange) teach(out *Response) {
	if x.Learn == nil || out.StatusCode/100 != 2 || out.Length == 0 || out.Header.Get("Content-Encoding") != "" {
		return
	}
	limit, isJSON := 0, strings.HasSuffix(contentType(out.Header), "json")
	if isJSON {
		limit = maxTokenAnswer
	}
	if x.Lesson != nil {
		limit = max(limit, x.Lesson.Limit)
	}
	if limit == 0 {
		return
	}
	if out.Length > 0 {
		limit = int(min(int64(limit), out.Length))
	}
	out.Body = &teachingBody{ReadCloser: out.Body, limit: limit, teach: func(start []byte) {
		if isJSON {
			learnTokens(start, x.Learn)
		}
		if x.Lesson != nil {
			x.Lesson.Read(start, x.Learn)
		}
	}}
}

// A teachingBody hands its start to teach before it returns the last of that.
type teachingBody struct {
	io.ReadCloser
	limit int
	start []byte
	teach func(start []byte)
}

func (b *teachingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.teach == nil {
		return n, err
	}
	part := p[:min(n, b.limit-len(b.start))]
	switch done := err == io.EOF || len(b.start)+len(part) == b.limit; {
	case done && b.start == nil: // The usual case needs no copy.
		b.teach(part)
		b.teach = nil
	case done:
		b.teach(append(b.start, part...))
		b.teach, b.start = nil, nil
	default:
		b.start = append(b.start, part...)
	}
	return n, err
}
