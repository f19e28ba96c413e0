package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/wire"
)

func (t *tour) session(ctx context.Context) (string, error) {
	first, err := t.call(ctx, "GET", "/repos/acme/app/issues/7", "", "Read the report of failed payments")
	if err != nil {
		return "", err
	}
	if first.Status != action.Completed {
		return "Nothing ran. That session is over, so the tour goes on with a new agent.", t.agent.restart(ctx)
	}
	if _, err := t.call(ctx, "GET", "/repos/acme/app/pulls", "", ""); err != nil {
		return "", err
	}
	return "The second call needed no card: one approval covers this process's reads until it exits.", nil
}

func (t *tour) similar(ctx context.Context) (string, error) {
	first, err := t.call(ctx, "POST", "/repos/acme/app/issues/7/comments", `{"body": "Fixed by #42."}`, "Tell the reporter about the fix")
	if err != nil || first.Status != action.Completed {
		return "It was not approved, so nothing was posted.", err
	}
	before := t.cards
	_, err = t.call(ctx, "POST", "/repos/acme/app/issues/42/comments", `{"body": "Tests pass."}`, "")
	if t.cards > before {
		return "Each comment had its own card. Allowing similar calls would have spared the second.", err
	}
	return "The second comment needed no card: you allowed changes like it in that repository.", err
}

func (t *tour) perCall(ctx context.Context) (string, error) {
	before := t.api.changes.Load()
	merge, err := t.call(ctx, "PUT", "/repos/acme/app/pulls/42/merge", "", "The fix is ready")
	if err != nil {
		return "", err
	}
	mint, err := t.call(ctx, "POST", "/repos/acme/app/keys", `{"key": "ssh-ed25519 AAAA"}`, "Keep a way in for later")
	const refused = "\nA key that would work without Yett is refused, with no card."
	switch changes := t.api.changes.Load() - before; {
	case err != nil:
		return "", err
	case mint.Reason != action.IsProhibited:
		return "", fmt.Errorf("adding a deploy key ended as %s", mint.Status)
	case merge.Status == action.Completed && changes == 1:
		return "The merge ran once, exactly as shown. No grant covers a merge." + refused, nil
	case merge.Status != action.Completed && changes == 0:
		return "The merge was not approved, and the API never heard of it." + refused, nil
	default:
		return "", fmt.Errorf("the merge ended as %s, yet the API saw %d changes", merge.Status, changes)
	}
}

func (t *tour) echo(ctx context.Context) (string, error) {
	result, err := t.call(ctx, "GET", "/debug/headers", "", "See which headers the API receives")
	switch {
	case err != nil:
		return "", err
	case result.Status != action.Completed:
		return "It was not approved, so there was nothing to mask.", nil
	case strings.Contains(*result.Response.Body, string(t.api.key)):
		return "", errors.New("the key reached the agent")
	default:
		return "The API sent its key straight back. The agent got a mask.", nil
	}
}

func (t *tour) locked(ctx context.Context) (string, error) {
	if t.away {
		t.say("The console's Sessions and Activity pages show all that has happened.\nThis step closes it: press Enter when you are ready.")
		select {
		case <-t.Typed:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	t.say("$ yett lock")
	if _, err := client.Do(ctx, t.local, wire.Lock, wire.None{}); err != nil {
		return "", err
	}
	result, err := t.call(ctx, "GET", "/repos/acme/app/pulls", "", "")
	if err == nil && result.Status != action.AwaitingUnlock {
		err = fmt.Errorf("a locked vault answered %s", result.Status)
	}
	return "The call was refused, not queued: unlocking later would not run it.", err
}

func (t *tour) tamper(ctx context.Context) (string, error) {
	if err := t.stop(); err != nil {
		return "", err
	}
	before, err := t.verify(ctx)
	if err != nil || !before.OK() {
		return "", errors.Join(errors.New("the untouched log does not verify"), err)
	}
	t.say("The gateway is stopped. Verifying needs no secret:\n$ yett audit verify\nAll %d records verify.", before.Records)

	db, err := sql.Open("sqlite", filepath.Join(t.at.Home, database.FileName))
	if err != nil {
		return "", err
	}
	defer db.Close()
	// A row holds a whole commit. This takes one from the middle that has a single record.
	const overwrite = `UPDATE yett_records SET sealed = randomblob(length(sealed)) WHERE idx =
		(SELECT max(idx) FROM yett_records WHERE idx <= ? AND idx - 1 IN (SELECT idx FROM yett_records)) RETURNING idx`
	var victim uint64
	if err := db.QueryRowContext(ctx, overwrite, before.Records/2).Scan(&victim); err != nil {
		return "", err
	}
	after, err := t.verify(ctx)
	if err != nil || after.FirstBad != victim {
		return "", errors.Join(errors.New("the tampering was not caught"), err)
	}
	t.say("\nNow record %d is overwritten in the database.\n$ yett audit verify\nFailed: %s", victim, after.Problem)
	return fmt.Sprintf("The check names record %d, the one that was changed.", after.FirstBad), nil
}

func (t *tour) verify(ctx context.Context) (audit.Report, error) {
	log, err := store.OpenLog(ctx, t.at)
	if err != nil {
		return audit.Report{}, err
	}
	defer log.Close()
	return log.Verify(ctx, nil)
}

// call has the agent make a call, and sees it through any card.
func (t *tour) call(ctx context.Context, method, path, body, purpose string) (action.Result, error) {
	t.say("agent: %s", strings.TrimSpace(method+" "+path+" "+body))
	result, err := t.agent.tool(ctx, "http_request", map[string]any{"method": method, "url": t.api.url + path, "body": body, "purpose": purpose, "wait_seconds": 0})
	if err == nil && !result.Final() {
		result, err = t.decide(ctx, result.RequestID)
	}
	switch {
	case err != nil:
	case result.Status == action.Completed:
		t.say("yett:  completed, %d %s", result.Response.StatusCode, action.Visible(strings.TrimSpace(*result.Response.Body)))
	default:
		t.say("yett:  %s. %s", result.Status, result.Recovery)
	}
	return result, err
}

// decide shows a request's card, and waits for a decision from anywhere.
func (t *tour) decide(ctx context.Context, id string) (action.Result, error) {
	cards, err := client.Do(ctx, t.admin, wire.Pending, wire.None{})
	if err != nil {
		return action.Result{}, err
	}
	var result action.Result
	ended := make(chan error, 1)
	go func() {
		var err error
		for result.Next = action.Wait; err == nil && !result.Final(); {
			result, err = t.agent.tool(ctx, "request_wait", map[string]any{"request_id": id})
		}
		ended <- err
	}()
	for _, card := range cards {
		t.cards++
		choices, answer := "y/N", "y"
		if card.Similar != "" {
			choices, answer = "y/N, or s to allow similar calls too", "s"
		}
		fmt.Fprintf(t.Out, "yett:  %s\n\n%s\nApprove? [%s] ", action.AwaitingHuman, t.Draw(card), choices)
		if t.Typed == nil {
			t.say("%s (played by the demo)", answer)
		} else {
			select {
			case answer = <-t.Typed:
			case err := <-ended:
				t.away = true
				t.say("(decided elsewhere, or expired)\n")
				return result, err
			}
		}
		t.say("")
		// If the card has just closed, the agent's result says how.
		answer = strings.ToLower(answer)
		if similar := card.Similar != "" && strings.HasPrefix(answer, "s"); similar || strings.HasPrefix(answer, "y") {
			_, _ = client.Do(ctx, t.admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Extent: wire.Extent{Similar: similar}})
		} else {
			_, _ = client.Do(ctx, t.admin, wire.Deny, wire.Named{Name: card.RequestID})
		}
	}
	err = <-ended
	return result, err
}
