package task

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
)

// slots shares a node's capacity among jobs: a free slot goes to the waiting job that has the
// fewest, and among equals to the one that has waited longest.
type slots struct {
	mu      sync.Mutex
	free    int
	held    map[uuid.UUID]int
	waiting []*waiter
}

type waiter struct {
	job     uuid.UUID
	count   int
	granted chan struct{}
}

func newSlots(count int) *slots { return &slots{free: count, held: map[uuid.UUID]int{}} }

func (s *slots) acquire(ctx context.Context, jobID uuid.UUID, count int) error {
	w := &waiter{jobID, count, make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, w)
	s.grant()
	s.mu.Unlock()
	select {
	case <-w.granted:
		if ctx.Err() == nil {
			return nil
		}
	case <-ctx.Done():
	}
	s.mu.Lock()
	at := slices.Index(s.waiting, w)
	if at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
		s.grant()
	}
	s.mu.Unlock()
	if at < 0 {
		s.release(jobID, count)
	}
	return context.Cause(ctx)
}

func (s *slots) release(jobID uuid.UUID, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += count
	if s.held[jobID] -= count; s.held[jobID] == 0 {
		delete(s.held, jobID)
	}
	s.grant()
}

// timeSlice is how long a job keeps slots that are its fair share while others wait.
const timeSlice = 200 * time.Millisecond

// shouldYield reports whether a worker should give its slots up between two tasks.
func (s *slots) shouldYield(jobID uuid.UUID, count int, since time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.waiting, func(w *waiter) bool {
		return w.job != jobID && (s.held[w.job] < s.held[jobID]-count || time.Since(since) > timeSlice)
	})
}

// grant keeps slots free for a waiter that needs several, so that it is not passed over for ever.
func (s *slots) grant() {
	for len(s.waiting) > 0 {
		w := slices.MinFunc(s.waiting, func(a, b *waiter) int { return s.held[a.job] - s.held[b.job] })
		if w.count > s.free {
			return
		}
		s.waiting = slices.DeleteFunc(s.waiting, func(other *waiter) bool { return other == w })
		s.free -= w.count
		s.held[w.job] += w.count
		close(w.granted)
	}
}
