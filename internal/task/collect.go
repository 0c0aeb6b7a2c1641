package task

import (
	"context"
	"fmt"
	"io"

	"github.com/urmia/urmia/internal/builtin"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/runs"
	"github.com/urmia/urmia/internal/shuffle"
)

// collect gives a task's output to the sorted reducer that follows.
func (w *worker) collect(ctx context.Context, out source) (err error) {
	switch {
	case w.collector != nil:
	case w.next.Combine == "":
		err = w.startCollecting()
	default:
		if w.uncombined, err = disk.NewScratch(w.Dir); err == nil {
			w.collector = builtin.Keyed(w.next.Key, 1).NewCollector(w.uncombined, w.Space())
		}
	}
	if err != nil {
		return fatalError{err}
	}
	return out.records(ctx, func(b *lines.Batch) error {
		if err := w.collector.Add(b); err != nil {
			return reducerError{err}
		}
		return nil
	})
}

func (w *worker) startCollecting() (err error) {
	if w.lane.sorted == nil {
		if w.lane.sorted, err = disk.NewScratch(w.Dir); err != nil {
			return err
		}
	}
	w.collector = w.next.shuffle.NewCollector(w.lane.sorted, w.Space())
	return nil
}

func (w *worker) finishCollecting(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil
	}
	sorted, err := w.collector.Runs()
	if err == nil && w.uncombined != nil && len(sorted) > 0 {
		sorted, err = w.combine(ctx, sorted)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.output.Runs = append(w.output.Runs, sorted...)
	if shares := w.collector.Shares; len(shares) > 1 {
		w.outcome.Shares = shuffle.AddShares(w.outcome.Shares, shares)
	}
	return err
}

// combine passes sorted lines through the combiner, and sorts them again: it may change their keys.
func (w *worker) combine(ctx context.Context, sorted []*runs.Run) ([]*runs.Run, error) {
	w.collector.Close()
	in := fed(source{}, func(out io.Writer) error {
		return builtin.Keyed(w.next.Key, 1).Finish(out, func(out io.Writer) error {
			return runs.Merge(ctx, out, sorted, nil, runs.Range{}, w.Space())
		})
	})
	for _, run := range sorted {
		in.size += run.Size
	}
	digest, err := w.runCommand(ctx, w.next, w.next.combiner, in, w.lane.out.File, w.lane.out.End)
	if err != nil {
		return nil, fmt.Errorf("--combine: %w", err)
	}
	if err := w.startCollecting(); err != nil {
		return nil, err
	}
	if err := w.lastWritten(source{}, digest.Size).records(ctx, w.collector.Add); err != nil {
		return nil, err
	}
	return w.collector.Runs()
}
