package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

var twoToWipe = strings.Replace(fmt.Sprintf(billing, "oncall.ics"), "confirm: click}", "confirm: click, approvers: 2}", 1)

func newTwoPeopleTeam(t *testing.T) *team {
	t.Parallel()
	m := newTeam(t)
	m.apply(twoToWipe)
	return m
}

func TestTwoDifferentPeopleApproveOneCall(t *testing.T) {
	m := newTwoPeopleTeam(t)
	call := m.ask("DELETE /api/x")
	card := m.CardOf(call)
	if len(card.Deciders) != 3 || len(card.Later) != 0 {
		t.Errorf("asked at once: %+v, and later: %+v", card.Deciders, card.Later)
	}
	if !must(m.rig, m.backup, wire.Approve, approvalOf(card)).FirstOfTwo {
		t.Error("one approval was enough")
	}
	refused(m.rig, wire.Conflict, m.backup, wire.Approve, approvalOf(card))
	refused(m.rig, wire.Forbidden, m.Admin, wire.Approve, approvalOf(card))
	if seen := must(m.rig, m.backup, wire.Pending, wire.None{})[0]; seen.CanDecide || seen.FirstApprover != "backup" {
		t.Errorf("the first approver sees %+v", seen)
	}
	m.wantSeen()
	m.approve(m.one)
	m.want(call, action.Completed, "")
	m.wantSeen("DELETE /api/x")
	log := m.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalGranted, audit.ApprovalRefused, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)
	if first, second := log[2], log[4]; first.Approver != "backup" || !first.FirstOfTwo || second.Approver != "sre-one" || second.FirstOfTwo || first.Digest != second.Digest {
		t.Errorf("the approvals are %+v and %+v", first, second)
	}

	denied := m.ask("DELETE /api/y")
	must(m.rig, m.escalation, wire.Deny, wire.Named{Name: m.approve(m.one).RequestID})
	m.want(denied, action.Denied, action.Rejected)
	if story := must(m.rig, m.Admin, wire.TellStory, wire.Named{Name: denied.ID}); story.Approver != "" || story.FirstApproval.Approver != "sre-one" {
		t.Errorf("a call that only one approved has the story %+v", story)
	}

	orphaned := m.ask("DELETE /api/z")
	m.approve(m.backup)
	must(m.rig, m.Admin, wire.RemoveApprover, wire.Named{Name: "backup"})
	m.want(orphaned, action.Cancelled, action.ByHandover)

	changes := m.apply(strings.NewReplacer(", approvers: 2", "", "backup_owner: backup\n", "").Replace(twoToWipe)).Changes
	if !strings.Contains(fmt.Sprintf("%+v", changes), "approvers: 2 → 1") || !changes[0].Looser {
		t.Errorf("going back to one approver is shown as %+v", changes)
	}
}

func TestNoIncidentOrExceptionLowersTheCount(t *testing.T) {
	m := newTwoPeopleTeam(t)
	must(m.rig, m.one, wire.OpenException, m.exceptionFor(gatewaytest.Admin))
	must(m.rig, m.one, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{
		Reference: "INC-1", Commander: "sre-two", Services: []string{"billing"}, Actions: []string{wire.EveryAction}, ExpiresAt: m.Clock.Now().Add(time.Hour),
	}})
	call := m.ask("DELETE /api/x")
	approval := approvalOf(m.CardOf(call))
	refused(m.rig, wire.Forbidden, m.two, wire.Approve, approval)
	refused(m.rig, wire.Forbidden, m.Admin, wire.Approve, approval)
	if !must(m.rig, m.one, wire.Approve, approval).FirstOfTwo {
		t.Error("one approval was enough")
	}
	m.approve(m.escalation)
	m.want(call, action.Completed, "")
}

func TestTheRequesterIsNeitherOfTheTwo(t *testing.T) {
	m := newTwoPeopleTeam(t)
	name := m.grantedRequester()
	requester := m.AddApprover(name)
	file := strings.Replace(twoToWipe, "active_owner: oncall", "active_owner: "+name, 1)
	m.apply(file)
	card := m.CardOf(m.ask("DELETE /api/x"))
	refused(m.rig, wire.Forbidden, requester, wire.Approve, approvalOf(card))
	if slices.ContainsFunc(card.Deciders, func(d wire.Decider) bool { return d.Name == name }) {
		t.Errorf("the card asks %+v", card.Deciders)
	}

	// One person in two roles is still one.
	m.apply(strings.Replace(file, "escalation: escalation", "escalation: backup", 1))
	if result := m.want(m.ask("DELETE /api/y"), action.Denied, action.NoOwner); !strings.Contains(result.Recovery, "two people") {
		t.Errorf("the agent is told %q", result.Recovery)
	}
	m.wantSeen("GET /api/first")
}

// grantedRequester gives the name under which the team's agent asks.
func (m *team) grantedRequester() string {
	m.grantBy(m.one)
	return must(m.rig, m.Local, wire.Sessions, wire.None{})[0].Requester
}
