package credential

import "example.com/yett/internal/platform/lazyregexp"

// The values that stand in for secrets under `yett run`.
const (
	// Placeholder may follow the prefix of a provider's real keys.
	Placeholder = "yett_placeholder000000000000000000000000"
	// PlaceholderKeyID is as long as an AWS access key's id, but no scanner takes it for one.
	PlaceholderKeyID = "YETTPLACEHOLDER00000"
)

var placeholder = lazyregexp.New(`^[\w.:-]{0,12}` + Placeholder + `$|^` + PlaceholderKeyID + `$`)

// IsPlaceholder reports whether value stands in for a secret.
func IsPlaceholder(value string) bool { return placeholder().MatchString(value) }
