package activity

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// timeline gives all of a request's entries to anyone who may see one of them.
// Anyone can write unsigned ones under any id, so those count only for a request
// that has no others: one that was refused while the vault was locked.
func (r Reader) timeline(ctx context.Context, id string) ([]audit.Entry, error) {
	var entries, unsigned []audit.Entry
	err := r.Log.Read(ctx, store.Query{Filter: audit.Filter{Request: id}}, func(e audit.Entry) bool {
		switch {
		case !e.Unsigned:
			entries = append(entries, e)
		case len(unsigned) < maxPage:
			unsigned = append(unsigned, e)
		}
		return id != ""
	})
	if err != nil {
		return nil, err
	}
	if entries == nil {
		entries = unsigned
	}
	if id == "" || !slices.ContainsFunc(entries, func(e audit.Entry) bool { return r.Allow == nil || r.Allow(e) }) {
		return nil, wire.Errorf(wire.NotFound, "the log has no request %s that you can see", action.Visible(id))
	}
	return entries, nil
}

// Story says who asked for a request, who approved it, and what came of it.
func (r Reader) Story(ctx context.Context, id string) (s wire.Story, err error) {
	if s.Entries, err = r.timeline(ctx, id); err != nil {
		return s, err
	}
	created, last := s.Entries[0], s.Entries[0]
	for _, e := range s.Entries {
		if e.Event != audit.RequestJoined {
			last = e
		}
	}
	s.RequestID, s.Action, s.Service, s.Credential, s.Process = id, created.Action, created.Service, created.Credential, created.Process
	s.Requester, s.Executor, s.Outcome = created.Requester, created.Executor, outcome(last)
	if slices.ContainsFunc(s.Entries[1:], func(e audit.Entry) bool { return e.Event == audit.RequestCreated }) {
		s.Outcome = "Several requests have this id, which takes an edit to the store. Read each one's records."
	}
	if created.Exact != nil {
		s.Target = created.Exact.Target
	}
	var started audit.Entry
	if at := created.SessionRecord; at != 0 {
		started = r.first(ctx, store.Query{Range: audit.Range{First: at, Last: at}})
	}
	if started.SessionID == created.SessionID && started.Process != nil {
		s.Process = started.Process
	}
	newFormat1(false, func(audit.Filter) audit.Entry { return started }).complete(&created)
	s.SessionID, s.Agent, s.Machine = created.SessionID, created.Agent, created.Machine
	for _, e := range s.Entries {
		s.Grant = cmp.Or(s.Grant, e.Grant)
		if s.Approver == "" {
			s.Owner, s.RequesterIsOwner, s.Incident = e.Owner, e.RequesterIsOwner, e.Incident
		}
		if e.FirstOfTwo {
			s.FirstApproval = &wire.Approving{Approver: e.Approver, Role: e.Role, Confirm: e.Confirm}
		} else if e.Event == audit.ApprovalGranted || e.Event == audit.ActionStarted && s.Approver == "" {
			s.Approver, s.Role, s.Confirm, s.Exception = e.Approver, e.Role, e.Confirm, e.Exception
		}
	}
	barred := store.Query{Range: audit.Range{First: created.SessionRecord}, Filter: audit.Filter{Session: created.SessionID, NoRequests: true}}
	if err := r.Log.Read(ctx, barred, func(e audit.Entry) bool {
		if e.SessionID != created.SessionID {
			return true
		}
		if e.Event == sessionRevoked || e.Event == sessionDenied {
			s.Entries = append(s.Entries, e)
			return false
		}
		return e.Event != sessionEnded || e.Index < last.Index
	}); err != nil {
		return s, err
	}
	slices.SortFunc(s.Entries, func(a, b audit.Entry) int { return cmp.Compare(a.Index, b.Index) })
	for i, e := range s.Entries {
		s.Entries[i].Shown = new(show(&e))
	}
	s.Log, err = r.vouch(ctx, s.Entries)
	return s, err
}

// vouch says what is known of some entries without reading the rest of the log.
func (r Reader) vouch(ctx context.Context, entries []audit.Entry) (audit.Report, error) {
	report, err := r.Log.Glance(ctx)
	if i := slices.IndexFunc(entries, func(e audit.Entry) bool { return e.Event == audit.Unreadable }); i >= 0 && report.OK() {
		report.FirstBad, report.Problem = entries[i].Index, fmt.Sprintf("record %d is missing or damaged", entries[i].Index)
	}
	switch {
	case !report.OK():
	case slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Unsigned }):
		report.NotProved = append(report.NotProved, "Who wrote these records: they were added while the vault was locked.")
	default:
		report.Proved = append(report.Proved, "These records were written with the vault open, at these places in the log, and are unchanged.")
	}
	report.NotProved = append(report.NotProved, "That the rest of the log is sound: `yett audit verify` reads all of it.")
	return report, err
}

func outcome(last audit.Entry) string {
	var sentence string
	switch {
	case !last.Event.Terminal():
		return "It is still open."
	case last.ExitCode != nil:
		return fmt.Sprintf("It ran, and exited with %d.", *last.ExitCode) + masked(last)
	case last.Event == audit.ActionFinished && last.StatusCode != 0:
		return fmt.Sprintf("It ran, and the target answered %d.", last.StatusCode) + masked(last)
	case last.Event == audit.ActionFinished:
		return "It was done."
	case last.Event == audit.ActionUnknown:
		sentence = "It started, and may have taken effect, but its answer was lost"
	case last.Event == audit.ActionFailed:
		sentence = "It did not reach the target"
	case last.Reason == action.Rejected:
		return "It did not run: " + cmp.Or(last.Approver, "someone on the gateway's machine") + " denied it."
	default:
		sentence = "It did not run: " + strings.ReplaceAll(string(last.Status), "_", " ")
	}
	if last.Reason != "" {
		sentence += " (" + strings.ReplaceAll(string(last.Reason), "_", " ") + ")"
	}
	return sentence + "."
}

func masked(last audit.Entry) string {
	if last.Masked == 0 {
		return ""
	}
	return " The answer held a stored secret, which was masked."
}

// Receipt gives the file that proves a request's passkey approval.
func (r Reader) Receipt(ctx context.Context, q wire.ReceiptQuery) (approver.ReceiptFile, error) {
	entries, err := r.timeline(ctx, q.Name)
	if err != nil {
		return approver.ReceiptFile{}, err
	}
	proofs := slices.DeleteFunc(slices.Clone(entries), func(e audit.Entry) bool {
		return e.Event != audit.ApprovalGranted || e.Receipt == nil || e.Exact == nil || q.Approver != "" && !strings.EqualFold(e.Approver, q.Approver)
	})
	switch {
	case len(proofs) == 0 && q.Approver != "":
		return approver.ReceiptFile{}, wire.Errorf(wire.NotFound, "%s did not approve %s with a passkey", action.Visible(q.Approver), q.Name)
	case len(proofs) == 0:
		return approver.ReceiptFile{}, wire.Errorf(wire.NotFound, "%s was not approved with a passkey, so it has no receipt", q.Name)
	case len(proofs) > 1:
		return approver.ReceiptFile{}, wire.Errorf(wire.Invalid, "%s has two receipts: add --approver %s or --approver %s", q.Name, proofs[0].Approver, proofs[1].Approver)
	}
	granted := proofs[0]
	file := approver.ReceiptFile{Format: approver.ReceiptFormat, Version: approver.ReceiptVersion, Action: *granted.Exact, Session: granted.SessionID}
	if granted.Exact.Channel != action.Grant { // A grant's digest covers no credential or body, whatever its call had.
		file.Credential, file.CredentialVersion, file.Content = granted.Credential, granted.CredentialVersion, entries[0].Content
	}
	if err := json.Unmarshal(granted.Receipt, &file.Receipt); err != nil {
		return file, err
	}
	file.Attestation, file.LogKey, err = r.Log.Attest(file.Statement())
	return file, err
}
