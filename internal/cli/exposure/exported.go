package exposure

import (
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/cli/dotenv"
)

const (
	awsKeyID, awsSecret, awsSession = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
	// shortestKey keeps a value such as "test" from being sought in other variables.
	shortestKey = 12
)

// keyName matches every name in dotenv.SecretVars, and spares most runs the reading of the profiles.
var keyName = regexp.MustCompile(`_(TOKEN|KEY|PAT)$`)

func variablesIn(environ []string) map[string]string {
	variables := map[string]string{}
	for _, variable := range environ {
		if name, value, ok := strings.Cut(variable, "="); ok {
			variables[name] = value
		}
	}
	return variables
}

// KeyVariables names the variables in environ that hold a well-known key, or repeat one.
// A model provider's is left out, since the agent needs its own, and so is each in allowed.
func KeyVariables(environ, allowed []string) (names []string) {
	variables := variablesIn(environ)
	for _, name := range allowed {
		delete(variables, name)
	}
	for name, key := range variables {
		if !keyName.MatchString(name) || !dotenv.IsSecret(key) || !slices.Contains(dotenv.SecretVars(), name) {
			continue
		}
		names = append(names, name)
		for other, value := range variables {
			// With half of an AWS key, tools complain of that, and not of having none.
			if len(key) >= shortestKey && strings.Contains(value, key) || name == awsSecret && other == awsKeyID {
				names = append(names, other)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Exported gives the well-known keys in environ, but for a model provider's and a temporary AWS key.
func Exported(environ []string) (logins []Login) {
	keys := KeyVariables(environ, nil)
	for _, p := range dotenv.FromVariables(variablesIn(environ)) {
		if slices.ContainsFunc(p.Vars, func(name string) bool { return slices.Contains(keys, name) }) && !slices.Contains(p.Vars, awsSession) {
			logins = append(logins, Login{p, "this shell's " + strings.Join(p.Vars, ", ")})
		}
	}
	return logins
}
