package sshcall

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

// Signing is the channel on which an SSH key signs git's commits and tags. An action's
// Target is the credential's name, its Operation the namespace, and its body the object.
//
// No signature made here can serve as a login. What is signed starts with SSHSIG, which
// sets it apart from SSH's own sign-in, and its namespace is git, which sets it apart
// from the challenges of other services.
var Signing = channel.Definition{
	Name:  action.Sign,
	Kinds: []credential.Kind{credential.SSHKey},
	Patterns: []match.Syntax{{Usage: "sign [KIND]", Check: func(words []string) error {
		if len(words) > 0 && words[0] != "commit" && words[0] != "tag" && words[0] != "*" {
			return errors.New("what is signed is a commit or a tag")
		}
		return nil
	}}},
	New: func(channel.Host) channel.Channel { return signer{} },
}

const gitNamespace = "git"

// gitObject matches a commit or a tag, as far as the first line of its message.
var gitObject = regexp.MustCompile(`^(?:(tree) [0-9a-f]{40,64}\n(?:parent [0-9a-f]{40,64}\n)*author .+\ncommitter .+\n|object [0-9a-f]{40,64}\ntype \w+\ntag (.+)\ntagger .+\n)(?:.+\n)*\n(.*)`)

type signer struct{ credentials map[string]channel.Bound }

func (signer) Bind(config channel.Config) channel.Planner { return signer{config.Credentials} }

func (s signer) Plan(r channel.Request) (p channel.Plan, _ error) {
	p.Action, p.Line = r.Action, "sign with "+r.Action.Target
	if s.credentials[p.Action.Target].Credential.SSH == nil {
		return p, nil
	}
	p.Bound = s.credentials[p.Action.Target]
	parts := gitObject.FindSubmatch(r.Body)
	if parts == nil || p.Action.Operation != gitNamespace || len(p.Action.Header) > 0 {
		return p, errors.New("a held key signs only git's commits and tags, of up to 1 MiB, since another signature could serve as a login")
	}
	kind, name := "tag", string(parts[2])
	if parts[1] != nil {
		kind, name = "commit", string(parts[3])
	}
	p.Line = fmt.Sprintf("sign the %s %q with %s", kind, action.Clip(name, 100), p.Action.Target)
	p.Classify(service.Subject{Action: p.Action, Words: [][]string{{"sign", kind}}}, nil, profile.VerdictOf(&profile.Action{Class: profile.Routine}, profile.Scope{}))
	p.Sentence, p.Covers, p.RecordBody, p.MayCarryMask = action.Capital(p.Line), covers(p.Bound), true, true
	return p, nil
}

func (signer) Describe(p channel.Plan, agent string) card.Action {
	return card.Action{
		Title: "Let " + agent + " have this signed?", Gist: cmp.Or(p.Terms.Name, "a signature") + " with " + p.Action.Target,
		Blocks: []card.Block{card.Exact(card.Line{card.Plain.Of(p.Line)}, ""), card.Body("Object", p.Action.Body, card.ShowAll)},
	}
}

func (signer) Perform(_ context.Context, call *channel.Call) error {
	secret, err := call.Secret.Reveal()
	if err != nil {
		return channel.Unsent(err)
	}
	signature, err := sign(secret, call.Body)
	if err != nil {
		return channel.Unsent(err)
	}
	call.Tail = []byte(call.Mask.String(signature))
	return nil
}

// sign makes what `ssh-keygen -Y sign -n git` does. OpenSSH's PROTOCOL.sshsig has the format.
func sign(secret credential.Secret, message io.Reader) (string, error) {
	const magic, version, hashName = "SSHSIG", 1, "sha512"
	key, err := ssh.ParsePrivateKey([]byte(secret))
	if err != nil {
		return "", errKeyType
	}
	hash := sha512.New()
	if _, err := io.Copy(hash, message); err != nil {
		return "", err
	}
	signed := ssh.Marshal(struct {
		Namespace, Reserved, HashName string
		Hash                          []byte
	}{gitNamespace, "", hashName, hash.Sum(nil)})
	algorithm := strings.Replace(key.PublicKey().Type(), ssh.KeyAlgoRSA, ssh.KeyAlgoRSASHA512, 1)
	signature, err := key.(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, append([]byte(magic), signed...), algorithm)
	if err != nil {
		return "", err
	}
	blob := ssh.Marshal(struct {
		Version                       uint32
		PublicKey                     []byte
		Namespace, Reserved, HashName string
		Signature                     []byte
	}{version, key.PublicKey().Marshal(), gitNamespace, "", hashName, ssh.Marshal(signature)})
	return string(pem.EncodeToMemory(&pem.Block{Type: "SSH SIGNATURE", Bytes: append([]byte(magic), blob...)})), nil
}
