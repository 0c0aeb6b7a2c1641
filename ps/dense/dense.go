// Package dense has named float32 tensors on the parameter server. A tensor is a table with a
// shape, in row-major order, so each server has a range of its values.
package dense

import (
	"fmt"
	"slices"

	"github.com/urmia/urmia/ps"
)

// A Tensor is a worker's handle on a tensor, or on a slice of one.
type Tensor struct {
	// Shape is that of the slice.
	Shape []int

	rows  *ps.Rows
	start []int
	spans []ps.Span
	err   error
}

// Declare returns a tensor, and makes it if no worker has. The table must have a shape, and its
// rule says what a push does: ps.Sum adds, and ps.Mean averages over a round.
func Declare(w *ps.Worker, table ps.Table) (*Tensor, error) { return whole(w.Declare(table)) }

// Open returns a tensor that another worker has declared, or that the training started from.
func Open(w *ps.Worker, name string) (*Tensor, error) { return whole(w.Open(name)) }

func whole(rows *ps.Rows, err error) (*Tensor, error) {
	if err != nil {
		return nil, err
	}
	if rows.Size() == 0 || rows.Width != 1 {
		return nil, fmt.Errorf("table %s is no tensor: that has a shape, and no width", rows.Name)
	}
	return &Tensor{Shape: rows.Shape, rows: rows, start: make([]int, len(rows.Shape)), spans: []ps.Span{{Count: rows.Size()}}}, nil
}

// Size returns the number of values.
func (t *Tensor) Size() int {
	size := 1
	for _, length := range t.Shape {
		size *= length
	}
	return size
}

// Slice returns the part from one index up to another along a dimension. If that is out of range,
// using the slice is an error.
func (t *Tensor) Slice(dimension, from, to int) *Tensor {
	part := &Tensor{Shape: slices.Clone(t.Shape), rows: t.rows, start: slices.Clone(t.start), err: t.err}
	if dimension < 0 || dimension >= len(t.Shape) || from < 0 || from > to || to > t.Shape[dimension] {
		part.err = fmt.Errorf("%s of shape %v has no slice %d:%d along dimension %d", t.rows.Name, t.Shape, from, to, dimension)
		return part
	}
	part.start[dimension], part.Shape[dimension] = t.start[dimension]+from, to-from
	part.addSpans(0, 0)
	return part
}

// addSpans adds the spans below some indices, which make up a flat position.
func (t *Tensor) addSpans(dimension, position int) {
	full := t.rows.Shape
	position = position*full[dimension] + t.start[dimension]
	if slices.Equal(t.Shape[dimension+1:], full[dimension+1:]) {
		inner := uint64(1)
		for _, length := range full[dimension+1:] {
			inner *= uint64(length)
		}
		t.spans = append(t.spans, ps.Span{First: uint64(position) * inner, Count: uint64(t.Shape[dimension]) * inner})
		return
	}
	for i := range t.Shape[dimension] {
		t.addSpans(dimension+1, position+i)
	}
}

// Pull fills values, once this worker leads by no more than the staleness.
func (t *Tensor) Pull(values []float32) error { return t.use(t.rows.PullSpans, values) }

// Push applies the tensor's rule with values.
func (t *Tensor) Push(values []float32) error { return t.use(t.rows.PushSpans, values) }

// Set stores values, whatever the rule.
func (t *Tensor) Set(values []float32) error { return t.use(t.rows.SetSpans, values) }

func (t *Tensor) use(transfer func([]ps.Span, []float32) error, values []float32) error {
	if t.err != nil {
		return t.err
	}
	return transfer(t.spans, values)
}
