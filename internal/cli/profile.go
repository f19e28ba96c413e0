package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
)

func profileCommand(a *app) *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the providers that Yett knows", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			type entry struct {
				Name  string   `json:"name"`
				Title string   `json:"title"`
				URLs  []string `json:"urls"`
			}
			var entries []entry
			var rows [][]string
			for _, p := range profile.All() {
				entries = append(entries, entry{p.Name, p.Title, append([]string{}, p.URLs...)})
				hosts := strings.ReplaceAll(strings.Join(p.URLs, ", "), "https://", "")
				rows = append(rows, []string{p.Name, listed(p.Env[:min(len(p.Env), 1)]), cmp.Or(hosts, "your own")})
			}
			return a.list(entries, "", []string{"NAME", "VARIABLE", "TARGETS"}, rows)
		},
	}
	show := &cobra.Command{
		Use: "show NAME", Short: "Show where a provider's key goes, and the class of each of its calls", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := profile.Lookup(args[0])
			if err != nil {
				return err
			}
			return a.print(p, func(w io.Writer) {
				s := sheet(w)
				showProfile(s, p)
				fmt.Fprint(w, s)
			})
		},
	}
	return parent("profile", "See what Yett knows of each provider", list, show)
}

// consequences says what each class means for someone with no service file.
var consequences = map[profile.Class]string{
	profile.Routine:    "one card for the session",
	profile.Bounded:    "a card, which also offers similar calls",
	profile.HighImpact: "a card every time",
	profile.Prohibited: "refused",
}

func showProfile(s *termcard.Sheet, p *profile.Profile) {
	s.Text(fmt.Sprintf("%s: `yett credential add %s`", p.Title, p.Name))
	s.Rows("Targets", p.URLs)
	s.Row("Sent as", sentAs(p))
	s.Row("Variables", strings.Join(slices.Concat(p.Env, p.SecondEnv), ", "))
	for _, a := range p.Actions {
		s.Text("")
		s.Text(fmt.Sprintf("%s is %s: %s.", a.Name, a.Class, consequences[a.Class]))
		for _, pattern := range a.Match {
			s.Lines = append(s.Lines, "  "+pattern.Text)
		}
	}
	s.Text("")
	if p.UnnamedReadsAsk {
		s.Text("Any other call is high_impact.")
	} else {
		s.Text("Any other read is routine, and any other call high_impact.")
	}
	s.Text("The classes are model-labelled. `yett service explain METHOD URL` tries one call.")
}

func sentAs(p *profile.Profile) string {
	switch p.Kind {
	case credential.Header:
		return strings.Join(p.Headers, " and ")
	case credential.GitHub:
		return "a bearer token, and git's password"
	case credential.SigV4:
		return "an AWS signature"
	case credential.Path:
		return "part of the path, after " + p.PathPrefix
	default:
		return "a bearer token"
	}
}
