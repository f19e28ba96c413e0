package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/pgcall"
)

// askBriefly bounds a question to a gateway that the command can do without.
const askBriefly = 10 * time.Second

func serviceCommand(a *app) *cobra.Command {
	remove := a.byName("remove NAME", "Remove a service that owns no credential, or a role that no service names", wire.RemoveService, "Removed %s.")
	return parent("service", "Say who decides on what",
		checkServiceCommand(a), a.offerConsole(applyServiceCommand(a)), listServicesCommand(a), remove, onCallCommand(a), explainCommand(a))
}

// checked is what `service check` found. Only Problems make the file wrong.
type checked struct {
	OK       bool              `json:"ok"`
	Problems []service.Problem `json:"problems"`
	Unbound  []string          `json:"unbound"`
	Warnings []string          `json:"warnings"`
}

func checkServiceCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "check FILE", Short: "Find the mistakes in a service file; it needs no gateway", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, problems := service.Load(args[0])
			if len(problems) > 0 {
				return a.refuseFile(problems)
			}
			found := checked{OK: true, Problems: []service.Problem{}, Unbound: append([]string{}, file.Unbound()...), Warnings: a.gatewayWarnings(cmd.Context(), file)}
			own := file.Warnings()
			found.Warnings = slices.DeleteFunc(found.Warnings, func(w string) bool { return slices.Contains(found.Unbound, w) || slices.Contains(own, w) })
			found.Warnings = append(found.Warnings, own...)
			return a.print(found, func(w io.Writer) {
				s := sheet(w)
				s.Text(fmt.Sprintf("%s is well formed: %s and %s.", args[0], plural(len(file.Services), "service"), plural(len(file.Roles), "role")))
				s.Rows("To bind", found.Unbound)
				s.Rows("Warning", found.Warnings)
				fmt.Fprint(w, s)
			})
		},
	}
}

// gatewayWarnings gives what only an open gateway knows, if one will say it
// without a sign-in.
func (a *app) gatewayWarnings(ctx context.Context, file service.File) []string {
	warnings := []string{}
	gateway, err := a.client()
	if err != nil {
		return warnings
	}
	ctx, cancel := context.WithTimeout(ctx, askBriefly)
	defer cancel()
	plan, _ := client.Do(ctx, gateway, wire.PlanServices, file)
	for _, problem := range plan.Problems {
		warnings = append(warnings, "apply would refuse it now: "+problem.String())
	}
	return append(warnings, plan.Warnings...)
}

func (a *app) refuseFile(problems []service.Problem) error {
	if a.json {
		if err := writeJSON(a.stdout, checked{Problems: problems, Unbound: []string{}, Warnings: []string{}}); err != nil {
			return err
		}
	}
	for _, problem := range problems {
		a.note("%s", problem)
	}
	return exitStatus(1)
}

// An appliedPlan has the "ok" that a refused file's answer has too.
type appliedPlan struct {
	OK bool `json:"ok"`
	wire.Plan
}

func applyServiceCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "apply FILE", Short: "Show what a service file changes, and put it into effect", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			file, problems := service.Load(args[0])
			if len(problems) > 0 {
				return a.refuseFile(problems)
			}
			plan, err := call(ctx, a, wire.PlanServices, file)
			if err != nil {
				return err
			} else if len(plan.Problems) > 0 {
				return a.refuseFile(plan.Problems)
			}
			if !a.json {
				showPlan(a.stdout, plan)
			} else if a.passphraseFile == "" {
				showPlan(a.stderr, plan)
			}
			if len(plan.Changes) > 0 && !a.onConsole {
				if err := a.agree("Apply?"); err != nil {
					return err
				}
			}
			applied, application := plan, wire.Application{File: file, Changes: plan.Changes}
			if a.onConsole {
				err = change(ctx, a, wire.ApplyServices, application)
			} else {
				applied, err = call(ctx, a, wire.ApplyServices, application)
			}
			if err != nil {
				return err
			}
			if !a.json { // Live schedules are read only once they are applied.
				showPlan(a.stdout, wire.Plan{Warnings: slices.DeleteFunc(applied.Warnings, func(w string) bool { return slices.Contains(plan.Warnings, w) })})
			}
			plan = wire.Plan{Problems: []service.Problem{}, Changes: append([]service.Change{}, plan.Changes...), Warnings: append([]string{}, applied.Warnings...)}
			return a.say(appliedPlan{OK: true, Plan: plan}, "Applied %s: %s.", args[0], plural(len(plan.Changes), "change"))
		},
	}
}

func showPlan(w io.Writer, plan wire.Plan) {
	var looser, others []string
	for _, change := range plan.Changes {
		if line := change.Subject + ": " + change.Text; change.Looser {
			looser = append(looser, line)
		} else {
			others = append(others, line)
		}
	}
	s := sheet(w)
	for _, line := range looser {
		s.Row("LOOSER", action.Visible(line))
	}
	s.Rows("Changes", others)
	s.Rows("Warning", plan.Warnings)
	fmt.Fprint(w, s)
}

func listServicesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the services, their rules and who is on call", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			services, err := call(cmd.Context(), a, wire.ListServices, wire.None{})
			if err != nil {
				return err
			}
			for i := range services {
				services[i].Credentials, services[i].Rules = append([]string{}, services[i].Credentials...), append([]service.Rule{}, services[i].Rules...)
			}
			return a.print(services, func(w io.Writer) {
				sheets(w, "There are no services: `yett service apply` adds one.", services, showService)
			})
		},
	}
}

// sheets draws each item, or prints empty if there are none.
func sheets[T any](w io.Writer, empty string, items []T, draw func(*termcard.Sheet, T)) {
	s := sheet(w)
	if len(items) == 0 {
		s.Text(empty)
	}
	for i, item := range items {
		if i > 0 {
			s.Text("")
		}
		draw(s, item)
	}
	fmt.Fprint(w, s)
}

func showService(s *termcard.Sheet, svc wire.Service) {
	s.Text(svc.Name)
	s.Row("Team", svc.Team)
	showDuty(s, svc.Duty)
	s.Row("Credentials", listed(svc.Credentials))
	var rules []string
	for _, r := range svc.Rules {
		rules = append(rules, fmt.Sprintf("%-10s  %s: %s", r.Terms.Rule, r.Terms.Name, listed(r.Match)))
	}
	otherwise := fmt.Sprintf("%-10s  anything else", action.PerCall)
	if svc.Profile != "" {
		otherwise = "anything else as in `yett profile show " + svc.Profile + "`"
	}
	s.Rows("Rules", append(rules, otherwise))
}

func showDuty(s *termcard.Sheet, duty wire.Duty) {
	owner := "nobody"
	if duty.Owner != nil {
		owner = *duty.Owner
	}
	if duty.Until != nil {
		owner += ", until " + clock(*duty.Until)
	}
	s.Row("Owner", owner)
	s.Row("", duty.Why)
	if duty.Backup != nil {
		s.Row("Backup", *duty.Backup)
	}
	if duty.Escalation != nil {
		s.Row("Escalation", *duty.Escalation)
	}
}

func onCallCommand(a *app) *cobra.Command {
	var at when
	cmd := &cobra.Command{
		Use: "oncall NAME", Short: "Say who is on call for a service or a role", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			duty, err := call(cmd.Context(), a, wire.OnCall, wire.OnCallQuery{Name: args[0], At: at.Time})
			if err != nil {
				return err
			}
			return a.print(duty, func(w io.Writer) {
				s := sheet(w)
				s.Text(args[0])
				showDuty(s, duty)
				fmt.Fprint(w, s)
			})
		},
	}
	cmd.Flags().Var(&at, "at", "ask about `TIME`, and not now")
	return cmd
}

func explainCommand(a *app) *cobra.Command {
	var body string
	var headers []string
	cmd := &cobra.Command{
		Use: "explain (METHOD URL | ssh HOST COMMAND... | mcp NAME TOOL | sql NAME STATEMENT)", Short: "Say which rule a call meets, and who would be asked", Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			asked, err := actionOf(args)
			if err != nil {
				return usageError{err}
			}
			asked.Header = http.Header{}
			for _, header := range headers {
				name, value, _ := strings.Cut(header, ":")
				asked.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
			}
			explanation, err := call(cmd.Context(), a, wire.Explain, wire.Trial{Action: asked, Content: body})
			if err != nil {
				return err
			}
			return a.say(explanation, "%s", explanation.Sentence)
		},
	}
	cmd.Flags().StringVarP(&body, "data", "d", "", "the call's `BODY`, on which the rule depends for GraphQL and AWS")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "a `'NAME: VALUE'` of the call's")
	return cmd
}

func actionOf(args []string) (action.Action, error) {
	switch overSSH := strings.EqualFold(args[0], "ssh"); {
	case overSSH && len(args) > 2:
		return action.Action{Channel: action.SSH, Target: args[1], Operation: strings.Join(args[2:], " ")}, nil
	case strings.EqualFold(args[0], "mcp") && len(args) == 3:
		return action.Action{Channel: action.MCP, Target: args[1], Operation: args[2]}, nil
	case strings.EqualFold(args[0], "sql") && len(args) > 2:
		asked, _ := pgcall.Query(strings.Join(args[2:], " "), nil).Action(args[1])
		return asked, nil
	case !overSSH && len(args) == 2:
		return action.Action{Channel: action.HTTP, Operation: strings.ToUpper(args[0]), Target: args[1]}, nil
	default:
		return action.Action{}, errors.New("give METHOD URL, mcp NAME TOOL, sql NAME STATEMENT, or ssh HOST COMMAND (in quotes, if it has options)")
	}
}
