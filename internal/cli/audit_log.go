package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/activity"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func logCommand(a *app) *cobra.Command {
	var slot slotFlags
	var q wire.LogQuery
	var asCSV bool
	since, until := when{past: true}, when{past: true, wholeDay: true}
	cmd := &cobra.Command{
		Use: "log [ARCHIVE]", Short: "Print the log, oldest first", Args: cobra.MaximumNArgs(1),
		Long: "Print the log, oldest first. With no open gateway, it is read straight from the\nstore, which takes one of the vault's slots. So does reading an archive or export.",
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Since, q.Until = since.Time, until.Time
			if asCSV && a.json {
				return usagef("give --csv or --json, and not both")
			}
			out, found := bufio.NewWriter(a.stdout), false
			write := func(e audit.Entry) { // Flush reports any error.
				switch found = true; {
				case asCSV:
					_, _ = out.WriteString(activity.CSVLine(e))
				case a.json:
					_ = writeJSON(out, e)
				default:
					fmt.Fprintln(out, entryLine(e, cmp.Or(e.RequestID, e.SessionID)))
				}
			}
			if asCSV {
				_, _ = out.WriteString(activity.CSVHeader)
			}
			if len(args) == 1 {
				return errors.Join(a.readArchive(cmd.Context(), args[0], slot, q, write), out.Flush())
			}
			err := a.readLog(cmd.Context(), slot, func(r logReader) error {
				return r.pages(cmd.Context(), q, func(entries []audit.Entry) error {
					for _, e := range entries {
						write(e)
					}
					return out.Flush()
				})
			})
			if err == nil && !found && !a.json {
				a.note("No record matches.")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.Var(&since, "since", "only records from `TIME` on, such as 2h or 2026-03-01")
	flags.Var(&until, "until", "only records up to `TIME`")
	flags.StringVar(&q.Session, "session", "", "only the session `ID`")
	flags.StringVar(&q.Service, "service", "", "only the service `NAME`")
	flags.StringVar(&q.Request, "request", "", "only the request `ID`")
	flags.StringVar(&q.Search, "search", "", "only records that hold every word of `TEXT`")
	flags.StringVar(&q.Agent, "agent", "", "only the program `NAME`, such as claude")
	flags.StringVar(&q.Person, "person", "", "only records in which `NAME` asks, owns or approves")
	flags.StringVar(&q.Credential, "credential", "", "only the credential `NAME`")
	flags.StringVar((*string)(&q.Outcome), "outcome", "", "only the ends of requests with an `OUTCOME`: ok, error, unknown, failed, denied, expired or cancelled")
	flags.StringVar((*string)(&q.Kind), "kind", "", "only the ends of requests of a `KIND`: read, change or refusal")
	flags.StringVar((*string)(&q.Risk), "risk", "", "only the `RISK` routine, bounded or high_impact")
	flags.BoolVar(&asCSV, "csv", false, "print CSV that is safe to open in a spreadsheet")
	slot.add(cmd)
	return cmd
}

func (a *app) readArchive(ctx context.Context, path string, slot slotFlags, q wire.LogQuery, each func(audit.Entry)) error {
	file, err := a.open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return withLog(ctx, func(log *store.Log) error {
		key, err := a.unwrap(ctx, log, slot)
		if err != nil {
			return err
		}
		defer key.Wipe()
		if err := activity.ReadExport(file, key, q, each); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// entryLine is an entry on one line. What an agent wrote comes last, so that it
// cannot pass for the gateway's words.
func entryLine(e audit.Entry, id string) string {
	var facts []string
	add := func(when bool, fact string) {
		if when {
			facts = append(facts, fact)
		}
	}
	add(e.Unsigned, "(unsigned)")
	add(id != "", id)
	add(id != "" && e.Agent != "", e.Agent+"@"+e.Machine)
	add(e.RequestID == "" && e.Service != "", e.Service)
	add(e.Name != "" && e.Name != e.Approver, e.Name)
	add(e.Approver != "" && !strings.HasPrefix(string(e.Event), "action."), strings.TrimSuffix("by "+e.Approver+" as "+e.Role, " as "))
	add(e.Event == audit.ApprovalGranted, "with a "+string(e.Confirm))
	add(e.Event == audit.ApprovalPending && e.Owner != "", "for "+e.Owner)
	add(e.Incident != "", "incident "+e.Incident)
	add(e.Reason != "", words(e.Reason))
	add(e.StatusCode != 0, fmt.Sprint("HTTP ", e.StatusCode))
	if e.ExitCode != nil {
		add(true, fmt.Sprint("exit ", *e.ExitCode))
	}
	add(e.Masked > 0, fmt.Sprint(e.Masked, " masked"))
	add(e.Count > 0, plural(e.Count, "time"))
	if e.Process != nil && e.RequestID == "" {
		add(true, program(*e.Process))
	}
	add(e.Detail != "", e.Detail)
	add(e.Action != "" && (e.Event == audit.RequestCreated || e.RequestID == "" || id != "" && e.Event.Terminal()), e.Action)
	line := fmt.Sprintf("%s  %-25s  %s", e.Time.Local().Format(time.DateTime), e.Event, strings.Join(facts, "  "))
	return action.Visible(strings.TrimRight(line, " "))
}

func storyCommand(a *app) *cobra.Command {
	var slot slotFlags
	cmd := &cobra.Command{
		Use: "explain ID", Short: "Say who asked for a request, who approved it, and what came of it", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.readLog(cmd.Context(), slot, func(r logReader) (err error) {
				var story wire.Story
				if r.direct != nil {
					story, err = r.direct.Story(cmd.Context(), args[0])
				} else {
					story, err = call(cmd.Context(), a, wire.TellStory, wire.Named{Name: args[0]})
				}
				if err != nil {
					return err
				}
				return a.print(story, func(w io.Writer) { tell(w, story) })
			})
		},
	}
	slot.add(cmd)
	return cmd
}

func tell(w io.Writer, story wire.Story) {
	s := sheet(w)
	s.Text("Request " + story.RequestID)
	s.Row("Action", action.Visible(story.Action))
	s.Row("Outcome", story.Outcome)
	owner := story.Owner
	if story.RequesterIsOwner {
		owner += ", who also asked"
	}
	s.Row("Asked by", story.Requester)
	s.Row("Owner", owner)
	approved := "nobody"
	if story.Approver != "" {
		approved = story.Approver + " as " + story.Role
		if slices.ContainsFunc(story.Entries, func(e audit.Entry) bool { return e.Event == audit.ApprovalGranted }) {
			approved += ", with a " + string(story.Confirm)
		} else {
			approved += ", by an earlier grant to the session"
		}
	}
	if first := story.FirstApproval; first != nil {
		s.Row("Approved by", fmt.Sprintf("%s as %s, with a %s", first.Approver, first.Role, first.Confirm))
		s.Row("And by", approved)
	} else {
		s.Row("Approved by", approved)
	}
	s.Row("Grant", story.Grant)
	s.Row("Session", story.SessionID)
	s.Row("Incident", story.Incident)
	s.Row("Exception", story.Exception)
	s.Row("Executor", story.Executor)
	s.Row("Service", story.Service)
	s.Row("Credential", story.Credential)
	s.Row("Target", action.Visible(story.Target))
	if story.Process != nil {
		termcard.Process(s, *story.Process)
	}
	if story.Log.OK() {
		s.Rows("Proved", story.Log.Proved)
		s.Rows("Not proved", story.Log.NotProved)
	} else {
		s.Row("Log", "DOES NOT VERIFY: "+story.Log.Problem)
	}
	fmt.Fprintln(w, s)
	for _, e := range story.Entries {
		fmt.Fprintln(w, entryLine(e, ""))
	}
}
