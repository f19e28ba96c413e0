// Package activity answers questions from the audit log: pages of it, the story
// of one request, and its receipt. It needs the vault's key, but no gateway.
package activity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxPage = 1000

// A Reader reads one log. If Allow is set, it sees only the entries allowed.
type Reader struct {
	Log   *store.Log
	Key   *vault.Key
	Allow func(audit.Entry) bool
}

// Page gives the entries that q selects.
func (r Reader) Page(ctx context.Context, q wire.LogQuery) (wire.LogPage, error) {
	query := store.Query{Backwards: q.Backwards, Contains: texts(q)}
	if q.From != 0 && q.Backwards {
		query.Range.Last = q.From
	} else if q.From != 0 {
		query.Range.First = q.From
	}
	page, limit := wire.LogPage{Entries: []audit.Entry{}}, min(cmp.Or(max(q.Limit, 0), maxPage), maxPage)
	err := r.Log.Read(ctx, r.Key, query, func(e audit.Entry) bool {
		if !selects(q, e) || r.Allow != nil && !r.Allow(e) {
			return true
		}
		if len(page.Entries) == limit {
			page.Next = e.Index
			return false
		}
		page.Entries = append(page.Entries, e)
		return true
	})
	return page, err
}

// ReadExport passes to each the entries that q selects from an archive or an
// export, oldest first. If the file does not verify, it fails at the end.
func ReadExport(file io.Reader, key *vault.Key, q wire.LogQuery, each func(audit.Entry)) error {
	report, err := audit.NewKeys(key).NewOpener(texts(q)...).ReadExport(file, func(e audit.Entry) {
		if selects(q, e) {
			each(e)
		}
	})
	if err == nil && !report.OK() {
		return errors.New("it does not verify: " + report.Problem)
	}
	return err
}

// texts are what an entry's JSON must hold for q to select it.
func texts(q wire.LogQuery) (all []string) {
	for _, text := range []string{q.Session, q.Service, q.Request, strings.TrimSpace(q.Search)} {
		if quoted, _ := json.Marshal(text); text != "" {
			all = append(all, string(quoted[1:len(quoted)-1]))
		}
	}
	return all
}

func selects(q wire.LogQuery, e audit.Entry) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(q.Session, e.SessionID) && is(q.Service, e.Service) && is(q.Request, e.RequestID) &&
		(q.Since.IsZero() || !e.Time.Before(q.Since)) && (q.Until.IsZero() || !e.Time.After(q.Until)) &&
		(!q.Outcomes || e.Event.Terminal() || e.RequestID == "" && !housekeeping(e.Event))
}

// housekeeping events explain the gateway's own workings, and nobody's actions.
func housekeeping(e audit.Event) bool {
	return slices.Contains([]audit.Event{
		"vault.swept", "vault.locking", "vault.token_requested", "vault.token_request_ended",
		"session.joined", "session.left", "shift.feed_requested", "shift.feed_read",
	}, e)
}

// at gives one entry, or the zero Entry if it is not there.
func (r Reader) at(ctx context.Context, index uint64) (found audit.Entry) {
	if index > 0 {
		_ = r.Log.Read(ctx, r.Key, store.Query{Range: audit.Range{First: index, Last: index}}, func(e audit.Entry) bool {
			found = e
			return false
		})
	}
	return found
}

// timeline gives all of a request's entries to anyone who may see one of them.
// Anyone can write unsigned ones under any id, so those count only for a request
// that has no others: one that was refused while the vault was locked.
func (r Reader) timeline(ctx context.Context, id string) ([]audit.Entry, error) {
	var entries, unsigned []audit.Entry
	err := r.Log.Read(ctx, r.Key, store.Query{Contains: []string{id}}, func(e audit.Entry) bool {
		switch {
		case e.RequestID != id:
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
	if started := r.at(ctx, created.SessionRecord); started.SessionID == created.SessionID && started.Process != nil {
		s.Process = started.Process
	}
	for _, e := range s.Entries {
		if s.Approver == "" {
			s.Owner, s.RequesterIsOwner, s.Incident = e.Owner, e.RequesterIsOwner, e.Incident
		}
		if e.Event == audit.ApprovalGranted || e.Event == audit.ActionStarted && s.Approver == "" {
			s.Approver, s.Role, s.Confirm, s.Exception = e.Approver, e.Role, e.Confirm, e.Exception
		}
	}
	barred := store.Query{Range: audit.Range{First: created.SessionRecord}, Contains: []string{created.SessionID, `"event":"session.`}}
	if err := r.Log.Read(ctx, r.Key, barred, func(e audit.Entry) bool {
		if e.SessionID != created.SessionID {
			return true
		}
		if e.Event == "session.revoked" || e.Event == "session.denied" {
			s.Entries = append(s.Entries, e)
			return false
		}
		return e.Event != "session.ended" || e.Index < last.Index
	}); err != nil {
		return s, err
	}
	slices.SortFunc(s.Entries, func(a, b audit.Entry) int { return cmp.Compare(a.Index, b.Index) })
	s.Log, err = r.Log.Verify(ctx, nil)
	return s, err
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

// Receipt gives the file that proves a request's passkey approval.
func (r Reader) Receipt(ctx context.Context, id string) (approver.ReceiptFile, error) {
	entries, err := r.timeline(ctx, id)
	if err != nil {
		return approver.ReceiptFile{}, err
	}
	i := slices.IndexFunc(entries, func(e audit.Entry) bool {
		return e.Event == audit.ApprovalGranted && e.Receipt != nil && e.Exact != nil
	})
	if i < 0 {
		return approver.ReceiptFile{}, wire.Errorf(wire.NotFound, "%s was not approved with a passkey, so it has no receipt", id)
	}
	granted := entries[i]
	file := approver.ReceiptFile{
		Format: approver.ReceiptFormat, Version: approver.ReceiptVersion, Action: *granted.Exact, Content: entries[0].Content,
		Session: granted.SessionID, Credential: granted.Credential, CredentialVersion: granted.CredentialVersion,
	}
	if err := json.Unmarshal(granted.Receipt, &file.Receipt); err != nil {
		return file, err
	}
	file.Attestation, file.LogKey = audit.Attest(r.Key, file.Statement())
	return file, nil
}

// LastBefore gives the index at which the log first reaches a time, less one.
func (r Reader) LastBefore(ctx context.Context, t time.Time) (last uint64, err error) {
	err = r.Log.Read(ctx, r.Key, store.Query{}, func(e audit.Entry) bool {
		// Anyone can put any time into a record that was written unsigned.
		if !e.Unsigned && !e.Time.IsZero() {
			if !e.Time.Before(t) {
				return false
			}
			last = e.Index
		}
		return true
	})
	return last, err
}

func masked(last audit.Entry) string {
	if last.Masked == 0 {
		return ""
	}
	return " The answer held a stored secret, which was masked."
}
