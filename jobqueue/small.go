package jobqueue

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// Coordination takes most of a small job's time, so such a job gets by with two writes: one that
// creates it, and one that ends it. Where a short cut does not work out, the job goes the usual way.

// smallJob is the input below which coordination is likely to take longer than the tasks.
const smallJob = 4 << 20

var errNotSmall = errors.New("the request needs a hold")

// submitSmall takes no hold on the versions that it resolves. The job is only created if they still have their names.
func (q *Queue) submitSmall(ctx context.Context, id uuid.UUID, r job.Request) (job.Receipt, error) {
	match, unchanged := q.Files.SmallMatcher()
	if match == nil || r.Save != "" || r.Range != nil {
		return job.Receipt{}, errNotSmall
	}
	return q.create(ctx, id, r, match, "", unchanged)
}

// A solo is what the node of a job's first and only attempt needs to end the job itself.
type solo struct {
	Driver uuid.UUID
	Inputs int
}

// onward returns the batch of the next stage, if that is to run here straight after this one.
func (q *Queue) onward(j *Job, done commit) (Batch, bool) {
	stages, next, self := j.Stages(), done.Stage+1, q.Self
	if done.Fatal || done.Lost != nil || next == len(stages) || stages[next].Kind != job.Reduce {
		return Batch{}, false
	}
	self.Up = true
	own := shuffle.Source{Node: self.ID, Attempts: []string{done.Name()}, Sizes: done.Sizes}
	batch := placeStage(j, next, []shuffle.Source{own}, naming.Cluster{self.ID: self})[0]
	batch.Generation = done.Generation
	return batch, true
}

// endAlone publishes the result in place of committing it, and reports whether that worked. The write
// has dequeue, so it fails if the driver has taken the batch back.
func (q *Queue) endAlone(ctx context.Context, j *Job, first Batch, done []commit, dequeue []coord.Op) bool {
	d := q.newDriver(j)
	d.lead.Node, d.intake = first.Solo.Driver, intake{Inputs: first.Solo.Inputs, Tasks: first.Cut.Tasks, Batches: 1, Closed: true}
	for _, c := range done {
		d.commits[c.BatchID] = c
	}
	next := decide(&d.state, q.View.Now())
	return next.publish && d.tryPublish(ctx, next, dequeue) == nil
}
