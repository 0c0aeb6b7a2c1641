package decode

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
)

var errReaderClosed = errors.New("the reader is closed")

// A fillReader reads what a fill function writes. The function runs as a coroutine, so copyTo passes
// its buffers on without a copy.
type fillReader struct {
	next    func() ([]byte, bool)
	stop    func()
	pending []byte
	fillErr error
}

// newFillReader returns a reader whose stop the caller must call.
func newFillReader(fill func(io.Writer) error) *fillReader {
	r := &fillReader{}
	r.next, r.stop = iter.Pull(func(yield func([]byte) bool) { r.fillErr = fill(yieldWriter(yield)) })
	return r
}

type yieldWriter func([]byte) bool

func (yield yieldWriter) Write(data []byte) (int, error) {
	if len(data) > 0 && !yield(data) {
		return 0, errReaderClosed
	}
	return len(data), nil
}

// advance reports whether r.pending has data, and resumes the fill function if necessary.
func (r *fillReader) advance() bool {
	if len(r.pending) == 0 {
		r.pending, _ = r.next()
	}
	return len(r.pending) > 0
}

// peek returns the next size bytes, or all that are left, without consuming them.
func (r *fillReader) peek(size int) []byte {
	r.advance()
	for len(r.pending) < size {
		r.pending = slices.Clone(r.pending) // the fill function may reuse its buffer
		more, ok := r.next()
		r.pending = append(r.pending, more...)
		if !ok {
			break
		}
	}
	return r.pending[:min(size, len(r.pending))]
}

func (r *fillReader) Read(p []byte) (int, error) {
	if !r.advance() {
		return 0, cmp.Or(r.fillErr, io.EOF)
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// copyTo writes the rest of the data to w.
func (r *fillReader) copyTo(w io.Writer) error {
	for r.advance() {
		if _, err := w.Write(r.pending); err != nil {
			return err
		}
		r.pending = nil
	}
	return r.fillErr
}
