package jobqueue

import (
	"context"
	"sync"
	"time"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

// progress is how the learner of a running job stands.
type progress struct {
	Phase    int
	Learning job.Learning
}

// progressInterval spaces the writes of a learner whose epochs are short.
const progressInterval = 200 * time.Millisecond

// showProgress returns a function that has the latest progress recorded soon, and does not wait. The
// recording ends with ctx.
func (q *Queue) showProgress(ctx context.Context, j *Job, phase int, item string) func(job.Learning) {
	latest := make(chan job.Learning, 1)
	start := sync.OnceFunc(func() {
		q.spawn("record progress", func() error {
			for ctx.Err() == nil {
				select {
				case learning := <-latest:
					// It is only shown, so a write that fails is not missed.
					_ = q.Session.Write(coord.Check(item, 0), coord.Set(commitsPath(j.ID), codec.Marshal(progress{phase, learning}), coord.AnyVersion))
					await.Pause(ctx, progressInterval)
				case <-ctx.Done():
				}
			}
			return nil
		})
	})
	return func(learning job.Learning) {
		start()
		select {
		case <-latest:
		default:
		}
		latest <- learning
	}
}
