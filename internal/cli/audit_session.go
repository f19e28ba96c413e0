package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// askLog puts a question to the open gateway, or else straight to the store.
func askLog[In, Out any](
	ctx context.Context, r logReader, route wire.Route[In, Out], direct func(activity.Reader, context.Context, In) (Out, error), in In,
) (Out, error) {
	if r.direct != nil {
		return direct(*r.direct, ctx, in)
	}
	return call(ctx, r.app, route, in)
}

func loggedSessionsCommand(a *app) *cobra.Command {
	var slot slotFlags
	var q wire.LogQuery
	since, until := when{past: true}, when{past: true, wholeDay: true}
	cmd := &cobra.Command{
		Use: "sessions", Short: "List the sessions in the log, past ones too, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			q.Since, q.Until = since.Time, until.Time
			return a.readLog(cmd.Context(), slot, func(r logReader) error {
				page, err := askLog(cmd.Context(), r, wire.LoggedSessions, activity.Reader.Sessions, q)
				if err != nil {
					return err
				}
				var rows [][]string
				for _, s := range page.Sessions {
					changes := strconv.Itoa(s.Changes)
					if s.Changes == wire.MaxListedChanges {
						changes += "+"
					}
					rows = append(rows, []string{s.SessionID, s.State, s.Agent, s.Machine, s.Requester, clock(s.Started), changes})
				}
				if page.Next != 0 {
					defer a.note("There are older ones: give --until, or a higher --limit.")
				}
				return a.list(page.Sessions, "No session matches.", []string{"ID", "STATE", "AGENT", "MACHINE", "REQUESTER", "STARTED", "CHANGES"}, rows)
			})
		},
	}
	flags := cmd.Flags()
	flags.Var(&since, "since", "only those started from `TIME` on, such as 2h or 2026-03-01")
	flags.Var(&until, "until", "only those started up to `TIME`")
	flags.StringVar(&q.Agent, "agent", "", "only the program `NAME`, such as claude")
	flags.StringVar(&q.Person, "person", "", "only the requester `NAME`")
	flags.IntVar(&q.Limit, "limit", 50, "list `N` sessions at most, up to 1000")
	slot.add(cmd)
	return cmd
}

// A sessionAccount is what `audit session` prints.
type sessionAccount struct {
	wire.SessionReport
	Timeline []audit.Entry `json:"timeline"`
}

func sessionReportCommand(a *app) *cobra.Command {
	var slot slotFlags
	var changes, all bool
	cmd := &cobra.Command{
		Use: "session ID", Short: "Say what one session did, and who allowed it", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			q := wire.LogQuery{Session: args[0], Outcomes: true, Shown: true, Fold: !all}
			if changes {
				q.Kind = audit.Change
			}
			return a.readLog(cmd.Context(), slot, func(r logReader) error {
				account, err := r.account(cmd.Context(), q)
				if err != nil {
					return err
				}
				return a.print(account, account.show)
			})
		},
	}
	cmd.Flags().BoolVar(&changes, "changes", false, "list only the changes")
	cmd.Flags().BoolVar(&all, "all", false, "list every routine read too")
	cmd.MarkFlagsMutuallyExclusive("changes", "all")
	slot.add(cmd)
	return cmd
}

func (r logReader) account(ctx context.Context, q wire.LogQuery) (account sessionAccount, err error) {
	if account.SessionReport, err = askLog(ctx, r, wire.ReportSession, activity.Reader.Session, wire.Named{Name: q.Session}); err != nil {
		return account, err
	}
	account.Timeline = []audit.Entry{}
	err = r.pages(ctx, q, func(entries []audit.Entry) error {
		account.Timeline = append(account.Timeline, entries...)
		return nil
	})
	return account, err
}

func (account sessionAccount) show(w io.Writer) {
	tallies := func(list []wire.Tally) (names []string) {
		for _, t := range list {
			names = append(names, fmt.Sprintf("%s (%d)", action.Visible(t.Name), t.Count))
		}
		return names
	}
	s := sheet(w)
	s.Text("Session " + account.SessionID)
	s.Row("Agent", action.Visible(account.Agent+" on "+account.Machine+", started by "+account.Requester))
	s.Row("Started", clock(account.Started))
	if label := map[string]string{"ended": "Ended", "revoked": "Revoked", "denied": "Denied"}[account.State]; label != "" {
		s.Row(label, action.Visible(clock(account.Ended)+": "+account.Why))
	}
	s.Row("Made", plural(account.Changes, "change")+" and "+plural(account.Reads, "read"))
	if account.Refusals > 0 {
		s.Row("Not run", plural(account.Refusals, "request"))
	}
	s.Row("Credentials", listed(tallies(account.Credentials)))
	s.Row("Hosts", listed(tallies(account.Hosts)))
	var approvals []string
	for _, a := range account.Approvals {
		line := a.Approver + " allowed once: " + a.What
		if a.Grant != "" {
			line = a.Approver + " gave " + a.Grant + ": " + a.What
		}
		if a.Calls > 0 { // Calls of format 1 do not name their grant.
			line += " (" + plural(a.Calls, "call") + ")"
		}
		approvals = append(approvals, action.Visible(line))
	}
	if more := account.Approved - len(approvals); more > 0 {
		approvals = append(approvals, fmt.Sprintf("and %d more", more))
	}
	s.Rows("Approvals", approvals)
	fmt.Fprintln(w, s)
	var rows [][]string
	for _, e := range account.Timeline {
		what, label := e.Action, e.Shown.Label
		if e.RequestID == "" {
			what = e.Shown.Says
		} else if e.Shown.Folded > 0 {
			label, what = plural(e.Shown.Folded+1, "routine read"), "the first: "+what
		}
		if e.Event == audit.ActionFinished && e.Shown.Kind == audit.Change && e.Detail != "" {
			what += " (" + e.Detail + ")"
		}
		rows = append(rows, []string{clock(e.Time), label, cell(e.RequestID), cell(e.Grant), what})
	}
	table(w, "Nothing to list.", []string{"TIME", "OUTCOME", "REQUEST", "GRANT", "WHAT"}, rows)
}
