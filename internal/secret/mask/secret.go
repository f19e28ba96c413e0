package mask

import (
	"regexp"
	"strings"
)

// minRun is the fewest characters of a key that count as the key. With fewer, or
// with under half of its random part, an agent could have a target echo guesses
// and learn from the mask which were right, a character at a time.
const minRun = 16

// A Secret is a text to mask.
type Secret struct {
	Text string
	// Wrapper marks a text that is partly public, such as USER:PASSWORD. It is
	// masked only whole, and what is secret in it should be listed too.
	Wrapper bool
}

// Keys returns each text as a Secret, with and without base64's padding, which a
// server loses if it splits at = or encodes for a URL.
func Keys(texts ...string) (keys []Secret) {
	for _, text := range texts {
		keys = append(keys, Secret{Text: text})
		if unpadded := strings.TrimRight(text, "="); unpadded != text {
			keys = append(keys, Secret{Text: unpadded})
		}
	}
	return keys
}

// publicPrefix matches what stands before a key's random part: a JWT's header and
// claims, or a provider's words, such as sk-ant-api03-, and Slack's ids after them.
var publicPrefix = regexp.MustCompile(`^(?:eyJ[\w-]+\.[\w-]+\.|(?:(?:[a-z]{1,8}|[A-Z]{2,8})\d{0,2}[-_.]){1,3}(?:\d{8,}-)*)`)

// plain returns s as it is, with the run that counts as all of it.
func (s Secret) plain() form {
	random := len(publicPrefix.FindString(s.Text))
	if size := len(s.Text) - random; !s.Wrapper && size >= minRun {
		return form{text: s.Text, random: random, run: max(minRun, (size+1)/2)}
	}
	return form{text: s.Text, run: len(s.Text)}
}
