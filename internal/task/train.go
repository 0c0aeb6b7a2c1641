package task

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
)

// train runs this node's member of a training. The members must run together, so it waits for no slot.
func (b *batchRun) train(ctx context.Context) {
	w, in := &worker{batchRun: b}, source{index: b.batch.Seq}
	defer w.leave(ctx)
	b.turn.Claim(b.soFar) // it cannot have moved
	err := w.needLane()
	if err == nil {
		err = w.trainMember(ctx)
	}
	if err != nil {
		w.report(ctx, b.stage.First, in, err)
	}
}

// eachSources visits what the member reads, and takes over the failures that come with it.
func (w *worker) eachSources(ctx context.Context, visit func([]shuffle.Source) error) error {
	return w.turn.Sources(ctx, func(sources []shuffle.Source) error {
		w.countSources(sources)
		if err := w.carry(ctx, sources, shuffle.Failures); err != nil {
			return err
		}
		return visit(sources)
	})
}

func (w *worker) trainMember(ctx context.Context) error {
	b := w.batchRun
	// After a lost session the same batch comes again, but the other members have its pushes.
	if _, again := b.workspace.trained.LoadOrStore(b.batch.Name(), true); again {
		return fmt.Errorf("%w: node %s was interrupted", ps.ErrServerLost, b.Node)
	}
	phase, trainCtx := b.job.Definition.Phases[b.stage.First], ctx
	if phase.Timeout > 0 {
		var stop context.CancelFunc
		trainCtx, stop = context.WithTimeout(ctx, time.Duration(phase.Timeout))
		defer stop()
	}
	m, run := train.Member{Job: b.job.ID, Phase: phase, Batch: b.batch}, w.trainProgram
	if phase.BuiltIn() {
		run = w.trainLearner
	}
	outcome, write, err := run(trainCtx, m)
	if err != nil && trainCtx.Err() != nil {
		return fmt.Errorf("it ran for more than %v (--timeout)", phase.Timeout)
	} else if err != nil {
		return err
	}
	b.count(b.stage.First, job.Counters{Tasks: m.Workers()})
	if b.outcome.Training = outcome.Training; write == nil {
		return nil
	}
	return w.add(shuffle.Model, shuffle.Header{}, func(out io.Writer) error {
		buffered := bufio.NewWriterSize(out, disk.BufferSize)
		return errors.Join(write(buffered), buffered.Flush())
	})
}
