package task

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/ps"
)

func (b *batchRun) count(phase int, counters job.Counters) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := phase - b.stage.First; at >= 0 && at < len(b.outcome.Counters) {
		b.outcome.Counters[at].Add(counters)
		meter.Tasks.Add(counters.Tasks)
		meter.FailedTasks.Add(counters.Failed)
		meter.LocalBytes.AddInt64(counters.LocalBytes)
		meter.RemoteBytes.AddInt64(counters.RemoteBytes)
	}
}

func (b *batchRun) soFar() jobqueue.Outcome {
	b.mu.Lock()
	defer b.mu.Unlock()
	return jobqueue.Outcome{Counters: slices.Clone(b.outcome.Counters), Failures: slices.Clone(b.outcome.Failures), Failed: b.outcome.Failed}
}

// hear adds what a task has reported.
func (b *batchRun) hear(phase int, report job.Report) {
	if report.Empty() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outcome.Reports == nil {
		b.outcome.Reports = map[int]job.Report{}
	}
	all := b.outcome.Reports[phase]
	all.Merge(report)
	b.outcome.Reports[phase] = all
}

// tolerant reports whether the job goes on after one of this batch's tasks has failed.
func (b *batchRun) tolerant() bool { return b.job.Definition.KeepGoing && b.batch.Stage == 0 }

// report records why a task of a phase came to nothing.
func (w *worker) report(ctx context.Context, phase int, in source, err error) {
	if ctx.Err() != nil {
		return // it was stopped, and somebody else says why
	}
	if lost, isLost := errors.AsType[*shuffle.LostError](err); isLost || errors.Is(err, ps.ErrServerLost) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.outcome.Lost = (&jobqueue.Loss{Cause: err.Error()}); isLost {
			w.outcome.Lost.Attempts = lost.Attempts
		}
		w.stop()
		return
	}
	failure := job.Failure{Phase: phase + 1, Kind: w.job.Definition.Phases[phase].Kind(), Input: job.Text(in.name), Reason: err.Error()}
	if w.Scratch {
		failure.Node = w.Node
	}
	if task, ok := errors.AsType[taskError](err); ok {
		failure.Exit, failure.Stderr = task.exit, job.Text(task.stderr)
	}
	w.count(phase, job.Counters{Tasks: 1, Failed: 1})
	tolerated := w.tolerant() && w.lane != nil && !errors.As(err, new(fatalError)) && !errors.As(err, new(reducerError)) &&
		w.add(shuffle.Failures, shuffle.Header{Index: in.index}, func(out io.Writer) error { return json.NewEncoder(out).Encode(failure) }) == nil

	w.mu.Lock()
	defer w.mu.Unlock()
	at := len(w.outcome.Failures)
	if !tolerated {
		if w.stop(); w.outcome.Fatal {
			return
		}
		w.outcome.Fatal, at = true, 0
	}
	w.outcome.Failed++
	w.outcome.Failures = slices.Insert(w.outcome.Failures, at, failure)
	w.outcome.Failures = w.outcome.Failures[:min(len(w.outcome.Failures), jobqueue.FailuresShown)]
}

// A taskError is a command's failure, which --retries may try again.
type taskError struct {
	error
	exit   int
	stderr []byte
}

func (e taskError) Unwrap() error { return e.error }

// A fatalError ends the job even under --keep-going.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// A reducerError is the next phase's failure, though this one's task met it.
type reducerError struct{ error }
