package audit

import "time"

// A Filter picks the entries that meet all of its conditions. The store's index
// covers every one of them. The zero value picks all.
type Filter struct {
	Request, Session, Service, Credential string
	// Person is an entry's requester, owner or approver.
	Person string
	Event  Event
	// Outcomes leaves out a request's entries but for its terminal one, and
	// NoRequests leaves out all of them.
	Outcomes, NoRequests bool
	// Since and Until are both included.
	Since, Until time.Time
}

// Picks reports whether e meets f.
func (f Filter) Picks(e Entry) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Request, e.RequestID) && is(f.Session, e.SessionID) && is(f.Service, e.Service) &&
		is(f.Credential, e.Credential) && is(string(f.Event), string(e.Event)) &&
		(is(f.Person, e.Requester) || is(f.Person, e.Owner) || is(f.Person, e.Approver)) &&
		(e.RequestID == "" || !f.NoRequests && (!f.Outcomes || e.Event.Terminal())) &&
		(f.Since.IsZero() || !e.Time.Before(f.Since)) && (f.Until.IsZero() || !e.Time.After(f.Until))
}
