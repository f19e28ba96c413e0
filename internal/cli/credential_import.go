package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/yett/internal/cli/dotenv"
	"example.com/yett/internal/cli/exposure"
	"example.com/yett/internal/wire"
)

type importFlags struct {
	include, skip []string
	keep          bool
}

// imported is what `credential import` did.
type imported struct {
	Stored       []string           `json:"stored"`
	LeftOut      map[string]string  `json:"left_out"`
	Unrecognised []string           `json:"unrecognised"`
	LeftAlone    []dotenv.Skipped   `json:"left_alone"`
	Replaced     []string           `json:"replaced"`
	Exposure     []exposure.Finding `json:"exposure"`
}

func importCommand(a *app) *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Move the well-known secrets of a .env file into the vault", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.importFile(cmd.Context(), args[0], f) },
	}
	cmd.Flags().StringSliceVar(&f.include, "include", nil, "also store the key of the model provider `NAME`")
	cmd.Flags().StringSliceVar(&f.skip, "skip", nil, "leave out the credential `NAME`")
	cmd.Flags().BoolVar(&f.keep, "keep", false, "leave the file as it is")
	return cmd
}

func (a *app) importFile(ctx context.Context, path string, f importFlags) error {
	out, err := a.importSecrets(ctx, path, f)
	if out == nil {
		return err
	}
	out.Exposure = append(a.exposure(ctx), out.Exposure...)
	return errors.Join(a.print(out, func(w io.Writer) { showImported(w, path, *out) }), err)
}

// importSecrets gives nil if it did not get as far as storing. The result's
// Exposure has only what is left in the file.
func (a *app) importSecrets(ctx context.Context, path string, f importFlags) (*imported, error) {
	if err := a.shield(); err != nil {
		return nil, err
	}
	content, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	file, err := dotenv.Parse([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	held, err := call(ctx, a, wire.ListCredentials, wire.None{})
	if err != nil {
		return nil, err
	}
	proposals, unrecognised := file.Propose()
	out := imported{Stored: []string{}, LeftOut: map[string]string{}, Unrecognised: append([]string{}, unrecognised...), Replaced: []string{}}
	out.LeftAlone = append([]dotenv.Skipped{}, file.Skipped()...)
	chosen, err := f.choose(proposals, held, out.LeftOut)
	if err != nil {
		return nil, err
	}
	a.showProposals(proposals, out)
	if len(chosen) > 0 {
		if err := a.agree("Store " + plural(len(chosen), "credential") + "?"); err != nil {
			return nil, err
		}
		if err := a.signIn(ctx, true); err != nil {
			return nil, err
		}
	}
	vars, failure := a.storeProposals(ctx, chosen, &out)
	replaced, lingering := file.Replace(vars)
	if info, err := os.Stat(path); len(vars) > 0 && !f.keep && err == nil && info.Mode().IsRegular() {
		yes, err := a.confirm("Replace " + strings.Join(vars, ", ") + " in " + path + " with placeholders? The vault never gives a secret back.")
		if yes {
			if err = rewrite(path, []byte(content), replaced); err == nil {
				out.Replaced = vars
			}
		}
		failure = errors.Join(failure, err)
	}
	if len(vars) > len(out.Replaced) {
		out.Exposure = append(out.Exposure, exposure.Finding{What: path + " still holds " + strings.Join(vars, ", "), Fix: "Take the values out of it."})
	} else if len(lingering) > 0 {
		out.Exposure = append(out.Exposure, exposure.Finding{
			What: path + " still holds a copy or an earlier value of " + strings.Join(lingering, ", "), Fix: "Look for it in comments and other variables, and take it out.",
		})
	}
	return &out, failure
}

// choose gives the proposals to store, and notes why the others are left out.
func (f importFlags) choose(proposals []dotenv.Proposal, held []wire.Credential, leftOut map[string]string) (chosen []dotenv.Proposal, err error) {
	for _, name := range slices.Concat(f.include, f.skip) {
		if !slices.ContainsFunc(proposals, func(p dotenv.Proposal) bool { return p.Credential.Name == name }) {
			return nil, usagef("the file proposes no credential named %s: run the command without --include and --skip to see their names", name)
		}
	}
	for _, p := range proposals {
		switch name := p.Credential.Name; {
		case slices.Contains(f.skip, name):
			leftOut[name] = "skipped"
		case slices.ContainsFunc(held, func(c wire.Credential) bool { return c.Name == name }):
			leftOut[name] = "the vault already has a credential of that name"
		case p.ModelProvider && !slices.Contains(f.include, name):
			leftOut[name] = "an agent may think with this key; --include " + name + " stores it"
		default:
			chosen = append(chosen, p)
		}
	}
	return chosen, nil
}

func (a *app) showProposals(proposals []dotenv.Proposal, out imported) {
	if a.json && a.passphraseFile != "" {
		return
	}
	var rows [][]string
	s := sheet(a.stderr)
	for _, p := range proposals {
		if why, left := out.LeftOut[p.Credential.Name]; left {
			s.Text("Left out " + p.Credential.Name + ": " + why + ".")
		} else {
			rows = append(rows, []string{p.Credential.Name, listed(p.Vars), listed(targets(p.Credential))})
		}
	}
	for _, line := range out.LeftAlone {
		s.Text("Left alone " + line.String() + ".")
	}
	if len(out.Unrecognised) > 0 {
		s.Text("Not recognised: " + listed(out.Unrecognised) + ". `yett credential add` stores any that is a secret.")
	}
	table(a.stderr, "There is nothing to store.", []string{"NAME", "FROM", "SENT ONLY TO"}, rows)
	fmt.Fprint(a.stderr, s)
}

// storeProposals gives the variables whose values are now in the vault.
func (a *app) storeProposals(ctx context.Context, chosen []dotenv.Proposal, out *imported) (vars []string, failure error) {
	for _, p := range chosen {
		name := p.Credential.Name
		if _, err := call(ctx, a, wire.AddCredential, wire.NewCredential{Credential: p.Credential, Secret: p.Secret}); err != nil {
			out.LeftOut[name], failure = err.Error(), errors.Join(failure, fmt.Errorf("%s was not stored: %w", name, err))
			continue
		}
		a.noteConcerns(ctx, p.Credential, p.Secret)
		out.Stored, vars = append(out.Stored, name), append(vars, p.Vars...)
	}
	return vars, failure
}

func showImported(w io.Writer, path string, out imported) {
	s := sheet(w)
	if len(out.Stored) > 0 {
		s.Text("Stored " + listed(out.Stored) + ".")
	}
	if len(out.Replaced) > 0 {
		s.Text(path + " now has placeholders for them, which work under `yett run`.")
	}
	if len(out.Exposure) > 0 {
		s.Text("An agent can still go round Yett:")
	}
	for _, finding := range out.Exposure {
		s.Row("Found", finding.What)
		s.Row("", finding.Fix)
	}
	fmt.Fprint(w, s)
}

// rewrite replaces a file that still holds old, all at once, keeping its mode and
// owner. A symbolic link stays one.
func rewrite(path string, old, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return replaceFile(path, info.Mode(), func(next *os.File) error {
		if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, old) {
			return fmt.Errorf("%s changed meanwhile, so it was left as it is", path)
		}
		_, err := next.Write(content)
		if owner, ok := info.Sys().(*syscall.Stat_t); ok {
			err = errors.Join(err, next.Chown(int(owner.Uid), int(owner.Gid)))
		}
		return err
	})
}
