package dotenv

import (
	"regexp"
	"strings"
)

// Placeholder returns the value that stands in for a variable's secret. It
// starts as a real one does, since some tools check that before they start.
func Placeholder(varName string) string {
	if strings.EqualFold(varName, awsKeyID) {
		return "YETTPLACEHOLDER00000" // of the right length, but no scanner takes it for a key
	}
	prefix := ""
	if p := providerOf(varName); p != nil {
		prefix = p.prefix
	}
	return prefix + "yett_placeholder" + strings.Repeat("0", 24)
}

var placeholder = regexp.MustCompile(`^[\w.-]{0,12}yett_placeholder0{24}$|^YETTPLACEHOLDER00000$`)

// IsPlaceholder reports whether value came from Placeholder.
func IsPlaceholder(value string) bool { return placeholder.MatchString(value) }

// notASecret matches what people write in a template, and references to a
// secret that is kept elsewhere.
var notASecret = regexp.MustCompile(`^$|^<.*>$|^\$\{.*\}$|^\$\(.*\)$|^\$[A-Z_][A-Z0-9_]*$|^\{\{.*\}\}$|^(op|vault|ref\+\w+)://|^encrypted:|\.\.\.|…|` +
	`(?i:(^|[-_ ])your[-_ ]|^(change|replace)[-_ ]?(me|this)|^(x+|\*+|todo|none|null|placeholder)$)`)

// IsSecret reports whether value may be a real secret: it is not empty, a
// placeholder, a template's hint or a reference to another variable.
func IsSecret(value string) bool { return !IsPlaceholder(value) && !notASecret.MatchString(value) }
