package ps

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
)

// Rows is a worker's handle on a table. Rows are passed one after another in one slice of values.
type Rows struct {
	Table
	worker *Worker
	id     uint64
}

// Pull fills values with the rows of keys. A key that nobody has pushed has a row of zeros. Pull
// first waits until this worker leads by no more than the staleness.
func (r *Rows) Pull(keys []uint64, values []float32) error {
	return r.transfer(opPull, 0, keys, values)
}

// Push applies the table's rule to the rows of keys, with values. It does not wait for the servers.
func (r *Rows) Push(keys []uint64, values []float32) error {
	return r.transfer(opPush, 0, keys, values)
}

// Set is Push that stores the values, whatever the rule.
func (r *Rows) Set(keys []uint64, values []float32) error {
	return r.transfer(opPush, overwrite, keys, values)
}

// SetNew is Set for the rows that are still all zeros. It lets whoever meets a key first give it its start.
func (r *Rows) SetNew(keys []uint64, values []float32) error {
	return r.transfer(opPush, overwrite|ifNew, keys, values)
}

// A Span is consecutive keys of a table with a shape.
type Span struct{ First, Count uint64 }

// PullSpans is Pull for spans of keys, of any length.
func (r *Rows) PullSpans(spans []Span, values []float32) error {
	return r.inParts(opPull, 0, spans, values)
}

// PushSpans is Push for spans of keys, of any length.
func (r *Rows) PushSpans(spans []Span, values []float32) error {
	return r.inParts(opPush, 0, spans, values)
}

// SetSpans is Set for spans of keys, of any length.
func (r *Rows) SetSpans(spans []Span, values []float32) error {
	return r.inParts(opPush, overwrite, spans, values)
}

// partValues keeps each message of a long transfer in the cache on its way.
const partValues = 1 << 17

func (r *Rows) inParts(op op, flags uint32, spans []Span, values []float32) error {
	if rows := (&message{header: header{Flags: asRuns}, keys: offheap.View[uint64](spans)}).rowCount(); rows*uint64(r.Width) != uint64(len(values)) {
		return r.wrongLength(rows, values)
	}
	var part []uint64
	most, rows := uint64(max(partValues/r.Width, 1)), uint64(0)
	for _, span := range spans {
		for span.Count > 0 {
			n := min(span.Count, most-rows)
			part, rows, span = append(part, span.First, n), rows+n, Span{span.First + n, span.Count - n}
			if size := int(rows) * r.Width; rows == most || size == len(values) {
				if err := r.transfer(op, flags|asRuns, part, values[:size]); err != nil {
					return err
				}
				part, rows, values = part[:0], 0, values[size:]
			}
		}
	}
	return nil
}

func (r *Rows) wrongLength(rows uint64, values []float32) error {
	return fmt.Errorf("%d keys of table %s need %d values, not %d", rows, r.Name, rows*uint64(r.Width), len(values))
}

func (r *Rows) transfer(op op, flags uint32, keys []uint64, values []float32) error {
	w := r.worker
	if r.Compress {
		flags |= compressed
	}
	m := message{header: header{Op: op, Table: r.id, Flags: flags, Round: w.rounds}, keys: keys}
	switch staleness := w.agent.Staleness; {
	case m.rowCount()*uint64(r.Width) != uint64(len(values)):
		return r.wrongLength(m.rowCount(), values)
	case op == opPush:
		m.values, values = values, nil
	case staleness == Async:
		m.Round = 0
	default:
		m.Round -= min(m.Round, uint32(staleness))
	}
	_, err := w.ask(w.ctx, m, values)
	return err
}

// Scan visits every row, in no particular order. The row is valid during the call only. If keys are
// added meanwhile, it may miss or repeat any.
func (r *Rows) Scan(visit func(key uint64, row []float32)) error {
	for position := uint64(0); ; {
		reply, err := r.worker.ask(r.worker.ctx, message{header: header{Op: opScan, Table: r.id}, keys: []uint64{position}}, nil)
		if err != nil {
			return err
		}
		page := *reply // visit may use the worker
		for i, key := range page.keys {
			visit(key, page.values[i*r.Width:][:r.Width])
		}
		if position = page.Table; position == 0 {
			return nil
		}
	}
}

// save returns the table's content, with its keys in order.
func (r *Rows) save() (Saved, error) {
	saved := Saved{Table: r.Table, Values: make([]float32, int(r.Size())*r.Width)}
	if r.Size() > 0 {
		return saved, r.PullSpans([]Span{{0, r.Size()}}, saved.Values)
	}
	type place struct {
		key uint64
		at  int
	}
	var places []place
	var values []float32
	err := r.Scan(func(key uint64, row []float32) {
		places, values = append(places, place{key, len(values)}), append(values, row...)
	})
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.key, b.key) })
	for _, p := range places {
		saved.Keys, saved.Values = append(saved.Keys, p.key), append(saved.Values, values[p.at:][:r.Width]...)
	}
	return saved, err
}
