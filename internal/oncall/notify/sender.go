package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/wire/webhook"
)

const (
	maxQueued   = 64
	maxAttempts = 3
	timeout     = 10 * time.Second
	firstRetry  = 2 * time.Second
	// longestRetry keeps a message from arriving after its card has expired.
	longestRetry = 30 * time.Second
	slackPace    = time.Second
)

var client = &http.Client{Timeout: timeout}

// Post sends payload to a webhook route as one signed event, without retrying.
func Post(ctx context.Context, r Route, event string, payload any) error {
	if err := r.Check(); err != nil {
		return err
	}
	if r.Kind != Webhook {
		return fmt.Errorf("%s cannot carry data; use a webhook", r)
	}
	return webhook.Send(ctx, client, trim(r.URL), []byte(r.key()), event, payload)
}

// Health is how messages to one person by one route have fared.
type Health struct {
	To string `json:"to"`
	// Route is the route's kind and host.
	Route  string    `json:"route"`
	LastOK time.Time `json:"last_ok,omitzero"`
	// LastError is empty unless the latest attempt failed. It holds no URL.
	LastError string `json:"last_error,omitempty"`
	// Dropped counts the messages that were given up.
	Dropped int `json:"dropped,omitempty"`
}

// A Sender delivers messages in the background. Each route has its own queue,
// so a slow one delays no other.
type Sender struct {
	// Attempted, if set before the first message, hears how each attempt went.
	Attempted func(to string, r Route, err error)

	client  *http.Client
	ctx     context.Context
	abandon context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	closed bool
	queues map[Route][]letter // a route is here while it has a worker
	health map[[2]string]*Health
}

// New returns a Sender, which the caller must Close.
func New() *Sender {
	ctx, abandon := context.WithCancel(context.Background())
	return &Sender{
		client: client, ctx: ctx, abandon: abandon,
		queues: make(map[Route][]letter), health: make(map[[2]string]*Health),
	}
}

// newLetter needs s.mu.
func (s *Sender) newLetter(to string, r Route, m Message) letter {
	key := [2]string{to, r.String()}
	if s.health[key] == nil {
		s.health[key] = &Health{To: key[0], Route: key[1]}
	}
	return letter{Message: m, to: to, id: "msg_" + rand.Text(), written: time.Now(), health: s.health[key]}
}

// Send queues m for the person named to, and never blocks. A full queue drops
// its oldest message, sparing urgent ones while it can.
func (s *Sender) Send(to string, r Route, m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.newLetter(to, r, m)
	if s.closed {
		l.health.Dropped++
		return
	}
	queue, working := s.queues[r]
	queue = append(queue, l)
	if len(queue) > maxQueued {
		oldest := max(slices.IndexFunc(queue, func(l letter) bool { return !l.Urgent }), 0)
		queue[oldest].health.Dropped++
		queue = slices.Delete(queue, oldest, oldest+1)
	}
	s.queues[r] = queue
	if !working {
		s.workers.Go(func() { s.work(r) })
	}
}

// Try sends m now, once, and says how that went.
func (s *Sender) Try(ctx context.Context, to string, r Route, m Message) error {
	s.mu.Lock()
	l := s.newLetter(to, r, m)
	s.mu.Unlock()
	err := s.attempt(ctx, r, l)
	if s.note(l.health, err, false); err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	return nil
}

// Forget drops a person's Health and the messages that wait for them, for when
// their route is no longer theirs.
func (s *Sender) Forget(to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.health, func(_ [2]string, h *Health) bool { return h.To == to })
	for r, queue := range s.queues {
		s.queues[r] = slices.DeleteFunc(queue, func(l letter) bool { return l.to == to })
	}
}

// Health reports on every route that has been used, by person.
func (s *Sender) Health() []Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]Health, 0, len(s.health))
	for _, h := range s.health {
		all = append(all, *h)
	}
	slices.SortFunc(all, func(a, b Health) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.Route, b.Route)) })
	return all
}

// Close delivers what is queued until ctx ends, and drops the rest.
func (s *Sender) Close(ctx context.Context) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	defer s.abandon()
	defer context.AfterFunc(ctx, s.abandon)()
	s.workers.Wait()
}

func (s *Sender) work(r Route) {
	for l, more := s.next(r); more; l, more = s.next(r) {
		s.deliver(r, l)
		if r.Kind == Slack {
			s.pause(slackPace)
		}
	}
}

func (s *Sender) next(r Route) (letter, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue := s.queues[r]
	if len(queue) == 0 {
		delete(s.queues, r)
		return letter{}, false
	}
	s.queues[r] = queue[1:]
	return queue[0], true
}

func (s *Sender) deliver(r Route, l letter) {
	for attempt, wait := 1, firstRetry; ; attempt, wait = attempt+1, 2*wait {
		err := s.attempt(s.ctx, r, l)
		again := err != nil && attempt < maxAttempts && s.ctx.Err() == nil && r.Check() == nil
		if refusal, ok := errors.AsType[*webhook.Refusal](err); ok {
			again = again && (refusal.Status >= 500 || refusal.Status == http.StatusTooManyRequests)
			wait = max(wait, refusal.RetryAfter)
		}
		again = again && wait <= longestRetry
		s.note(l.health, err, again)
		if !again {
			return
		}
		s.pause(wait)
	}
}

func (s *Sender) attempt(ctx context.Context, r Route, l letter) error {
	req, err := r.request(ctx, l)
	if err == nil {
		err = webhook.Deliver(s.client, req)
	}
	if s.Attempted != nil && ctx.Err() == nil {
		s.Attempted(l.to, r, err)
	}
	return err
}

func (s *Sender) note(health *Health, err error, again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		health.LastOK, health.LastError = time.Now(), ""
		return
	}
	health.LastError = err.Error()
	if !again {
		health.Dropped++
	}
}

func (s *Sender) pause(d time.Duration) {
	select {
	case <-s.ctx.Done():
	case <-time.After(d):
	}
}
