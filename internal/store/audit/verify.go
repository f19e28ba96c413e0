package audit

import "fmt"

// A Report says what verifying found, and what that does and does not prove.
type Report struct {
	// Records counts the records present, and Signed those among them that the
	// signed head covers.
	Records uint64 `json:"records"`
	Signed  uint64 `json:"signed"`
	Key     string `json:"key"`
	// Problem is empty for a sound log. FirstBad is 0 if no record is to blame.
	FirstBad  uint64   `json:"first_bad,omitempty"`
	Problem   string   `json:"problem,omitempty"`
	Adopted   []Range  `json:"adopted,omitempty"`
	Proved    []string `json:"proved"`
	NotProved []string `json:"not_proved"`
}

// OK reports whether no damage was found, other than what an admin adopted.
func (r Report) OK() bool { return r.Problem == "" }

// A Log is a signed head and the records that go with it, wherever they are kept.
type Log struct {
	Checkpoint
	// End is where the log says that it ends, unsigned records included.
	End Position
	// Scan passes each block after the given index to add, in order.
	Scan func(after uint64, add func(Block)) error
}

// Verify checks a whole log, and that it extends cp if that is not nil. It needs
// no secret. Damage goes in the Report; an error means that it could not look.
func Verify(log Log, cp *Checkpoint) (Report, error) {
	r := Report{Key: log.Key, Proved: []string{}, NotProved: []string{}}
	head, err := log.Open()
	if err != nil {
		r.Problem = "the signed head is damaged: " + err.Error()
		return r, nil //nolint:nilerr // damage is a finding
	}
	chain := NewChain(head, head.Archived)
	chain.ExpectEnd(log.End)
	var kept Head
	var compared bool
	if cp != nil {
		if kept, err = cp.Open(); err != nil {
			return r, fmt.Errorf("the checkpoint is damaged: %w", err)
		}
		if cp.Key != log.Key {
			r.Problem = "the log is signed by another key than the checkpoint: it was replaced, or the checkpoint is another log's"
			return r, nil
		}
		expect := func(p Position) bool {
			return (!head.ofArchive() || p.Size <= head.Size) && chain.Expect(p, "the checkpoint")
		}
		if cp.others != nil {
			for _, p := range *cp.others {
				expect(p)
			}
		}
		compared = expect(kept.Position)
	}
	var last uint64
	err = log.Scan(head.Archived.Size, func(rec Block) {
		chain.Add(rec)
		count := rec.Index - rec.First() + 1
		r.Records, last = r.Records+count, rec.Index
		if rec.Index <= head.Size {
			r.Signed += count
		}
	})
	if err != nil {
		return r, err
	}
	chain.Finish()
	r.FirstBad, r.Problem = chain.FirstBad, chain.Problem
	switch {
	case !r.OK():
	case log.End.Size <= head.Size && log.End != head.Position:
		r.Problem = "the log's own count was changed: it does not match the signed head"
	case last > log.End.Size:
		r.FirstBad, r.Problem = log.End.Size+1, fmt.Sprintf("the log counts %d records, but has more", log.End.Size)
	case kept.Size > head.Size && head.ofArchive():
		// This fails, or an archive could be handed over in place of the log.
		r.Problem = fmt.Sprintf("this is an archive, which ends at record %d, and the checkpoint is of %d. It has the checkpoint's key and no damage, but is not the whole log: verify it with an older checkpoint, or with none", head.Size, kept.Size)
	case kept.Size > head.Size:
		r.FirstBad, r.Problem = head.Size+1, "the signed head is older than the checkpoint: the log was rolled back"
	case !head.Keys.Extends(kept.Keys):
		r.Problem = "the log is signed by a key that had been replaced when the checkpoint was made: someone who held that key has written to it"
	}
	r.explain(head, log.End.Size)
	r.explainCheckpoint(cp != nil, compared, kept.Size)
	if cp != nil && len(head.Keys) > len(kept.Keys) {
		r.notProved("That it was you who changed the vault's key after the checkpoint, and not someone who held the old one: that takes a newer checkpoint.")
	}
	return r, nil
}

func (r *Report) proved(format string, args ...any) {
	if r.OK() {
		r.Proved = append(r.Proved, fmt.Sprintf(format, args...))
	}
}

func (r *Report) notProved(format string, args ...any) {
	r.NotProved = append(r.NotProved, fmt.Sprintf(format, args...))
}

func (r *Report) explain(head Head, end uint64) {
	if first := head.Archived.Size + 1; head.Adoptions == 0 {
		r.proved("Records %d to %d are complete, in order and unchanged since this key signed them.", first, head.Size)
	} else {
		r.proved("Records %d to %d have not changed since this key last signed them.", first, head.Size)
		r.notProved("That the log was always sound: an admin adopted damage (adoptions: %d). Records from before that are pinned only as they were found.", head.Adoptions)
	}
	for _, a := range head.Adopted {
		r.Adopted = append(r.Adopted, a.Range)
		r.notProved("Anything about records %d to %d: they were damaged or missing, and an admin adopted that.", a.First, a.Last)
	}
	if head.Archived.Size > 0 {
		r.notProved("Anything about records 1 to %d: they were archived. Verify each archive by itself.", head.Archived.Size)
	}
	if end > head.Size {
		r.notProved("Who wrote records %d to %d: they were added while the vault was locked, and are not signed yet.", head.Size+1, end)
	}
}

func (r *Report) explainCheckpoint(given, compared bool, size uint64) {
	switch {
	case !given:
		r.notProved("That this key is yours, or that the newest records were not cut off: that takes a checkpoint kept elsewhere.")
	case compared:
		r.proved("The log has the checkpoint's key, and the same history up to record %d.", size)
		r.notProved("That no records after %d were cut off: that takes a newer checkpoint.", size)
	default:
		r.proved("The log has the checkpoint's key.")
		r.notProved("That the log has the checkpoint's history: record %d was archived or adopted.", size)
	}
}
