package approver

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sethvargo/go-diceware/diceware"

	"example.com/yett/internal/secret/strength"
)

const (
	// minGuesses is some thirty years of one core against a slot's scrypt.
	minGuesses = 1e9
	// generatedWords of the EFF's long list give 77 bits.
	generatedWords = 6
)

// GeneratePassphrase returns a random passphrase of plain words.
func GeneratePassphrase() string { return strings.Join(diceware.MustGenerate(generatedWords), " ") }

// CheckNewPassphrase says why a passphrase may not be chosen, or returns nil.
func CheckNewPassphrase(passphrase string) error {
	switch passphrase = CleanPassphrase(passphrase); {
	case len(passphrase) > maxPassphraseBytes:
		return fmt.Errorf("the passphrase is over %d bytes; if it came from a file, check that it is the right one", maxPassphraseBytes)
	case utf8.RuneCountInString(passphrase) < minPassphraseChars:
		return fmt.Errorf("the passphrase is under %d characters; a few unrelated words make a good one", minPassphraseChars)
	case strength.Guesses(passphrase) < minGuesses:
		return errors.New("the passphrase is too easy to guess; a few unrelated words make a good one")
	}
	return nil
}
