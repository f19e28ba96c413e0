package mcpserver

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

// resultText is a result for clients that show a model only text. Yett's own
// lines all come first, so that nothing a target says can pass for one.
func resultText(r action.Result) string {
	var text strings.Builder
	field := func(name string, value any, set bool) {
		if set {
			fmt.Fprintf(&text, "%s: %s\n", name, action.Visible(fmt.Sprint(value)))
		}
	}
	field("status", r.Status, true)
	field("reason", r.Reason, r.Reason != "")
	field("request_id", r.RequestID, r.RequestID != "")
	field("joined", r.Joined, r.Joined)
	field("action_started", r.ActionStarted, r.Status != action.Completed)
	field("next", r.Next, r.Next != "")
	field("recovery", r.Recovery, r.Recovery != "")
	field("approval_url", r.ApprovalURL, r.ApprovalURL != "")
	field("expires_at", r.ExpiresAt.Format(time.RFC3339), !r.ExpiresAt.IsZero())
	response := r.Response
	if response == nil {
		return text.String()
	}
	field("status_code", response.StatusCode, response.StatusCode != 0)
	if response.ExitCode != nil {
		field("exit_code", *response.ExitCode, true)
	}
	field("masked", response.Masked, response.Masked > 0)
	field("encoding", "base64, since the output is binary", response.Encoding != "")
	field("truncated", response.Truncated, response.Truncated != "")
	more := fmt.Sprintf("call request_wait with offset %d for the next page", response.NextOffset)
	if response.TotalBytes != 0 {
		more = fmt.Sprintf("%d bytes in all; %s", response.TotalBytes, more)
	}
	field("more", more, response.NextOffset != 0)
	if response.Table != nil {
		field("rows_affected", response.RowsAffected, response.Error == nil)
		writeTable(&text, response.Table)
	}
	if len(response.Headers) > 0 {
		text.WriteString("\n--- headers ---\n")
	}
	for _, name := range slices.Sorted(maps.Keys(response.Headers)) {
		field(name, response.Headers[name], true)
	}
	for _, name := range slices.Sorted(maps.Keys(response.Trailers)) {
		field(name, response.Trailers[name], true)
	}
	for i, part := range []*string{response.Body, response.Stdout, response.Stderr} {
		if part != nil && *part != "" {
			fmt.Fprintf(&text, "\n--- %s ---\n%s", []string{"body", "stdout", "stderr"}[i], *part)
		}
	}
	return text.String()
}

// writeTable gives a database's error, or else its columns and each row, as lines of JSON.
func writeTable(text *strings.Builder, table *action.Table) {
	lines := json.NewEncoder(text)
	lines.SetEscapeHTML(false)
	switch {
	case table.Error != nil:
		text.WriteString("\n--- the database's error: nothing was changed ---\n")
		_ = lines.Encode(table.Error) // A table came out of JSON, or was checked to be that.
	case len(table.Columns) > 0:
		text.WriteString("\n--- columns, then rows ---\n")
		_ = lines.Encode(table.Columns)
		for _, row := range table.Rows {
			_ = lines.Encode(row)
		}
	}
}

func accessText(list wire.Accessible) string {
	var text strings.Builder
	if list.Vault != wire.VaultOpen {
		text.WriteString("The vault is locked, so nothing can run until the user runs `yett unlock`.\n")
	}
	if len(list.Credentials) == 0 {
		text.WriteString("Yett holds no credentials yet. credential_request asks a person to add one.\n")
	}
	for _, c := range list.Credentials {
		fmt.Fprintf(&text, "%s: %s\n", c.Name, strings.TrimSpace(string(c.Channel)+" "+strings.Join(c.Targets(), " ")))
		byRule := map[string][]string{} // A profile's actions have too many patterns to list.
		for _, rule := range c.Rules {
			needs := ""
			if rule.Terms.NeedsPurpose {
				needs = ", needs a purpose"
			}
			if rule.Terms.TwoPeople {
				needs += ", needs two people"
			}
			if kind := string(rule.Terms.Rule) + needs; len(rule.Match) > 0 {
				fmt.Fprintf(&text, "  %s (%s): %s\n", rule.Terms.Name, kind, strings.Join(rule.Match, "; "))
			} else {
				byRule[kind] = append(byRule[kind], rule.Terms.Name)
			}
		}
		for _, kind := range slices.Sorted(maps.Keys(byRule)) {
			fmt.Fprintf(&text, "  %s: %s\n", kind, strings.Join(byRule[kind], ", "))
		}
		if len(c.Rules) > 0 {
			fmt.Fprintf(&text, "  anything else: %s (service %s)\n", c.Default, c.Service)
		} else if c.Default != "" {
			fmt.Fprintf(&text, "  approval: %s (service %s)\n", c.Default, c.Service)
		}
	}
	return text.String()
}
