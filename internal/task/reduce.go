package task

import (
	"context"
	"io"
	"sync"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
)

// reduce runs the batch's reducers.
func (b *batchRun) reduce(ctx context.Context) {
	p := b.workspace.phases[b.stage.First]
	ranges := sync.OnceValues(func() ([]runs.Range, error) {
		if p.shuffle.Ranges != nil {
			return p.shuffle.Ranges, nil
		}
		return b.Exchange.Divide(ctx, b.job.ID, b.batch.Sources, b.batch.AllReducers)
	})
	b.each(ctx, len(b.batch.Reducers), func(w *worker, task int) {
		in := source{index: b.batch.Reducers[task]}
		for _, from := range b.batch.Sources {
			in.size += from.Sizes[shuffle.Lines]
		}
		err := w.needLane()
		if err == nil && in.index == 0 {
			err = w.carry(ctx, b.batch.Sources, shuffle.Failures, shuffle.Model)
		}
		switch {
		case err != nil:
		case p.shuffle == nil:
			w.reduceInOrder(ctx, in)
		case b.canDefer():
			err = w.deferReducer(in)
		default:
			var all []runs.Range
			if all, err = ranges(); err == nil {
				w.reduceRange(ctx, in, all[min(in.index, len(all)):])
			}
		}
		if err != nil {
			w.report(ctx, b.stage.First, in, err)
		}
	})
}

// carry moves parts along, so that the job's end does not need the nodes that they came from.
func (w *worker) carry(ctx context.Context, sources []shuffle.Source, parts ...shuffle.Part) (err error) {
	for _, part := range parts {
		if err == nil {
			err = w.Exchange.Each(ctx, w.job.ID, sources, part, func(header shuffle.Header, r io.Reader) error {
				return w.add(part, header, func(out io.Writer) error { return disk.Copy(out, r) })
			})
		}
	}
	return err
}

// countSources counts all of some sources as read.
func (b *batchRun) countSources(sources []shuffle.Source) {
	for _, from := range sources {
		if size := from.Sizes[shuffle.Lines]; from.Node == b.batch.Node {
			b.count(b.stage.First, job.Counters{LocalBytes: size})
		} else {
			b.count(b.stage.First, job.Counters{RemoteBytes: size})
		}
	}
}

func (w *worker) reduceInOrder(ctx context.Context, in source) {
	phases, newlines := w.job.Definition.Phases, shuffle.After
	if phases[w.stage.First].Raw || phases[max(0, w.stage.First-1)].Raw {
		newlines = shuffle.Never
	}
	w.countSources(w.batch.Sources)
	w.chain(ctx, w.stage.First, fed(in, func(out io.Writer) error {
		return w.Exchange.Join(ctx, out, w.job.ID, w.batch.Sources, shuffle.Lines, newlines)
	}))
}

// reduceRange reduces the first of some ranges. A built-in may have more reducers than ranges.
func (w *worker) reduceRange(ctx context.Context, in source, ranges []runs.Range) {
	first, counters := w.stage.First, job.Counters{}
	p := w.workspace.phases[first]
	in = fed(in, func(out io.Writer) error {
		if len(ranges) == 0 {
			return nil
		}
		written := &disk.Counter{Writer: out}
		defer func() { counters.OutputBytes = written.Bytes }()
		return p.shuffle.Finish(written, func(out io.Writer) (err error) {
			counters, err = w.Exchange.Merge(ctx, out, w.job.ID, w.batch.Sources, ranges[0])
			return err
		})
	})
	if p.BuiltIn() {
		w.chain(ctx, first+1, in)
		counters.Tasks = 1
	} else {
		w.chain(ctx, first, in)
		counters.OutputBytes = 0 // what the command wrote has been counted
	}
	w.count(first, counters)
}

// canDefer reports whether a built-in reducer's result can be made as it is read, and never stored.
// That takes a reader in this process, and one that reads it all in order.
func (b *batchRun) canDefer() bool {
	phases, end := b.job.Definition.Phases, b.stage.End
	return !b.Scratch && phases[end-1].BuiltIn() && end == b.stage.First+1 && (end == len(phases) || phases[end].Kind() == job.Reduce && b.next == nil)
}

// deferReducer leaves the work of all reducers, on all slots, to whoever reads the first's output.
func (w *worker) deferReducer(in source) error {
	if w.count(w.stage.First, job.Counters{Tasks: 1}); in.index > 0 || in.size == 0 {
		return nil
	}
	all, err := w.Outputs.Runs(w.job.ID, w.batch.Sources[0].Attempts)
	sorted, space, slots := w.workspace.phases[w.stage.First].shuffle, w.Space(), w.Slots
	produce := func(ctx context.Context, out io.Writer, within runs.Range) error {
		return sorted.Finish(out, func(out io.Writer) error { return runs.Merge(ctx, out, all, nil, within, space) })
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.output.Deferred = &shuffle.Deferred{Size: in.size, Write: func(ctx context.Context, out io.Writer) error {
		if sorted.Ranges != nil {
			return produce(ctx, out, sorted.Ranges[0])
		}
		return runs.InOrder(ctx, out, all, slots, space, produce)
	}}
	return err
}
