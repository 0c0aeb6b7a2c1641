package task

import (
	"context"
	"io"
	"os"

	"github.com/urmia/urmia/internal/builtin"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/jobqueue"
)

// A source is what a task reads, and what the task is told about it. Nothing is read before it is
// needed, and each try reads it again.
type source struct {
	name  string
	index int
	size  int64
	path  string
	input jobqueue.Input // the job's input that the bytes derive from; zero after the first stage
	once  bool           // it cannot be read again
	// A training's child also gets a socket, and a setting that says who it is.
	socket  *os.File
	setting string

	// open returns a file that the task can read by itself, or else a function that feeds it.
	open func() (*os.File, func(io.Writer) error)
	// verify, if set, is called after each try.
	verify func() error
	// emit, if set, gives the lines without making text of them.
	emit func(lines.Sink) error
}

// fed returns the same task's source with other bytes, which feed writes.
func fed(s source, feed func(io.Writer) error) source {
	s.path, s.verify, s.emit = "", nil, nil
	s.open = func() (*os.File, func(io.Writer) error) { return nil, feed }
	return s
}

// copyTo passes a source on unchanged.
func (s source) copyTo(w io.Writer) (err error) {
	if file, feed := s.open(); feed != nil {
		err = feed(w)
	} else {
		err = disk.Copy(w, file)
	}
	if err == nil && s.verify != nil {
		err = s.verify()
	}
	return err
}

// records passes a source's lines to a sink, until ctx ends.
func (s source) records(ctx context.Context, sink lines.Sink) error {
	if s.emit != nil {
		return s.emit(sink)
	}
	cutter := lines.Cutter{Sink: func(b *lines.Batch) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return sink(b)
	}}
	return cutter.Cut(s.copyTo)
}

// through returns what a built-in map makes of a source, and counts its bytes.
func (s source) through(ctx context.Context, mapper builtin.Map, written *int64) source {
	emit := func(sink lines.Sink) error {
		*written = 0
		return s.records(ctx, mapper(func(b *lines.Batch) error {
			*written += b.Size()
			return sink(b)
		}))
	}
	mapped := fed(s, func(w io.Writer) error { return emit(lines.Join(w)) })
	mapped.emit = emit
	return mapped
}
