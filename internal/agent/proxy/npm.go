package proxy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/wire"
)

// configureNpm gives npm a placeholder for each registry that has a credential, since it
// will not publish without a token. It extends the global settings: the user's may hold
// secrets, which a copy would expose, and `npm config set` must still reach them.
func configureNpm(dir string, hints []wire.Hint) (env []string, err error) {
	var tokens []byte
	for _, hint := range hints {
		at := slices.IndexFunc(hint.Env, func(name string) bool { p := profile.OfVariable(name); return p != nil && p.Npmrc })
		if at < 0 {
			continue
		}
		for _, prefix := range hint.URLs {
			_, registry, _ := strings.Cut(prefix, ":")
			tokens = fmt.Appendf(tokens, "\n%s/:_authToken=%s\n", registry, profile.Placeholder(hint.Env[at]))
		}
	}
	if tokens == nil {
		return nil, nil
	}
	own, _ := os.ReadFile(globalNpmrc()) // Most machines have none.
	file := filepath.Join(dir, "npmrc")
	return []string{"NPM_CONFIG_GLOBALCONFIG=" + file, "npm_config_globalconfig=" + file}, os.WriteFile(file, append(own, tokens...), 0o600)
}

// globalNpmrc is where npm looks, unless the user's own settings move its prefix.
func globalNpmrc() string {
	node, _ := exec.LookPath("node")
	node, _ = filepath.EvalSymlinks(node)
	prefix := cmp.Or(os.Getenv("npm_config_prefix"), os.Getenv("NPM_CONFIG_PREFIX"), filepath.Dir(filepath.Dir(node)))
	return cmp.Or(os.Getenv("npm_config_globalconfig"), os.Getenv("NPM_CONFIG_GLOBALCONFIG"), filepath.Join(prefix, "etc", "npmrc"))
}
