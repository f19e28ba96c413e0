// Package oncall says who decides now: by a service's roles and calendars, a handover,
// an incident or an exception. It may lease the secret of a schedule's feed, and no other.
package oncall

import (
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/state"
)

// A Roster keeps one node's schedules fresh. Its methods that take a Caller are
// routes, which package wire documents and whose Access has been checked.
type Roster struct {
	*state.Node
	feedClient *httpcall.Client
	feedsDue   chan struct{}
	// readingFeeds is full while RefreshFeeds runs.
	readingFeeds chan struct{}
}

// New returns the Roster of n, which reads feeds until n stops.
func New(n *state.Node, feedClient *httpcall.Client) *Roster {
	ro := &Roster{Node: n, feedClient: feedClient, feedsDue: make(chan struct{}, 1), readingFeeds: make(chan struct{}, 1)}
	n.Background.Go(ro.watchFeeds)
	return ro
}
