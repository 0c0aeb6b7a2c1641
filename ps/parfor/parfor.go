// Package parfor runs a loop over a range of indices on a training's workers, and merges what the
// iterations produce into tensors.
package parfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urmia/urmia/ps"
)

// A Result is a tensor that iterations fill in, as one worker sees it.
type Result struct {
	rows   *ps.Rows
	cells  []uint64
	values []float32
	// iteration is where the current iteration's cells start.
	iteration int
	err       error
}

// Put gives a value to the cell with these indices. A tensor with the rule ps.Once takes it, and
// the loop fails if another iteration writes that cell. One with the rule ps.Sum adds it.
func (r *Result) Put(value float32, indices ...int) {
	cell, inside := 0, len(indices) == len(r.rows.Shape)
	for i := 0; inside && i < len(indices); i++ {
		cell, inside = cell*r.rows.Shape[i]+indices[i], 0 <= indices[i] && indices[i] < r.rows.Shape[i]
	}
	if !inside {
		r.err = fmt.Errorf("%s of shape %v has no cell %v", r.rows.Name, r.rows.Shape, slices.Clone(indices))
		return
	}
	r.cells, r.values = append(r.cells, uint64(cell)), append(r.values, value)
}

// endIteration keeps, of an iteration's writes to one cell, only the last.
func (r *Result) endIteration() error {
	if r.rows.Rule == ps.Once && len(r.cells)-r.iteration > 1 {
		places, kept := map[uint64]int{}, r.iteration
		for i := r.iteration; i < len(r.cells); i++ {
			at, again := places[r.cells[i]]
			if !again {
				at, places[r.cells[i]] = kept, kept
				kept++
			}
			r.cells[at], r.values[at] = r.cells[i], r.values[i]
		}
		r.cells, r.values = r.cells[:kept], r.values[:kept]
	}
	if r.iteration = len(r.cells); r.err == nil && len(r.cells) >= maxBuffered {
		return r.flush()
	}
	return r.err
}

const maxBuffered = 1 << 16

func (r *Result) flush() error {
	err := r.rows.Push(r.cells, r.values)
	r.cells, r.values, r.iteration = r.cells[:0], r.values[:0], 0
	return err
}

// A Loop is one worker's part in a loop. Whatever the worker does before Run is its set-up, and
// ps.Shared loads inputs once for each process.
type Loop struct {
	worker  *ps.Worker
	results []*Result
}

// New starts a loop. Every worker must make the same loops, in the same order.
func New(w *ps.Worker) *Loop { return &Loop{worker: w} }

// Result declares a tensor for the loop to fill in, with the rule ps.Once or ps.Sum.
func (l *Loop) Result(name string, rule ps.Rule, shape ...int) (*Result, error) {
	if rule != ps.Once && rule != ps.Sum || len(shape) == 0 {
		return nil, fmt.Errorf("result %s needs a shape, and the rule once or sum", name)
	}
	rows, err := l.worker.Declare(ps.Table{Name: name, Shape: shape, Rule: rule})
	if err != nil {
		return nil, err
	}
	l.results = append(l.results, &Result{rows: rows})
	return l.results[len(l.results)-1], nil
}

// Counts are those of all workers. A task is a chunk of iterations.
type Counts struct{ Tasks, Iterations int }

// Run calls body for this worker's share of the indices from first up to end. It returns once all
// workers have finished, and the results are complete.
func (l *Loop) Run(first, end int, body func(i int) error) (Counts, error) {
	// Tickets go on from earlier loops, so the workers agree on where this one's start.
	mine, err := l.worker.Ticket()
	tickets, gatherErr := ps.GatherValues(l.worker, mine)
	if err = errors.Join(err, gatherErr); err != nil {
		return Counts{}, err
	}
	var counts Counts
	for chunk, workers := slices.Max(tickets)+1, l.worker.Config().Workers; first < end; {
		ticket, err := l.worker.Ticket()
		if err != nil {
			return counts, err
		}
		// Chunks shrink, so there are few of them, and the workers still end together.
		size := func() int { return max(1, (end-first)/(2*workers)) }
		for ; chunk < ticket && first < end; chunk++ {
			first += size()
		}
		if first < end {
			if err := l.runChunk(first, first+size(), body); err != nil {
				return counts, err
			}
			counts.Tasks, counts.Iterations = counts.Tasks+1, counts.Iterations+size()
		}
	}
	for _, result := range l.results {
		if err := result.flush(); err != nil {
			return counts, err
		}
	}
	all, err := ps.GatherValues(l.worker, counts)
	counts = Counts{}
	for _, theirs := range all {
		counts.Tasks, counts.Iterations = counts.Tasks+theirs.Tasks, counts.Iterations+theirs.Iterations
	}
	return counts, err
}

func (l *Loop) runChunk(first, end int, body func(int) error) error {
	for i := first; i < end; i++ {
		err := body(i)
		for _, result := range l.results {
			err = cmp.Or(err, result.endIteration())
		}
		if err = cmp.Or(err, context.Cause(l.worker.Context())); err != nil {
			return fmt.Errorf("iteration %d: %w", i, err)
		}
	}
	return nil
}
