// Package learn has the built-in learners: logistic regression, passive-aggressive classifiers and
// matrix factorization.
//
// The first epoch learns from the text as it is read, in order, and keeps the rows in a compact form
// (shelf.go) for the later ones, which are shuffled. It uses no statistics but those of the rows so
// far, so training can stop and go on anywhere with the same result. Nothing depends on where the text's
// chunks end, so neither does it matter how a file was saved.
//
// Each worker learns on its own replica of the rows that it needs (replica.go), and settles with the
// servers after each round. A worker that is alone has nobody to settle with.
package learn

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// A Training is one process's part in training a model. Its workers share the inputs.
type Training struct {
	Options
	// Inputs returns inputs that can be read twice, and stop with the context.
	Inputs func(context.Context) records.Inputs
	// SkipFirst passes over the first line of each input that is not a table.
	SkipFirst bool
	// Each worker keeps Memory bytes of rows in memory, and the rest in a file in Dir.
	Memory int64
	Dir    string
	// Progress, if set, is shown how the training stands after each epoch, where worker 0 is.
	Progress func(job.Learning)

	// Checkpoint, if set, is given the model after some of the epochs, where worker 0 is.
	Checkpoint func(*model.Model)

	// Rows counts those that this process has read.
	Rows atomic.Int64
	// Model and Learning are the outcome, where worker 0 is.
	Model    *model.Model
	Learning job.Learning

	// again reads nothing unless a single epoch has to be made again.
	feed, again *records.Feed
	stop        context.CancelCauseFunc
}

// Config returns what a training's configuration needs beside its numbers of workers and servers.
func Config() ps.Config { return ps.Config{Staleness: 1, Service: openPostOffice} }

// Run trains with the workers that run starts, as ps.Run or an agent does.
func (t *Training) Run(ctx context.Context, run func(context.Context, func(*ps.Worker) error) error) error {
	if t.Unfinished != nil {
		t.Learning = *t.Unfinished
		t.Learning.Resumed = t.epochsDone()
	}
	reading, stop := context.WithCancelCause(ctx)
	format := t.InputFormat(records.Training)
	format.SkipFirst = t.SkipFirst
	inputs := t.Inputs(reading)
	t.feed, t.again, t.stop = records.NewFeed(format, inputs), records.NewFeed(format, inputs), stop
	defer t.again.Close()
	defer t.feed.Close()
	defer stop(nil)
	return run(ctx, func(w *ps.Worker) error {
		defer context.AfterFunc(w.Context(), func() { stop(context.Cause(w.Context())) })()
		return t.work(w)
	})
}

// Summary returns the lines that a training emits.
func (t *Training) Summary() string {
	m, size := t.Model, fmt.Sprintf("%d features", len(t.Model.IDs))
	if m.Learner == model.MF {
		size = fmt.Sprintf("%d users, %d items", len(m.Users.Bias), len(m.Items.Bias))
	} else if len(m.Labels) > 2 {
		size += fmt.Sprintf(", %d classes", len(m.Labels))
	}
	summary := fmt.Sprintf("%d rows, %s, %d epochs, %s\n", t.Learning.Rows, size, m.Epochs, t.Learning.Describe(t.Learning.Latest()))
	if t.Learning.Columns != "" {
		return "columns " + records.DescribeColumns(m.Settings.Columns) + "\n" + summary
	} else if guess := t.feed.Guess(); guess != "" {
		return guess + "\n" + summary
	}
	return summary
}
