package activity

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
)

// The tones of a label.
const (
	good = "good"
	warn = "warn"
	bad  = "bad"
)

var labels = map[audit.Event]audit.Shown{
	audit.RequestCreated:   {Label: "Asked"},
	audit.RequestJoined:    {Label: "Repeat joined"},
	audit.ApprovalPending:  {Label: "Card raised"},
	audit.ApprovalRouted:   {Label: "Card routed"},
	audit.ApprovalRefused:  {Label: "Approval refused", Tone: warn},
	audit.ApprovalGranted:  {Label: "Approved", Tone: good},
	audit.BiometricFailed:  {Label: "Scan not recognised", Tone: warn},
	audit.ActionStarted:    {Label: "Started"},
	audit.ActionFinished:   {Label: "Finished", Tone: good},
	audit.ActionFailed:     {Label: "Failed", Tone: warn},
	audit.ActionUnknown:    {Label: "Outcome unknown", Tone: bad},
	audit.RequestDenied:    {Label: "Denied", Tone: bad},
	audit.RequestExpired:   {Label: "Expired", Tone: warn},
	audit.RequestCancelled: {Label: "Cancelled", Tone: warn},
	audit.Unreadable:       {Label: "Unreadable", Tone: bad},
	sessionRevoked:         {Label: "Session revoked", Tone: bad},
	sessionDenied:          {Label: "Session denied", Tone: bad},
}

var separators = strings.NewReplacer(".", " ", "_", " ")

func words[T ~string](name T) string { return separators.Replace(string(name)) }

// show puts e in the words that pages show and a search finds.
func show(e *audit.Entry) audit.Shown {
	shown, known := labels[e.Event]
	switch {
	case e.Status == action.AwaitingUnlock:
		shown = audit.Shown{Label: "Vault locked", Tone: warn}
	case e.FirstOfTwo:
		shown.Label = "Approved, 1 of 2"
	case e.Event == audit.ActionFinished && e.StatusCode != 0:
		shown.Label = fmt.Sprint("Answered ", e.StatusCode)
	case e.Event == audit.ActionFinished && e.ExitCode != nil:
		shown.Label = fmt.Sprint("Exited ", *e.ExitCode)
	case !known && e.Event != "":
		name := words(strings.TrimPrefix(strings.TrimPrefix(string(e.Event), "config."), "approver."))
		shown.Label = strings.ToUpper(name[:min(1, len(name))]) + name[min(1, len(name)):]
	}
	if e.Outcome() == audit.Errored {
		shown.Tone = warn
	}
	shown.Says, shown.Kind = says(e), e.Kind()
	return shown
}

// says tells who acted, how, and why.
func says(e *audit.Entry) string {
	var parts []string
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	by := "by " + e.Approver
	if strings.HasPrefix(string(e.Event), "action.") {
		by = "approved " + by
	}
	if e.Role != "" && e.Role != e.Approver {
		by += " as " + e.Role
	}
	add(e.Approver != "" && e.Event != "approver.signed_in" && e.Event != "approver.signed_out", by)
	add(e.Event == audit.ApprovalGranted && e.Confirm != "", string(e.Confirm))
	add(e.Reason != "" && (e.Reason != action.Rejected || e.Approver == ""), words(e.Reason))
	add(e.Incident != "" && !strings.HasPrefix(e.Detail, e.Incident), "incident "+e.Incident)
	// These two refusals explain themselves, and their sentences are meant for the agent.
	add(e.Detail != "" && e.Reason != action.NoCredential && e.Reason != action.IsProhibited, detail(e))
	if e.Count != 0 {
		add(true, fmt.Sprint(e.Count, " in all"))
	}
	add(e.Masked > 0, "a secret in the answer was masked")
	add(e.Unsigned, "written unsigned, while the vault was locked")
	return strings.Join(parts, " · ")
}

// doors puts in plain words the front door that a session's first record names.
var doors = map[string]string{"through run": "under yett run", "through mcp": "through yett mcp", "through call": "for one call"}

func detail(e *audit.Entry) string {
	if e.Event == sessionStarted {
		return cmp.Or(doors[e.Detail], e.Detail)
	}
	return e.Detail
}

func isRoutineRead(e *audit.Entry) bool {
	return e.Kind() == audit.Read && e.Outcome() == audit.Succeeded && e.Masked == 0 && cmp.Or(e.Risk, action.Routine) == action.Routine
}
