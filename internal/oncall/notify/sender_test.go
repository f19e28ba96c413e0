package notify

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var (
	slack = Route{Slack, "https://slack.example/hidden", ""}
	hook  = Route{Webhook, "https://hook.example/hidden", signingKey}
)

// hosted stands in for the services, so that the clock can be faked too.
type hosted struct {
	// answer gives the status of the nth request, or 0 to leave it hanging.
	answer func(n int, r *http.Request, header http.Header) int

	mu          sync.Mutex
	start       time.Time
	times       []time.Duration
	ids, bodies []string
}

func (h *hosted) sender() *Sender {
	s := New()
	h.start, s.client = time.Now(), &http.Client{Transport: h, Timeout: timeout}
	return s
}

func (h *hosted) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	w := httptest.NewRecorder()
	h.mu.Lock()
	status := h.answer(len(h.times), r, w.Header())
	h.times, h.ids, h.bodies = append(h.times, time.Since(h.start)), append(h.ids, r.Header.Get("Webhook-Id")), append(h.bodies, string(body))
	h.mu.Unlock()
	if status == 0 {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	w.WriteHeader(status)
	return w.Result(), nil
}

func always(status int) func(int, *http.Request, http.Header) int {
	return func(int, *http.Request, http.Header) int { return status }
}

func TestSlackGetsOneMessageASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &hosted{answer: always(200)}
		s := h.sender()
		s.Send("sre-one", slack, Message{})
		s.Send("sre-two", slack, Message{})
		time.Sleep(1500 * time.Millisecond)
		s.Send("sre-one", slack, Message{})
		s.Close(t.Context())
		if !slices.Equal(h.times, []time.Duration{0, time.Second, 2 * time.Second}) {
			t.Errorf("sent at %v", h.times)
		}
	})
}

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		statuses   []int
		retryAfter string
		lastAt     time.Duration
		dropped    int
	}{
		{[]int{503, 500, 200}, "", 6 * time.Second, 0},
		{[]int{0, 200}, "", 12 * time.Second, 0},
		{[]int{429, 200}, "20", 20 * time.Second, 0},
		{[]int{429}, "3600", 0, 1},
		{[]int{500, 500, 500}, "", 6 * time.Second, 1},
		{[]int{404}, "", 0, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := &hosted{answer: func(n int, _ *http.Request, header http.Header) int {
				header.Set("Retry-After", c.retryAfter)
				return c.statuses[n]
			}}
			s := h.sender()
			s.Send("sre-one", hook, Message{})
			s.Close(t.Context())
			health, failed := s.Health()[0], c.dropped > 0
			if len(h.times) != len(c.statuses) || slices.Max(h.times) != c.lastAt || len(slices.Compact(h.ids)) != 1 ||
				health.Dropped != c.dropped || health.LastOK.IsZero() != failed || (health.LastError != "") != failed {
				t.Errorf("%v: sent at %v with ids %q; %+v", c.statuses, h.times, h.ids, health)
			}
		})
	}
}

func TestADeadEndpointDelaysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &hosted{answer: func(_ int, r *http.Request, _ http.Header) int {
			if r.Host == "slack.example" {
				return 0
			}
			return 200
		}}
		s := h.sender()
		for range 1000 {
			s.Send("sre-one", slack, Message{})
		}
		s.Send("sre-two", hook, Message{})
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		s.Close(ctx)
		s.Send("sre-one", slack, Message{})
		dead, live := s.Health()[0], s.Health()[1]
		if took := time.Since(h.start); took != 15*time.Second || !live.LastOK.Equal(h.start) {
			t.Errorf("closed after %v; %+v", took, live)
		}
		if dead.Route != "slack slack.example" || dead.Dropped != 1001 || dead.LastError == "" || strings.Contains(dead.LastError, "hidden") {
			t.Errorf("%+v", dead)
		}
	})
}

func TestAFloodSparesUrgentAndRecentMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &hosted{answer: always(200)}
		s := h.sender()
		for n := range 200 {
			s.Send("sre-one", slack, Message{Title: fmt.Sprintf("(%d)", n), Urgent: n == 5})
			synctest.Wait()
		}
		s.Close(t.Context())
		if len(h.bodies) != 1+maxQueued || !strings.Contains(h.bodies[1], "(5)") || !strings.Contains(h.bodies[maxQueued], "(199)") {
			t.Errorf("sent %q", h.bodies)
		}
	})
}
