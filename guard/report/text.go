package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/yett/internal/action"
)

// String lays the report out for a terminal.
func (r *Report) String() string {
	if r.Requests == 0 {
		return "No requests are recorded yet.\n"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	line := func(cells ...any) {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = action.Visible(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	line(fmt.Sprintf("Requests: %d, from %s to %s", r.Requests, r.From.Format(time.RFC3339), r.To.Format(time.RFC3339)))
	line()
	line("ROUTE", "TIER", "ACTOR", "REQUESTS", "WOULD STOP", "COMPLETED", "REQUIREMENTS")
	for _, row := range r.Rows {
		line(strings.TrimSpace(row.Pattern+" "+row.Route), row.Tier, row.Actor, row.Requests, row.WouldStop, row.completion(), row.requirements())
	}
	line()
	if len(r.SessionReuse) == 0 {
		line("No agent was seen using a user's session.")
	} else {
		line("Agents that use users' sessions, and need credentials of their own:")
		line()
		line("ROUTE", "AGENT", "BASIS", "REQUESTS", "USERS")
	}
	for _, reuse := range r.SessionReuse {
		line(reuse.Route, cmp.Or(reuse.Agent, "(unnamed)"), reuse.Basis, reuse.Requests, reuse.Users)
	}
	if len(r.Proposals) > 0 {
		line()
		line("Proposed for the unlisted requests. Check each tier, and add them to the guard file:")
		line()
		line("routes:")
	}
	for _, p := range r.Proposals {
		entry, note := fmt.Sprintf("%q: %s", p.Route, p.Tier), fmt.Sprintf("# seen %d, without a credential %d", p.Requests, p.Anonymous)
		if p.Overlaps != "" {
			entry, note = "# "+entry, "# overlaps "+p.Overlaps
		}
		line("  "+entry, note)
	}
	if r.Unreadable > 0 {
		line()
		line(fmt.Sprintf("Lines left out as unreadable: %d, the first being line %d.", r.Unreadable, r.FirstUnreadable))
	}
	_ = table.Flush() // a strings.Builder takes everything
	return out.String()
}

func (r *Row) completion() string {
	if r.CompletionRate == nil {
		return "-"
	}
	return fmt.Sprintf("%d/%d (%.0f%%)", r.Completed, r.Asked, 100**r.CompletionRate)
}

func (r *Row) requirements() string {
	var parts []string
	for _, need := range slices.Sorted(maps.Keys(r.Requirements)) {
		parts = append(parts, fmt.Sprint(need, " ", r.Requirements[need]))
	}
	return strings.Join(parts, ", ")
}
