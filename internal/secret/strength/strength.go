// Package strength estimates how hard a password is to guess.
package strength

import (
	"regexp"
	"slices"
	"strings"

	"github.com/trustelem/zxcvbn/frequency"
	"github.com/trustelem/zxcvbn/match"
	"github.com/trustelem/zxcvbn/scoring"
)

// judgedBytes bounds the estimate's work, which is cubic.
const judgedBytes = 64

// runs are what people walk along when they type without choosing.
const runs = "abcdefghijklmnopqrstuvwxyz\n01234567890\nqwertyuiop[]asdfghjkl;'zxcvbnm,./\nqwertyuiopasdfghjklzxcvbnm\n" +
	"qwertzuiop\nazertyuiop\n1qaz2wsx3edc4rfv5tgb6yhn\nqazwsxedcrfvtgbyhn\n1q2w3e4r5t6y7u8i9o0p\n!@#$%^&*()_+"

var (
	year      = regexp.MustCompile(`^(19|20)\d\d$`)
	disguises = strings.NewReplacer("@", "a", "4", "a", "3", "e", "1", "i", "!", "i", "0", "o", "$", "s", "5", "s", "7", "t")
)

// Guesses estimates how many tries would find passphrase, by zxcvbn's word lists
// and scoring, for someone who also tries the known words. Its matcher is not used:
// importing that builds 10 MB of tables at the start of every yett process.
func Guesses(passphrase string, known ...string) float64 {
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
	lists := [][]string{{"yett", "vault", "passphrase", "admin"}, known}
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
