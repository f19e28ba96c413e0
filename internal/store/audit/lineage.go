package audit

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/mod/sumdb/note"
)

// successorOrigin starts what a key signs in order to name the next.
const successorOrigin = "yett log key 1\n"

// A Lineage is the verifying keys of a log, one for each generation of the vault
// key, oldest first. The first names the log for good, and the last signs.
//
// Every signed note ends with a line for each key after the first: that key, and
// the signature with which the key before it named it.
type Lineage []string

// Extends reports whether l is earlier, or goes on from it.
func (l Lineage) Extends(earlier Lineage) bool {
	return len(l) >= len(earlier) && slices.Equal(l[:len(earlier)], earlier)
}

// nameSuccessor gives the line by which signer hands the log on to next.
func nameSuccessor(signer note.Signer, next string) string {
	signature, err := signer.Sign([]byte(successorOrigin + next + "\n"))
	check(err)
	return next + " " + base64.StdEncoding.EncodeToString(signature) + "\n"
}

type checkedLineage struct {
	lines  string
	keys   Lineage
	newest note.Verifier
}

// lastChecked spares a node from checking the same lines in each head that it reads.
var lastChecked atomic.Pointer[checkedLineage]

func checkLineage(first, lines string) (*checkedLineage, error) {
	if l := lastChecked.Load(); l != nil && l.keys[0] == first && l.lines == lines {
		return l, nil
	}
	verifier, err := note.NewVerifier(first)
	if err != nil {
		return nil, errors.New("the verifying key is malformed")
	}
	l := &checkedLineage{lines, Lineage{first}, verifier}
	for line := range strings.Lines(lines) {
		next, encoded, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		signature, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || !l.newest.Verify([]byte(successorOrigin+next+"\n"), signature) {
			return nil, errNotTheLogs
		}
		if l.newest, err = note.NewVerifier(next); err != nil {
			return nil, errNotTheLogs
		}
		l.keys = append(l.keys, next)
	}
	lastChecked.Store(l)
	return l, nil
}

var errNotTheLogs = errors.New("the signature is not by the log's key")

// openNote returns a note's first two lines, once its signature holds under the
// newest of the keys that go on from first.
func openNote(signed, first string) (string, Lineage, error) {
	text := signed[:strings.LastIndex(signed, "\n\n")+1]
	lines := strings.SplitAfterN(text, "\n", 3)
	if len(lines) < 3 {
		return "", nil, errNotTheLogs
	}
	l, err := checkLineage(first, lines[2])
	if err != nil {
		return "", nil, err
	}
	if n, err := note.Open([]byte(signed), note.VerifierList(l.newest)); err != nil || n.Text != text {
		return "", nil, errNotTheLogs
	}
	return lines[0] + strings.TrimSuffix(lines[1], "\n"), l.keys, nil
}

// Errors for a head that another generation of the vault key has signed.
var (
	ErrNewerKey    = errors.New("the vault's key has changed")
	ErrReplacedKey = errors.New("it is signed by a key that has since been replaced")
)

// CheckCurrent refuses a head that is not signed by k's own generation.
func (k *Keys) CheckCurrent(h Head) error {
	switch {
	case !h.Keys.Extends(k.lineage):
		return ErrReplacedKey
	case len(h.Keys) > len(k.lineage):
		return ErrNewerKey
	}
	return nil
}

// OpenHead returns a head that k's own generation has signed.
func (k *Keys) OpenHead(signedNote string) (Head, error) {
	h, err := Checkpoint{Key: k.Verifier(), Head: signedNote}.Open()
	if err == nil {
		err = k.CheckCurrent(h)
	}
	if err != nil {
		return Head{}, err
	}
	return h, nil
}
