package jobqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
)

// runBatch runs a batch and commits it, unless it is taken back or the job ends first. If it is
// the last before END, its queue goes in the same write.
func (q *Queue) runBatch(ctx context.Context, j *Job, queue string, first Batch, last bool, launched func()) error {
	first, err := q.withPlan(j.ID, first)
	if err != nil {
		return coord.Ignore(err, coord.ErrNoNode) // the job has ended
	}
	item := queue + "/" + first.Name()
	dequeue := []coord.Op{coord.Delete(item, coord.AnyVersion)}
	if last {
		dequeue = append(dequeue, coord.Delete(queue+"/"+endMarker, 0), coord.Delete(queue, 0))
	}
	ops := append([]coord.Op{WhileRunning(j.ID).Check()}, dequeue...)
	var done []commit
	for batch, more := first, true; more; {
		defer q.underway.Delete(attemptKey{j.ID, batch.Name()})
		c, err := q.runStage(ctx, j, item, batch, launched)
		if err != nil {
			return coord.Ignore(err, coord.ErrNoNode)
		}
		if ctx.Err() != nil {
			return q.recordStoppedBatch()
		}
		done = append(done, c)
		ops = append(ops, createCommit(j.ID, c))
		if more = first.Onward && coord.Size(ops...) <= coord.WriteBudget; more {
			batch, more = q.onward(j, c)
		}
	}
	if first.Solo != nil && q.endAlone(ctx, j, first, done, dequeue) {
		return nil
	}
	err = q.Session.Write(ops...)
	if errors.Is(err, coord.ErrTooLarge) { // running the batch again would end in the same error
		failed := q.commitOf(first.Attempt, q.newFatalOutcome(j, first, fmt.Errorf("commit the batch: %w", err)), time.Now())
		err = q.Session.Write(append(dequeue, WhileRunning(j.ID).Check(), createCommit(j.ID, failed))...)
	}
	if coord.IsConflict(err) {
		return nil
	}
	return err
}

func createCommit(jobID uuid.UUID, c commit) coord.Op {
	return coord.Create(commitsPath(jobID)+"/"+c.Name(), encodeCommit(c))
}

// recordStoppedBatch increments the node's catalog epoch. The node then detects a restore of ZooKeeper
// that brings the batch back, although it has committed nothing.
func (q *Queue) recordStoppedBatch() error {
	if q.ctx.Err() != nil {
		return nil
	}
	return q.Session.Write()
}

func (q *Queue) newFatalOutcome(j *Job, batch Batch, cause error) Outcome {
	phase := j.Stages()[batch.Stage].First
	kind := j.Definition.Phases[phase].Kind()
	failure := job.Failure{Phase: phase + 1, Kind: kind, Node: q.Self.Name, Reason: cause.Error()}
	return Outcome{Failures: []job.Failure{failure}, Failed: 1, Fatal: true}
}

// runStage returns the commit for a batch. The error is that of claiming its item.
func (q *Queue) runStage(ctx context.Context, j *Job, item string, batch Batch, launched func()) (_ commit, unclaimed error) {
	key, started := attemptKey{j.ID, batch.Name()}, time.Now()
	turn := Turn{Launched: launched, Show: q.showProgress(ctx, j, j.Stages()[batch.Stage].First, item)}
	turn.Claim = func(soFar func() Outcome) bool {
		if started = time.Now(); batch.Movable {
			unclaimed = q.Session.Write(coord.Set(item, codec.Marshal(batch), coord.AnyVersion))
		}
		q.underway.Store(key, func() commit { return q.commitOf(batch.Attempt, soFar(), started) })
		return unclaimed == nil
	}
	turn.Sources = func(ctx context.Context, visit func([]shuffle.Source) error) error {
		if batch.Follows {
			return q.followSources(ctx, j, batch, visit)
		}
		return visit(batch.Sources)
	}
	outcome := q.execute(ctx, j, batch, turn)
	done := q.commitOf(batch.Attempt, outcome, started)
	q.underway.Store(key, func() commit { return done })
	return done, unclaimed
}

func (q *Queue) commitOf(attempt Attempt, outcome Outcome, started time.Time) commit {
	outcome.Started, outcome.Ended = started.UnixMilli(), time.Now().UnixMilli()
	return commit{attempt, q.Self.Name, outcome}
}

func (q *Queue) execute(ctx context.Context, j *Job, batch Batch, turn Turn) Outcome {
	q.log().Debug().Stringer("job", j.ID).Str("batch", batch.Name()).Msgf("starting a %s batch", j.Stages()[batch.Stage].Kind)
	inputs, err := q.awaitInputs(ctx, batch)
	if err != nil {
		return q.newFatalOutcome(j, batch, err)
	}
	outcome := q.Executor.Run(ctx, j, batch, inputs, turn)
	outcome.DiskFull = slices.ContainsFunc(outcome.Failures, q.isDiskFullFailure)
	if outcome.Lost != nil && ctx.Err() == nil {
		// A killed node looks up until its session expires, and until then a rerun would fail too.
		q.log().Warn().Stringer("job", j.ID).Str("batch", batch.Name()).Msg(outcome.Lost.Cause)
		await.Pause(ctx, q.LossGrace)
	}
	return outcome
}

// awaitInputs reads a batch's list of inputs, and waits a bounded time for a holder of it.
func (q *Queue) awaitInputs(ctx context.Context, batch Batch) ([]Input, error) {
	if batch.Cut == nil {
		return nil, nil
	}
	for giveUp := time.Now().Add(q.HolderWait); ; {
		_, changed := q.View.Cluster()
		inputs, err := q.readInputs(ctx, batch)
		if err == nil {
			return inputs, nil
		}
		if !errors.Is(err, job.Unavailable) || ctx.Err() != nil || time.Now().After(giveUp) {
			return nil, fmt.Errorf("cannot read the list of inputs: %w", err)
		}
		await.AtMost(ctx, retryPause, changed)
	}
}
