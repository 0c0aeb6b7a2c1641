// Package await has the ways to wait for an event, which is a channel's being closed.
package await

import (
	"context"
	"sync"
	"time"
)

// Event returns after the event, or with the cause of the context's end.
func Event(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// AtMost waits for the event or the context's end, and reports whether the time ran out first.
func AtMost(ctx context.Context, limit time.Duration, event <-chan struct{}) (timedOut bool) {
	select {
	case <-time.After(limit):
		return true
	case <-event:
	case <-ctx.Done():
	}
	return false
}

// Pause waits for a time, and reports whether the context goes on.
func Pause(ctx context.Context, length time.Duration) bool { return AtMost(ctx, length, nil) }

// A Signal is an event that can happen again. Take Next before looking at what it announces.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Fire wakes all who wait.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}
