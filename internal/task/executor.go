package task

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// Files brings inputs to tasks. A job.Unavailable error means that a node may yet come back.
type Files interface {
	// Stage opens a file, in place or as a copy at the path spare.
	Stage(ctx context.Context, file metadata.File, spare string) (*inplace.Handle, error)
	// ReadFrom writes a file from an offset on, and returns the error of a writer that fails.
	ReadFrom(ctx context.Context, w io.Writer, file metadata.File, offset int64) error
	// Download copies a file to a new local one.
	Download(ctx context.Context, file metadata.File, path string, mode os.FileMode) error
	// Save makes each of a running job's outputs appear whole under its name.
	Save(ctx context.Context, jobID uuid.UUID, outputs []Named) error
}

// An Executor runs batches on a host, with the services of one session.
type Executor struct {
	*Host
	Files    Files
	Exchange *shuffle.Exchange
	Trainer  *train.Host
	View     *naming.View
	// HolderWait is how long a task waits for a holder of its input.
	HolderWait time.Duration
}

// Check refuses a definition whose commands could not run.
func (*Executor) Check(definition job.Definition) error {
	for _, p := range definition.Phases {
		if err := (&phase{Phase: p}).parse(); err != nil {
			return err
		}
	}
	return nil
}

// A batchRun is one attempt in progress.
type batchRun struct {
	*Executor
	job       *jobqueue.Job
	batch     jobqueue.Batch
	stage     jobqueue.Stage
	workspace *workspace
	turn      jobqueue.Turn
	cpus      int                // the slots that each task takes
	next      *phase             // the sorted reducer that follows the stage, if one does
	stop      context.CancelFunc // ends the batch's other tasks
	unsaved   chan Named

	mu      sync.Mutex
	outcome jobqueue.Outcome
	output  shuffle.Output
}

// Run implements jobqueue.Executor.
func (e *Executor) Run(ctx context.Context, j *jobqueue.Job, batch jobqueue.Batch, inputs []jobqueue.Input, turn jobqueue.Turn) jobqueue.Outcome {
	b := &batchRun{Executor: e, job: j, batch: batch, stage: j.Stages()[batch.Stage], workspace: e.workspace(j), turn: turn, cpus: 1}
	b.outcome.Counters, b.output.Parts = make([]job.Counters, b.stage.End-b.stage.First), map[shuffle.Part][]shuffle.Segment{}
	phases := b.workspace.phases
	for _, p := range phases[b.stage.First:b.stage.End] {
		b.cpus = min(max(b.cpus, p.CPUs), e.Slots)
	}
	if b.stage.End < len(phases) && phases[b.stage.End].Sorted() {
		b.next = phases[b.stage.End]
	}
	ctx, b.stop = context.WithCancel(ctx)
	defer b.stop()
	switch {
	case b.workspace.unparsed != nil: // the driver runs another version
		(&worker{batchRun: b}).report(ctx, b.stage.First, source{}, fatalError{b.workspace.unparsed})
	case b.stage.Kind == job.Map:
		var saver sync.WaitGroup
		b.unsaved = make(chan Named, maxUnsaved)
		saver.Go(func() { b.saveAll(ctx) })
		b.each(ctx, len(inputs), func(w *worker, task int) { w.mapInput(ctx, inputs[task]) })
		close(b.unsaved)
		saver.Wait()
	case b.stage.Kind == job.Reduce:
		b.reduce(ctx)
	default:
		b.train(ctx)
	}
	b.outcome.Sizes = b.output.Sizes()
	e.Outputs.Put(j.ID, batch.Name(), b.output)
	return b.outcome
}
