package task

import (
	"context"
	"testing"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
)

func TestAFreeSlotGoesToTheJobWithTheFewest(t *testing.T) {
	s, long, short := newSlots(2), uuid.New(), uuid.New()
	check.OK(t, s.acquire(t.Context(), long, 1))
	check.OK(t, s.acquire(t.Context(), long, 1))
	granted := make(chan uuid.UUID)
	for i, id := range []uuid.UUID{long, short} {
		go func() {
			if s.acquire(t.Context(), id, 1) == nil {
				granted <- id
			}
		}()
		check.Eventually(t, "the job waits", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return len(s.waiting) == i+1
		})
	}
	s.release(long, 1)
	check.Equal(t, check.Receive(t, granted), short)
	s.release(short, 1)
	check.Equal(t, check.Receive(t, granted), long)
}

func TestACancelledWaitTakesNoSlot(t *testing.T) {
	s, id := newSlots(1), uuid.New()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	check.Is(t, s.acquire(cancelled, id, 1), context.Canceled)
	check.OK(t, s.acquire(t.Context(), id, 1))
	check.Is(t, s.acquire(cancelled, id, 1), context.Canceled)
	s.release(id, 1)
	check.Equal(t, s.free, 1)
}
