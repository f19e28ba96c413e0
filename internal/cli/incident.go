package cli

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/wire"
)

func incidentCommand(a *app) *cobra.Command {
	end := a.byName("close REFERENCE", "End an incident, and what was granted under it", wire.CloseIncident, "Closed %s.")
	list := listIncidentsCommand(a)
	return withDefault(parent("incident", "Put some actions under one commander, for a short time",
		openIncidentCommand(a), delegateCommand(a), end, list), list)
}

func exceptionCommand(a *app) *cobra.Command {
	end := a.byName("end ID", "End an exception early, and what was granted under it", wire.EndException, "Ended %s. It stays listed until it is reviewed.")
	list := listExceptionsCommand(a)
	return withDefault(parent("exception", "Let one more approver decide for a service, for a time",
		openExceptionCommand(a), list, end, reviewExceptionCommand(a)), list)
}

func openIncidentCommand(a *app) *cobra.Command {
	var in wire.NewIncident
	var until when
	cmd := &cobra.Command{
		Use: "open REFERENCE --service NAME --action NAME", Short: "Open an incident; it loosens no rule", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.Reference, in.ExpiresAt = args[0], until.Time
			opened, err := call(cmd.Context(), a, wire.OpenIncident, in)
			if err != nil {
				return err
			}
			return a.say(opened, "Opened %s. Until %s, %s decides on %s in %s.",
				opened.Reference, clock(opened.ExpiresAt), opened.Commander, actionsOf(opened), listed(opened.Services))
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&in.Services, "service", nil, "cover the service `NAME`")
	flags.StringSliceVar(&in.Actions, "action", nil, "cover the action `NAME`, or '*' for all")
	flags.StringVar(&in.Commander, "commander", "", "have `APPROVER` decide (default: you)")
	flags.Var(&until, "until", "end at `TIME` (default 1h; 4h at most)")
	require(cmd, "service", "action")
	return cmd
}

func actionsOf(in wire.Incident) string {
	return strings.ReplaceAll(listed(in.Actions), wire.EveryAction, "every action")
}

func delegateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "delegate REFERENCE [APPROVER]", Short: "Name the commander's delegate, or with no name withdraw them", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := call(cmd.Context(), a, wire.DelegateIncident, wire.Delegation{Reference: args[0], To: strings.Join(args[1:], "")})
			if err != nil {
				return err
			}
			return a.say(in, "The delegate in %s is %s.", in.Reference, cmp.Or(in.Delegate, "nobody"))
		},
	}
}

func listIncidentsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the open incidents", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			incidents, err := call(cmd.Context(), a, wire.ListIncidents, wire.None{})
			if err != nil {
				return err
			}
			var rows [][]string
			for _, in := range incidents {
				rows = append(rows, []string{in.Reference, in.Commander, cell(in.Delegate), clock(in.ExpiresAt), listed(in.Services), actionsOf(in.Incident)})
			}
			return a.list(incidents, "No incident is open.", []string{"REFERENCE", "COMMANDER", "DELEGATE", "UNTIL", "SERVICES", "ACTIONS"}, rows)
		},
	}
}

func openExceptionCommand(a *app) *cobra.Command {
	var in wire.NewException
	until, review := when{}, when{wholeDay: true}
	cmd := &cobra.Command{
		Use:   "open --service NAME --approver NAME --reason TEXT --until TIME --review-by TIME",
		Short: "Open an exception; it never lifts a prohibition", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			in.Until, in.ReviewBy = until.Time, review.Time
			e, err := call(cmd.Context(), a, wire.OpenException, in)
			if err != nil {
				return err
			}
			return a.say(e, "Opened %s. Until %s, %s may also decide for %s.", e.ID, clock(e.Until), e.Approver, e.Service)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.Service, "service", "", "the service `NAME`")
	flags.StringVar(&in.Approver, "approver", "", "the `NAME` of who may decide")
	flags.StringVar(&in.Reason, "reason", "", "why, as `TEXT` for the record")
	flags.Var(&until, "until", "end at `TIME`, within 7d")
	flags.Var(&review, "review-by", "have it reviewed by `TIME`")
	require(cmd, "service", "approver", "reason", "until", "review-by")
	return cmd
}

func listExceptionsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the exceptions that last, or await their review", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			exceptions, err := call(cmd.Context(), a, wire.ListExceptions, wire.None{})
			if err != nil {
				return err
			}
			return a.print(exceptions, func(w io.Writer) { sheets(w, "There are no exceptions.", exceptions, showException) })
		},
	}
}

func showException(s *termcard.Sheet, e wire.ListedException) {
	s.Text(e.ID + " · " + e.Service)
	s.Row("Approver", e.Approver)
	s.Row("Reason", e.Reason)
	s.Row("Opened by", e.OpenedBy)
	if e.Ended {
		s.Row("Until", "it has ended, and awaits its review")
	} else {
		s.Row("Until", clock(e.Until))
	}
	review := e.ReviewBy.Format(time.DateOnly)
	if time.Now().After(e.ReviewBy) {
		review += ", OVERDUE"
	}
	s.Row("Review by", review)
}

func reviewExceptionCommand(a *app) *cobra.Command {
	var in wire.ExceptionReview
	cmd := &cobra.Command{
		Use: "review ID", Short: "Take an exception that has ended off the list", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.ID = args[0]
			if _, err := call(cmd.Context(), a, wire.ReviewException, in); err != nil {
				return err
			}
			return a.say(done, "Reviewed %s.", in.ID)
		},
	}
	cmd.Flags().StringVar(&in.Note, "note", "", "what the review found, as `TEXT` for the record")
	return cmd
}
