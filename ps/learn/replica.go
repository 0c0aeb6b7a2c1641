package learn

import (
	"fmt"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/records"
)

// Every replica starts with rows that no input can name.
const (
	clock = vector.Bias + 1 + iota
	firstRow
)

var reservedKeys = []uint64{records.NoName | 1<<8, records.NoName | 2<<8}

const (
	// maxCells bounds the values in one worker's replica.
	maxCells = 1 << 31
	// partCells keeps each message of a long transfer in the cache.
	partCells = 1 << 16
)

// A replica is a worker's own copy of some rows, numbered by its vocabulary. If they are shared, it
// pushes what has changed since it last pulled them.
type replica struct {
	*records.Vocabulary
	width int
	// base is the cells as the servers last had them.
	cells, base []float32
	table       *ps.Rows // nil unless the rows are shared
	// start, if set, fills a new row. It gives all workers the same for a key.
	start func(key uint64, row []float32)

	marked   []uint32
	isMarked []bool
	keys     []uint64
	values   []float32
}

func newVocabulary() *records.Vocabulary {
	v := records.NewVocabulary()
	v.Number(reservedKeys, make([]uint32, len(reservedKeys)), nil)
	return v
}

// newReplica has the vocabulary's rows. Those from firstRow on begin as saved has them.
func newReplica(v *records.Vocabulary, width int, saved []float32) (*replica, error) {
	r := &replica{Vocabulary: v, width: width}
	err := r.grow()
	if err == nil {
		copy(r.cells[firstRow*width:], saved)
	}
	return r, err
}

// share makes the worker's replica one of a table's. All must begin with the same cells, which worker 0 gives the servers.
func (w *worker) share(name string) (err error) {
	r := w.shared
	if w.workers == 1 {
		return nil
	}
	if r.table, err = w.Declare(ps.Table{Name: name, Width: r.width}); err != nil {
		return err
	}
	r.base, r.isMarked = offheap.Make[float32](len(r.cells)), make([]bool, len(r.Keys))
	if copy(r.base, r.cells); w.Index() == 0 && w.training.From != nil {
		err = r.inParts(1, func(keys []uint64, first, end int) error { return r.table.Set(keys, r.cells[first:end]) })
	}
	if err == nil {
		_, err = w.Gather(nil)
	}
	return err
}

func (r *replica) free() {
	if r != nil {
		offheap.Free(r.cells)
		offheap.Free(r.base)
		r.cells, r.base = nil, nil
	}
}

func (r *replica) row(number uint32) []float32 { return r.cells[int(number)*r.width:][:r.width] }

// number gives each key its row, which may be new.
func (r *replica) number(keys []uint64, numbers []uint32, names records.Names) ([]uint32, error) {
	numbers = offheap.Resized(numbers, len(keys))
	r.Number(keys, numbers, names)
	return numbers, r.grow()
}

func (r *replica) grow() error {
	known, more := len(r.cells)/r.width, len(r.Keys)*r.width-len(r.cells)
	if len(r.cells)+more > maxCells {
		return fmt.Errorf("the model is too large: a worker would have %d rows of %d values, and may have %d values in all", len(r.Keys), r.width, maxCells)
	}
	if r.cells = offheap.Grow(r.cells, more); r.table != nil {
		r.base, r.isMarked = offheap.Grow(r.base, more), append(r.isMarked, make([]bool, more/r.width)...)
	}
	if r.start == nil {
		return nil
	}
	for number := known; number < len(r.Keys); number++ {
		r.start(r.Keys[number], r.row(uint32(number)))
	}
	return r.inParts(known, func(keys []uint64, first, end int) error {
		copy(r.base[first:], r.cells[first:end])
		return r.table.SetNew(keys, r.cells[first:end])
	})
}

// inParts visits the shared rows from one on, as their keys and the range of their cells.
func (r *replica) inParts(from int, visit func(keys []uint64, first, end int) error) error {
	if r.table == nil {
		return nil
	}
	for keys := range slices.Chunk(r.Keys[from:], max(1, partCells/r.width)) {
		if err := visit(keys, from*r.width, (from+len(keys))*r.width); err != nil {
			return err
		}
		from += len(keys)
	}
	return nil
}

func (r *replica) mark(numbers []uint32) {
	for _, number := range numbers {
		if !r.isMarked[number] && number != vector.Padding {
			r.isMarked[number], r.marked = true, append(r.marked, number)
		}
	}
}

// push sends a part of the changes of those rows that have any. They must be pulled before they are pushed again.
func (r *replica) push(numbers []uint32, part float32) error {
	for some := range slices.Chunk(numbers, max(1, partCells/r.width)) {
		keys, changes := r.keys[:0], offheap.Resized(r.values, len(some)*r.width)
		for _, number := range some {
			change, base, changed := changes[len(keys)*r.width:][:r.width], r.base[int(number)*r.width:][:r.width], false
			for i, cell := range r.row(number) {
				change[i] = (cell - base[i]) * part
				changed = changed || cell != base[i]
			}
			if changed {
				keys = append(keys, r.Keys[number])
			}
		}
		if r.keys, r.values = keys, changes; len(keys) > 0 {
			if err := r.table.Push(keys, changes[:len(keys)*r.width]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replica) pullMarked() error {
	for some := range slices.Chunk(r.marked, max(1, partCells/r.width)) {
		r.keys, r.values = r.keys[:0], offheap.Resized(r.values, len(some)*r.width)
		for _, number := range some {
			r.keys, r.isMarked[number] = append(r.keys, r.Keys[number]), false
		}
		if err := r.table.Pull(r.keys, r.values); err != nil {
			return err
		}
		for i, number := range some {
			copy(r.row(number), r.values[i*r.width:])
			copy(r.base[int(number)*r.width:], r.row(number))
		}
	}
	r.marked = r.marked[:0]
	return nil
}

func (r *replica) pushAll(part float32) error {
	var numbers []uint32
	return r.inParts(1, func(keys []uint64, first, _ int) error {
		numbers = offheap.Resized(numbers, len(keys))
		for i := range numbers {
			numbers[i] = uint32(first/r.width + i)
		}
		return r.push(numbers, part)
	})
}

func (r *replica) pullAll() error {
	return r.inParts(1, func(keys []uint64, first, end int) error {
		err := r.table.Pull(keys, r.cells[first:end])
		copy(r.base[first:], r.cells[first:end])
		return err
	})
}

// introduce gives worker 0, which makes the model, the keys and names of all workers. There it
// returns what number each other worker's rows have, from its row 1 on.
func (w *worker) introduce() (numbers [][]uint32, err error) {
	if w.workers == 1 {
		return nil, nil
	}
	r := w.shared
	numbers = make([][]uint32, w.workers)
	return numbers, w.exchange(func(send sender) error {
		if w.Index() == 0 {
			return nil
		}
		return r.inParts(1, func(keys []uint64, first, _ int) error {
			return send(0, offheap.View[byte](keys), r.Names(first/r.width, len(keys)))
		})
	}, func(from int, letter parts) error {
		theirs, err := r.number(offheap.View[uint64](letter[0]), nil, letter[1])
		numbers[from] = append(numbers[from], theirs...)
		return err
	})
}
