package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
)

// retryPause spaces the tries at a holder that looks up and does not answer.
const retryPause = time.Second

// mapInput takes one input through the first stage.
func (w *worker) mapInput(ctx context.Context, input jobqueue.Input) {
	file, first := input.File, w.workspace.phases[0]
	in := source{name: file.Name, index: input.Index, size: input.Size(), input: input}
	local := len(file.Holders) == 0 || slices.Contains(file.Holders, w.batch.Node)
	// Only a command that reads all of a file needs it as a file.
	asFile := first.Kind() == job.Map && !first.BuiltIn() && first.Split == 0 ||
		file.Size == 0 || // a stream, or a file of /proc, has more than it says
		decode.Needed(file.Name) && !first.Raw

	var handle *inplace.Handle
	var spare string
	// While it waits for a holder, the task leaves its slot to others.
	err := w.whenReachable(ctx, file.Holders, func() { w.leave(ctx) }, func() (err error) {
		if err := w.enter(ctx); err != nil {
			return err
		}
		switch err := w.needLane(); {
		case err != nil || input.Integer:
			return err
		case file.Unreachable != "":
			return errors.New(file.Unreachable)
		case !asFile && local:
			return nil
		case !asFile:
			return lines.Piece(io.Discard, 1, 1, w.reader(ctx, input))
		case w.Scratch:
			if spare, err = w.sparePath(path.Base(file.Name)); err != nil {
				return err
			}
		}
		if handle, err = w.Files.Stage(ctx, file, spare); err == nil && handle.Path != spare && w.User != nil && first.mayOpenInput() && !w.User.CanRead(handle.Path) {
			// Only the runner may read it, as is usual for logs.
			handle, err = handle.Copy(spare, first.Raw || decode.Needed(file.Name))
		}
		return err
	})
	switch {
	case err != nil:
	case input.Integer:
		in = fed(in, func(out io.Writer) error {
			_, err := fmt.Fprintln(out, file.Name)
			return err
		})
	case asFile:
		defer handle.Close()
		if handle.Path == spare {
			defer os.Remove(spare)
		}
		if file.IsStream() { // a pipe may stay silent for ever
			defer context.AfterFunc(ctx, func() { _ = handle.Close() })()
		}
		in, err = opened(in, handle, first.Raw)
		if first.decodesText() {
			stored := in
			in = fed(stored, func(out io.Writer) error { return decode.CopyText(out, stored.copyTo) })
		}
	case first.Learns() && !w.tolerant(): // or an input that cannot be read must fail here, alone
		if err = w.refer(input); err == nil {
			return
		}
	default:
		in = fed(in, w.streamed(ctx, input))
	}
	if err != nil {
		w.report(ctx, 0, in, err)
		return
	}
	if first.Split > 0 {
		in.path = ""
	}
	// A command need not cope with a piece in which no line starts.
	if first.Split > 0 && input.Start > 0 && in.copyTo(refuser{}) == nil {
		for phase := range w.stage.End {
			w.count(phase, job.Counters{Tasks: 1})
		}
		return
	}
	if local {
		w.count(0, job.Counters{LocalBytes: in.size})
	} else {
		w.count(0, job.Counters{RemoteBytes: in.size})
	}
	w.chain(ctx, 0, w.withHeader(ctx, in, input))
}

// A refuser fails at the first byte.
type refuser struct{}

func (refuser) Write(data []byte) (int, error) {
	if len(data) > 0 {
		return 0, io.ErrShortWrite
	}
	return 0, nil
}

// opened makes an open file the task's source.
func opened(in source, handle *inplace.Handle, raw bool) (source, error) {
	if handle.Grown != nil && (raw || decode.Needed(in.name)) {
		return in, inplace.ErrUnfinished
	}
	in.path, in.verify, in.once = handle.Path, handle.Verify, handle.Once()
	in.open = func() (*os.File, func(io.Writer) error) {
		reader := handle.Reader()
		if !raw {
			reader = decode.Reader(in.name, reader)
		}
		if file, untouched := reader.(*os.File); untouched {
			return file, nil
		}
		return nil, func(w io.Writer) error { return disk.Copy(w, reader) }
	}
	return in, nil
}

func (w *worker) reader(ctx context.Context, input jobqueue.Input) func(io.Writer, int64) error {
	return func(out io.Writer, offset int64) error { return w.Files.ReadFrom(ctx, out, input.File, offset) }
}

// readsLines reports whether Urmia itself splits the phase's input into lines.
func (p *phase) readsLines() bool { return p.BuiltIn() || p.Sorted() || p.Kind() == job.Train }

// decodesText reports whether the phase's input must be plain text.
func (p *phase) decodesText() bool { return p.readsLines() && !p.Raw }

// copyInput writes an input's bytes, or those of its byte range, as the first phase needs them.
func (w *worker) copyInput(ctx context.Context, out io.Writer, input jobqueue.Input) error {
	input, isEmpty, err := w.alignRange(ctx, input)
	read := w.reader(ctx, input)
	switch {
	case err != nil || isEmpty:
		return err
	case input.End > 0:
		return lines.Piece(out, input.Start, input.End, read)
	case w.workspace.phases[0].decodesText():
		return decode.CopyFileText(out, input.File.Size, func(out io.Writer) error { return read(out, 0) })
	}
	return read(out, 0)
}

// streamed returns the function that writes an input's bytes, or those of its piece.
func (w *worker) streamed(ctx context.Context, input jobqueue.Input) func(io.Writer) error {
	return func(out io.Writer) error {
		err := w.copyInput(ctx, out, input)
		if errors.Is(err, job.Unavailable) {
			return &shuffle.LostError{Cause: fmt.Errorf("read %v: %w", job.Text(input.File.Name), err)}
		}
		return err
	}
}

// withHeader gives a command the input's header in each piece, and anything built in none. What
// parses text gets it as [lines.AsText] has it.
func (w *worker) withHeader(ctx context.Context, in source, input jobqueue.Input) source {
	first, hasHeader := w.workspace.phases[0], w.job.Definition.Header && !input.Integer
	isCommand := !first.readsLines()
	switch {
	case isCommand && hasHeader && input.Start > 0:
		input.Start, input.End = 0, 1
		return fed(in, func(out io.Writer) error {
			if err := w.streamed(ctx, input)(out); err != nil {
				return err
			}
			return in.copyTo(out)
		})
	case isCommand || input.Start > 0 || first.Learns() || first.Predicts(): // the last two have their own readers
	case hasHeader:
		return fed(in, func(out io.Writer) error {
			return lines.CopyWithoutHeader(out, func(out io.Writer) error { return in.copyTo(lines.AsText(out)) })
		})
	case first.mapper != nil || first.shuffle != nil && first.shuffle.Parses:
		return fed(in, func(out io.Writer) error { return in.copyTo(lines.AsText(out)) })
	}
	return in
}

// whenReachable repeats try while one of some holders may come back, but for a bounded time. That
// time runs once for all of a job's files that have the same holders.
func (b *batchRun) whenReachable(ctx context.Context, holders []uuid.UUID, beforeWaiting func(), try func() error) error {
	for waited := false; ; waited = true {
		_, changed := b.View.Cluster()
		err := try()
		unavailable := errors.Is(err, job.Unavailable)
		if !unavailable && !waited {
			return err
		}
		left := b.HolderWait - b.workspace.outOfReach(fmt.Sprint(holders), unavailable)
		if !unavailable || left <= 0 {
			return err
		}
		if beforeWaiting != nil {
			beforeWaiting()
		}
		if await.AtMost(ctx, min(left, retryPause), changed); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}
