package runs

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/disk"
)

// InOrder calls produce for several ranges of the runs at once, and writes what each wrote to w in
// the order of the ranges. Each worker has a space.
func InOrder(ctx context.Context, w io.Writer, runs []*Run, workers int, space Space, produce func(context.Context, io.Writer, Range) error) error {
	var total int64
	for _, run := range runs {
		total += run.Size
	}
	// A range is large beside the blocks at its ends, which are read twice, and fits in what a worker
	// may write ahead of its turn.
	ahead := min(space.Memory/4, max(4<<20, int64(len(runs)*space.blockSize()*8)))
	count := int(min(total/max(ahead*3/4, 1)+1, 1<<16))
	return InRanges(ctx, w, Divide(Samples(runs, count), count), workers, ahead, produce)
}

// InRanges is InOrder for given ranges. Each worker may write so many bytes ahead of its turn.
func InRanges(ctx context.Context, w io.Writer, ranges []Range, workers int, ahead int64, produce func(context.Context, io.Writer, Range) error) error {

	group, ctx := errgroup.WithContext(ctx)
	turns := make(chan *backlog, workers-1)
	group.Go(func() error {
		defer close(turns)
		for _, within := range ranges {
			b := &backlog{ctx: ctx, chunks: make(chan []byte, ahead/disk.BufferSize)}
			select {
			case turns <- b:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			group.Go(func() error {
				err := produce(ctx, b, within)
				if err == nil {
					err = b.send()
				}
				if err == nil { // nothing may be written after a range that failed
					close(b.chunks)
				}
				return err
			})
		}
		return nil
	})
	group.Go(func() error {
		for b := range turns {
			if err := b.drain(w); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// A backlog holds what a range has written until its turn has come.
type backlog struct {
	ctx    context.Context
	chunks chan []byte
	filled []byte
}

func (b *backlog) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if b.filled == nil {
			b.filled = disk.TakeBuffer()[:0]
		}
		n := min(len(rest), cap(b.filled)-len(b.filled))
		if b.filled, rest = append(b.filled, rest[:n]...), rest[n:]; len(b.filled) == cap(b.filled) {
			if err := b.send(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (b *backlog) send() error {
	if b.filled == nil {
		return nil
	}
	select {
	case b.chunks <- b.filled:
		b.filled = nil
		return nil
	case <-b.ctx.Done():
		return context.Cause(b.ctx)
	}
}

func (b *backlog) drain(w io.Writer) error {
	for {
		select {
		case chunk, more := <-b.chunks:
			if !more {
				return nil
			}
			_, err := w.Write(chunk)
			if disk.ReturnBuffer(chunk); err != nil {
				return err
			}
		case <-b.ctx.Done():
			return context.Cause(b.ctx)
		}
	}
}
