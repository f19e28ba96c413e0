package state

import (
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// FindCredential gives the named credential, or an error for a person.
func (snap Snapshot) FindCredential(name string) (StoredCredential, error) {
	held, ok := Credentials.Get(snap.State, name)
	if !ok {
		return held, wire.Errorf(wire.NotFound, "there is no credential named %s: `yett credential list` shows them", action.Visible(action.Clip(name, 100)))
	}
	return held, nil
}

// ErrNoRequest is the same for a request that does not exist and one that is not the
// caller's to see.
func ErrNoRequest(id string) error {
	return wire.Errorf(wire.NotFound, "there is no request %s that you can see", action.Visible(action.Clip(id, 64)))
}

// TypedName is the approver's name that someone meant by what they typed.
func TypedName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// FindPerson finds a person who has joined, by a name as someone typed it.
func (snap Snapshot) FindPerson(name string) (Person, error) {
	p, ok := People.Get(snap.State, TypedName(name))
	if !ok || !p.Joined() {
		return p, wire.Errorf(wire.NotFound, "no approver named %s has joined: `yett approver list` shows who has", action.Visible(name))
	}
	return p, nil
}

// FindApprover is FindPerson for someone who is to decide.
func (snap Snapshot) FindApprover(name string) (Person, error) {
	p, err := snap.FindPerson(name)
	if err == nil && !p.MayDecide() {
		err = wire.Errorf(wire.Conflict, "%s is an auditor or is suspended, and so decides nothing", p.Name)
	}
	return p, err
}

// FindService gives the named service, or an error for a person.
func (snap Snapshot) FindService(name string) (*service.Service, error) {
	s, ok := Services.Get(snap.State, name)
	if !ok {
		return nil, wire.Errorf(wire.NotFound, "there is no service named %s: `yett service list` shows them", action.Visible(action.Clip(name, 100)))
	}
	return s, nil
}
