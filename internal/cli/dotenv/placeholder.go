package dotenv

import (
	"cmp"
	"regexp"

	"example.com/yett/internal/rules/credential"
)

// notASecret matches what people write in a template, and references to a
// secret that is kept elsewhere.
var notASecret = regexp.MustCompile(`^$|^<.*>$|^\$\{.*\}$|^\$\(.*\)$|^\$[A-Z_][A-Z0-9_]*$|^\{\{.*\}\}$|^(op|vault|ref\+\w+)://|^encrypted:|\.\.\.|…|` +
	`(?i:(^|[-_ ])your[-_ ]|^(change|replace)[-_ ]?(me|this)|^(x+|\*+|todo|none|null|placeholder)$)`)

// IsSecret reports whether value may be a real secret: it is not empty, a
// placeholder, a template's hint or a reference to another variable. Of a
// database's URL, the password decides.
func IsSecret(value string) bool {
	value = cmp.Or(passwordIn(value), value)
	return !credential.IsPlaceholder(value) && !notASecret.MatchString(value)
}
