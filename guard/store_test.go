package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

// A faultyStore hangs while it is down.
type faultyStore struct {
	state.Memory
	down atomic.Bool
}

func (s *faultyStore) fault(ctx context.Context) error {
	if !s.down.Load() {
		return nil
	}
	<-ctx.Done()
	return errors.New("down")
}

func (s *faultyStore) Get(ctx context.Context, key string) ([]byte, error) {
	if err := s.fault(ctx); err != nil {
		return nil, err
	}
	return s.Memory.Get(ctx, key)
}

func (s *faultyStore) Swap(ctx context.Context, key string, old, value []byte, expires time.Time) (bool, error) {
	if err := s.fault(ctx); err != nil {
		return false, err
	}
	return s.Memory.Swap(ctx, key, old, value, expires)
}

func (s *faultyStore) use(c *Config) { c.Store = s }

// signedAt signs POST /exports by a clock that is off.
func signedAt(off time.Duration) option {
	at := time.Now().Add(off).Unix()
	input := fmt.Sprintf(`("@target-uri" "@method");created=%d;expires=%d;tag="web-bot-auth"%s`, at, at+30, agentKeyID())
	return signature(input, fmt.Sprintf("%q: %s/exports\n%q: POST\n", "@target-uri", appURL, "@method"))
}

func TestASkewedSignatureCountsOnceOnAllNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, token := new(faultyStore), accessToken(stale, "export")
		for _, off := range []time.Duration{-time.Minute, -time.Second, 2 * time.Second, time.Minute} {
			newRig(t).expect(allowed, "POST /exports", token, signedAt(off))
			newRig(t, store.use).expect(allowed, "POST /exports", token, signedAt(off))
			r := newRig(t, store.use).expect(reauth, "POST /exports", token, signedAt(off))
			if !strings.Contains(r.Recovery, "used before") || strings.Contains(r.Recovery, "Sign in") || !strings.Contains(r.raw.Header().Get("Accept-Signature"), `"@method" "@path"`) {
				t.Errorf("the agent was told %q, %v", r.Recovery, r.raw.Header())
			}
		}
		if r := newRig(t).expect(reauth, "POST /exports", token, signedAt(2*time.Minute)); !strings.Contains(r.SignatureError, "ahead of this server's clock") {
			t.Errorf("the agent was told %q", r.SignatureError)
		}
	})
}

func TestASlowDirectoryTurnsNobodyAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int32
		g := newRig(t, func(c *Config) {
			c.ActorTimeout = 0
			web := c.Client.Transport.(*rig).web
			web.HandleFunc("agent.example.com/.well-known/", func(w http.ResponseWriter, r *http.Request) {
				fetches.Add(1)
				time.Sleep(1300 * time.Millisecond)
				assistant.ServeHTTP(w, r)
			})
		})
		if synctest.Wait(); fetches.Load() != 1 {
			t.Error("the keys were not fetched at the start")
		}
		g.expect(allowed, "POST /exports", accessToken(stale, "export"), verified)
		time.Sleep(2 * time.Hour)
		g.expect(allowed, "POST /exports", accessToken(stale, "export"), verified)
	})
}

func TestWithoutItsStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(faultyStore)
		g := newRig(t, store.use, func(c *Config) {
			c.Gateway.Review = func(context.Context, string, Review, func(Result)) Result { return Result{Status: action.Completed} }
		})
		held := g.expect(awaiting, "POST /exports", accessToken(stale, ""), verified)
		g.allow("grant")
		store.down.Store(true)

		start := time.Now()
		for range 3 {
			if r := g.expect(allowed, "GET /projects", verified); r.Reached.Get("Yett-Agent") != "assistant" {
				t.Errorf("the app was told %v", r.Reached)
			}
		}
		g.expect(allowed, "POST /projects", accessToken(stale, "write"))
		g.expect(allowed, "POST /exports", accessToken(fresh, "export"))
		g.expect(allowed, "POST /exports", bearer(claims{"client_id": "sync", "scope": "export"}))
		g.expect(reauth, "POST /password", session(stale))
		if time.Since(start) > optionalWait {
			t.Errorf("what needs no store took %v", time.Since(start))
		}
		g.expect(reauth, "POST /exports", accessToken(stale, "export"))
		g.expect(reauth, "POST /password", session(stale), inferred)

		for name, r := range map[string]reply{
			"a grant":        g.send("POST /exports", accessToken(stale, ""), verified),
			"a confirmation": g.send("POST /password", accessToken(fresh, ""), verified),
			"a review":       g.send("POST /transfers", accessToken(fresh, "")),
			"a signature":    g.send("POST /exports", accessToken(stale, "export"), verified),
			"a wait":         g.wait(held),
			"the grants":     g.send("GET " + grantsPath),
		} {
			if r.raw.Code != http.StatusServiceUnavailable {
				t.Errorf("%s got %d %s", name, r.raw.Code, r.gist())
			}
		}
		if g.guard.Revoke("owner", "app") == nil {
			t.Error("a revocation that was not saved succeeded")
		}
		store.down.Store(false)
		g.expect(allowed, "POST /exports", accessToken(stale, ""), verified)
	})
}

func TestAReviewOutlivesItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, cards, answers := new(faultyStore), make(chan Review, 4), make(chan Result)
		node := func() *rig {
			return newRig(t, store.use, func(c *Config) {
				c.Gateway.Review = func(ctx context.Context, _ string, r Review, progress func(Result)) Result {
					cards <- r
					progress(Result{Status: action.AwaitingHuman, Next: action.Wait})
					select {
					case answer := <-answers:
						return answer
					case <-ctx.Done():
						return Result{Status: action.Cancelled, Next: action.Resubmit}
					}
				}
			})
		}
		first, second, token, amount := node(), node(), accessToken(stale, ""), body("application/json", `{"amount": 5}`)
		held := first.expect(awaiting, "POST /transfers?to=a", token, amount)
		if second.wait(held); len(cards) != 1 || (<-cards).Resumed {
			t.Fatal("a card that is open was raised again")
		}
		first.guard.Close()
		if r, card := second.wait(held), <-cards; r.gist() != awaiting || !card.Resumed || card.RequestID != held.RequestID || string(card.Body) != `{"amount": 5}` {
			t.Fatalf("after a stop, the request is %s, and the card %+v", r.gist(), card)
		}
		answers <- Result{Status: action.Completed}
		synctest.Wait()
		third := node()
		third.expect(allowed, "POST /transfers?to=a", token, amount)
		third.expect(awaiting, "POST /transfers?to=a", token, amount)
		if past := (<-cards).Similar; len(past) != 1 || past[0].Path != "/transfers" || past[0].Excerpt != `?to=a {"amount":5}` {
			t.Errorf("the history is %+v", past)
		}
	})
}
