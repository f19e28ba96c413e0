package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli/exposure"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/platform/sandbox/layout"
)

func sandboxCommand(a *app) *cobra.Command {
	var flags sandboxFlags
	cmd := &cobra.Command{
		Use: "sandbox [PATH]...", Short: "Say what the sandbox of `yett run` hides or keeps read-only, and why",
		Long: `Say what a command can do with each PATH, why, and what would change that. With no
PATH, list the rules. Inside a sandbox this describes that one, and outside, the one
that "yett run" would make in this directory.`,
		Example: "  yett sandbox\n  yett sandbox ~/.ssh/id_ed25519 ../other-project",
		RunE: func(_ *cobra.Command, paths []string) error {
			info, err := flags.info()
			if err != nil {
				return err
			} else if len(paths) > 0 {
				return a.explainPaths(info.Rules, paths)
			}
			return a.listRules(info)
		},
	}
	flags.declare(cmd.Flags())
	return cmd
}

func (d *diagnosis) checkSandbox() {
	var flags sandboxFlags
	if err := cmp.Or(flags.read(), sandbox.Try()); err != nil {
		d.add("sandbox", advisory, "`yett run` cannot confine an agent: %v", err)
	} else if flags.off {
		d.add("sandbox", advisory, "YETT_SANDBOX=off has `yett run` start agents unconfined.")
	} else {
		d.add("sandbox", healthy, "`yett run` confines its command. `yett sandbox` says how.")
	}
}

func (f *sandboxFlags) info() (info sandboxInfo, err error) {
	if err := f.read(); err != nil {
		return info, err
	} else if !sandbox.Supported {
		return info, errors.New("`yett run` has a sandbox only on Linux")
	}
	if content, err := os.ReadFile(sandboxInfoFile); err == nil {
		return info, json.Unmarshal(content, &info)
	}
	files, err := f.layout("")
	if err != nil {
		return info, err
	}
	return sandboxInfo{files.Rules, f.egress, exposure.KeyVariables(os.Environ(), f.allowEnv)}, nil
}

func (a *app) explainPaths(rules layout.Rules, paths []string) error {
	var found []layout.Rule
	var text strings.Builder
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		rule := rules.For(path)
		fmt.Fprintln(&text, action.Visible(rule.Explain(path)))
		rule.Path, rule.Fix = path, rule.Advice()
		found = append(found, rule)
	}
	return a.print(found, func(w io.Writer) { fmt.Fprint(w, text.String()) })
}

func (a *app) listRules(info sandboxInfo) error {
	info.Rules = info.Rules.Present()
	order := []layout.Access{layout.Writable, layout.Private, layout.ReadOnly, layout.Hidden}
	rules := slices.SortedFunc(maps.Values(info.Rules), func(x, y layout.Rule) int {
		return cmp.Or(slices.Index(order, x.Access)-slices.Index(order, y.Access), cmp.Compare(x.Path, y.Path))
	})
	return a.print(info, func(w io.Writer) {
		var rows [][]string
		for _, rule := range rules {
			rows = append(rows, []string{string(rule.Access), rule.Path, rule.Why})
		}
		table(w, "", []string{"ACCESS", "PATH", "WHY"}, rows)
		hosts := "any host"
		if len(info.Egress) > 0 {
			hosts = "bound hosts, this machine, and " + strings.Join(info.Egress, ", ")
		}
		fmt.Fprintf(w, "\nIt reaches %s, but never Yett's console.\n`yett run --allow PATH` opens a path. `yett doctor`, outside, says how to import a key.\n", hosts)
		if len(info.Variables) > 0 {
			fmt.Fprintln(w, "In the environment,", action.Visible(info.aboutVariables()))
		}
	})
}
