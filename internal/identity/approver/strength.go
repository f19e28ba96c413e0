package approver

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sethvargo/go-diceware/diceware"
	"github.com/trustelem/zxcvbn/frequency"
	"github.com/trustelem/zxcvbn/match"
	"github.com/trustelem/zxcvbn/scoring"
)

const (
	// minGuesses is some thirty years of one core against a slot's scrypt.
	minGuesses = 1e9
	// judgedBytes bounds the estimate's work, which is cubic.
	judgedBytes = 64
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
	case guesses(passphrase) < minGuesses:
		return errors.New("the passphrase is too easy to guess; a few unrelated words make a good one")
	}
	return nil
}

// runs are what people walk along when they type without choosing.
const runs = "abcdefghijklmnopqrstuvwxyz\n01234567890\nqwertyuiop[]asdfghjkl;'zxcvbnm,./\nqwertyuiopasdfghjklzxcvbnm\n" +
	"qwertzuiop\nazertyuiop\n1qaz2wsx3edc4rfv5tgb6yhn\nqazwsxedcrfvtgbyhn\n1q2w3e4r5t6y7u8i9o0p\n!@#$%^&*()_+"

var (
	year      = regexp.MustCompile(`^(19|20)\d\d$`)
	disguises = strings.NewReplacer("@", "a", "4", "a", "3", "e", "1", "i", "!", "i", "0", "o", "$", "s", "5", "s", "7", "t")
)

// guesses estimates how many tries would find passphrase, by zxcvbn's word lists
// and scoring. Its matcher is not used: importing that builds 10 MB of tables at
// the start of every yett process.
func guesses(passphrase string) float64 {
	text := strings.ToLower(passphrase)
	text = text[:min(len(text), judgedBytes)]
	var matches []*match.Match
	found := func(m match.Match, tries int) {
		m.Guesses = float64(max(tries, scoring.MinSubmatchGuessesMultiChar))
		matches = append(matches, &m)
	}
	// spellings maps a word to the parts of text that could be it.
	spellings := map[string][]match.Match{}
	for i := range len(text) {
		for j := i + 2; j < len(text); j++ {
			part := match.Match{I: i, J: j, Token: text[i : j+1]}
			for _, word := range []string{part.Token, reversed(part.Token), disguises.Replace(part.Token)} {
				spellings[word] = append(spellings[word], part)
			}
			if strings.Contains(runs, part.Token) || strings.Contains(runs, reversed(part.Token)) || year.MatchString(part.Token) {
				found(part, 200)
			}
			if strings.Contains(text[:j], part.Token) { // It repeats what came before.
				found(part, 1)
			}
		}
	}
	lists := [][]string{{"yett", "vault", "passphrase", "admin"}}
	for _, list := range frequency.FrequencyLists {
		lists = append(lists, list)
	}
	for _, list := range lists {
		for rank, word := range list {
			for _, part := range spellings[word] {
				found(part, rank+1)
			}
		}
	}
	match.Sort(matches)
	return scoring.MostGuessableMatchSequence(text, matches, false).Guesses
}

func reversed(s string) string {
	b := []byte(s)
	slices.Reverse(b)
	return string(b)
}
