package jobqueue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
)

// serveQueues works on each queue that appears for this node.
func (q *Queue) serveQueues() error {
	// What was kept from an earlier session must still go when its job ends.
	for _, id := range q.Executor.Jobs() {
		_ = q.workOn(id, func(*workedJob) error { return nil })
	}
	served := map[string]bool{}
	for {
		names, changed, err := q.Session.WatchChildren(queuesOf(q.Self.ID))
		if err != nil {
			return err
		}
		maps.DeleteFunc(served, func(name string, _ bool) bool { return !slices.Contains(names, name) })
		for _, name := range names {
			id, queue, err := parseQueue(q.Self.ID, name)
			if err != nil || served[name] {
				continue
			}
			served[name] = true
			q.spawn("serve queue "+name, func() error {
				err := q.workOn(id, func(j *workedJob) error { return q.serveQueue(j, queue.path(id)) })
				return coord.Ignore(err, coord.ErrNoNode)
			})
		}
		if err := await.Event(q.ctx, changed); err != nil {
			return err
		}
	}
}

// A workedJob is a job that this node has work or outputs for.
type workedJob struct {
	// ctx ends with the job.
	ctx context.Context
	end context.CancelFunc
	// loaded is closed once job is set, which it is not if the job has ended or cannot be trusted.
	loaded chan struct{}
	job    *Job
	// users keeps the job's files from being removed under a batch.
	users sync.WaitGroup
}

// workOn calls use with a job, unless the job is known to have ended. It follows the job from then
// on, and at its end releases what the executor keeps for it.
func (q *Queue) workOn(id uuid.UUID, use func(*workedJob) error) error {
	q.mu.Lock()
	j, known := q.working[id]
	if !known {
		j = &workedJob{loaded: make(chan struct{})}
		j.ctx, j.end = context.WithCancel(q.ctx)
		q.working[id] = j
	}
	ended := j.ctx.Err() != nil
	if !ended {
		j.users.Add(1)
		defer j.users.Done()
	}
	q.mu.Unlock()
	if ended {
		return nil
	}
	if !known {
		q.spawn("follow job "+id.String(), func() error {
			if err := q.followJob(id, j); err != nil && q.ctx.Err() == nil && !errors.Is(err, coord.ErrNoNode) {
				q.log().Error().Err(err).Stringer("job", id).Msg("refusing to run a job")
			}
			q.release(id, j)
			return nil
		})
	}
	return use(j)
}

func (q *Queue) release(id uuid.UUID, j *workedJob) {
	q.mu.Lock()
	j.end()
	q.mu.Unlock()
	j.users.Wait()
	await.Pause(q.ctx, tidyDelay)
	// Outputs outlive a session: the node may be back before anyone has missed it.
	if q.ctx.Err() == nil && q.Session.Context().Err() == nil {
		q.Executor.Release(id)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.working, id)
}

func (q *Queue) followJob(id uuid.UUID, j *workedJob) error {
	node, _, err := q.Session.Watch(jobPath(id))
	if err != nil || node.Version > 0 {
		return err
	}
	if j.job, err = codec.Decode[*Job](node.Data); err != nil {
		return err
	}
	close(j.loaded)
	_, err = coord.AwaitChange(q.ctx, q.Session, jobPath(id))
	return err
}

// serveQueue runs a queue's batches in order, and deletes the queue once only END is left. A batch
// whose item has gone was taken back, and is stopped.
func (q *Queue) serveQueue(j *workedJob, path string) error {
	var batches sync.WaitGroup
	defer batches.Wait()
	ctx, abandon := context.WithCancelCause(j.ctx)
	defer abandon(nil)
	stops := map[string]context.CancelFunc{}
	previous := j.loaded
	for {
		names, changed, err := q.Session.WatchChildren(path)
		if err != nil {
			return err
		}
		names, ended := withoutEnd(names)
		if ended && len(names) == 0 {
			return q.Session.Write(coord.Delete(path+"/"+endMarker, 0), coord.Delete(path, 0))
		}
		last := ended && len(names) == 1
		for name, stop := range stops {
			if _, present := slices.BinarySearch(names, name); !present {
				stop()
				delete(stops, name)
			}
		}
		items, err := coord.ReadEach[Batch](q.Session, path, slices.DeleteFunc(names, func(name string) bool { return stops[name] != nil }))
		if err != nil {
			return err
		}
		for _, batch := range slices.SortedFunc(maps.Values(items), func(a, b Batch) int { return a.compare(b.BatchID) }) {
			batchCtx, stop := context.WithCancel(ctx)
			turn, launched := previous, make(chan struct{})
			stops[batch.Name()], previous = stop, launched
			batches.Go(func() {
				next := sync.OnceFunc(func() { close(launched) })
				defer next()
				// The driver takes back what was meant for an earlier incarnation.
				if await.Event(ctx, turn) == nil && batchCtx.Err() == nil && batch.Incarnation == q.Self.Incarnation {
					if err := q.runBatch(batchCtx, j.job, path, batch, last, next); err != nil {
						abandon(err)
					}
				}
			})
		}
		if err := await.Event(ctx, changed); err != nil {
			return coord.Ignore(err, context.Canceled)
		}
	}
}
