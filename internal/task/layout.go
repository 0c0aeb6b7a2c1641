package task

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/jobqueue"
)

// A fileLayout is what the tasks of one file's byte ranges share on a node, so that each part of the file is
// examined once.
type fileLayout struct {
	mu            sync.Mutex
	isFormatKnown bool
	isPlain       bool
	records       *lines.RecordIndex // nil unless the file is split as CSV
}

func (w *worker) getLayout(input jobqueue.Input) *fileLayout {
	file, layout := input.File, new(fileLayout)
	isCSV := w.job.Definition.Header || strings.EqualFold(path.Ext(file.Name), ".csv")
	if rangeSize := int64(w.workspace.phases[0].Split); rangeSize > 0 && isCSV {
		layout.records = lines.NewRecordIndex(rangeSize)
	}
	// An open job can have several versions of one name.
	key := [...]any{file.Name, file.Version, file.Inode, file.Size, file.Modified}
	shared, _ := w.workspace.layouts.LoadOrStore(key, layout)
	return shared.(*fileLayout)
}

// alignRange returns input with the byte range that its task reads. A file that is not plain text cannot be
// split: its first range becomes the whole file, and the others become empty. The boundaries of a CSV file
// move out of quoted fields.
func (w *worker) alignRange(ctx context.Context, input jobqueue.Input) (_ jobqueue.Input, isEmpty bool, err error) {
	if input.End == 0 {
		return input, false, nil
	}
	read := func(out io.Writer, offset int64) error {
		return w.Files.ReadFrom(ctx, contextWriter{ctx: ctx, w: out}, input.File, offset)
	}
	layout := w.getLayout(input)
	layout.mu.Lock()
	defer layout.mu.Unlock()
	if !layout.isFormatKnown {
		head, err := readHead(func(out io.Writer) error { return read(out, 0) })
		if err != nil {
			return input, false, err
		}
		layout.isFormatKnown = true
		layout.isPlain = decode.DetectFormat(head) == ""
	}
	if !layout.isPlain {
		input.End = 0
		return input, input.Start > 0, nil
	}
	if layout.records == nil {
		return input, false, nil
	}
	if input.Start, err = layout.records.AlignBoundary(input.Start, read); err != nil {
		return input, false, err
	}
	input.End, err = layout.records.AlignBoundary(input.End, read)
	return input, input.Start >= input.End, err
}

// readHead returns the first decode.HeadSize bytes that fill writes.
func readHead(fill func(io.Writer) error) (head []byte, err error) {
	errComplete := errors.New("the head is complete")
	err = fill(writerFunc(func(data []byte) (int, error) {
		head = append(head, data[:min(len(data), decode.HeadSize-len(head))]...)
		if len(head) == decode.HeadSize {
			return 0, errComplete
		}
		return len(data), nil
	}))
	if errors.Is(err, errComplete) {
		return head, nil
	}
	return head, err
}

// A contextWriter fails once ctx has ended.
type contextWriter struct {
	ctx context.Context
	w   io.Writer
}

func (c contextWriter) Write(data []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.w.Write(data)
}
