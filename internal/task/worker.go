package task

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/urmia/urmia/internal/builtin"
	"github.com/urmia/urmia/internal/disk"
)

// A worker runs one of a batch's tasks after another. For that long it has slots, a lane, and the
// memory that goes with them.
type worker struct {
	*batchRun
	since time.Time // when it got its slots; zero if it has none
	lane  *lane
	// collector has what the worker's tasks have written for a sorted reducer. With a combiner it
	// writes to uncombined.
	collector  *builtin.Collector
	uncombined *disk.Scratch
}

// each runs tasks 0 to count-1, on as many slots as the batch gets.
func (b *batchRun) each(ctx context.Context, count int, run func(w *worker, task int)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	defer b.turn.Launched()
	var next atomic.Int64
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	for claimed := false; count > 0; claimed = true {
		w := &worker{batchRun: b}
		if w.enter(waiting) != nil {
			return
		}
		if !claimed && !b.turn.Claim(b.soFar) {
			w.leave(ctx)
			return
		}
		workers.Go(func() {
			defer w.leave(ctx)
			for ctx.Err() == nil {
				task := int(next.Add(1)) - 1
				if task >= count-1 {
					stopWaiting()
				}
				if task >= count {
					return
				}
				if run(w, task); w.since.IsZero() || b.slots.shouldYield(b.job.ID, b.cpus, w.since) {
					return
				}
			}
		})
	}
}

// enter waits for slots, unless the worker has them.
func (w *worker) enter(ctx context.Context) error {
	if w.since.IsZero() {
		if err := w.slots.acquire(ctx, w.job.ID, w.cpus); err != nil {
			return err
		}
		w.since = time.Now()
	}
	return nil
}

func (w *worker) needLane() (err error) {
	if w.lane == nil {
		if w.lane, err = w.workspace.takeLane(); err != nil {
			return fatalError{err}
		}
	}
	return nil
}

// leave adds what the worker has collected to the batch's output, and gives all else back.
func (w *worker) leave(ctx context.Context) {
	if w.collector != nil {
		if err := w.finishCollecting(ctx); err != nil {
			w.report(ctx, w.stage.End, source{}, fatalError{err})
		}
		w.collector.Close()
	}
	if w.uncombined != nil {
		_ = w.uncombined.Close()
	}
	if w.lane != nil {
		w.workspace.returnLane(w.lane)
	}
	if !w.since.IsZero() {
		w.slots.release(w.job.ID, w.cpus)
	}
	*w = worker{batchRun: w.batchRun}
}
