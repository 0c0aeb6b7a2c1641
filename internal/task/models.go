package task

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// readFrom reads a phase's model, if it has one.
func readFrom[T any](ctx context.Context, w *worker, p *phase, read func([]byte) (T, error)) (from T, err error) {
	if p.From == "" {
		return from, nil
	}
	return readModel(ctx, w, w.job.Sent[p.From], read)
}

func readModel[T any](ctx context.Context, w *worker, file metadata.File, read func([]byte) (T, error)) (from T, err error) {
	data := bytes.NewBuffer(make([]byte, 0, file.Size))
	err = w.whenReachable(ctx, file.Holders, data.Reset, func() error { return w.Files.ReadFrom(ctx, data, file, 0) })
	var archive []byte
	if err == nil {
		archive, err = decode.Decompress(data.Bytes())
	}
	if err == nil {
		from, err = read(archive)
	}
	if err != nil {
		err = fmt.Errorf("%v: %w", job.Text(path.Base(file.Name)), err)
	}
	return from, err
}

// predicted returns what @predict makes of a source, and counts its bytes.
func (w *worker) predicted(ctx context.Context, p *phase, in source, written *int64) (source, error) {
	if err := w.prepare(ctx, p); err != nil {
		return in, err
	}
	return fed(in, func(out io.Writer) error {
		counter := &disk.Counter{Writer: out}
		defer func() { *written = counter.Bytes }()
		// A table cannot be cut from outside, so a large input is shared out here.
		goroutines := 1
		if in.size > disk.BufferSize || in.size == 0 {
			goroutines = w.Slots
		}
		return p.predictor.Predict(counter, func(visit func(string, func(io.Writer) error) error) error {
			return visit(describeText(p.index, in.name), func(out io.Writer) error {
				return in.copyTo(contextWriter{ctx: ctx, w: out})
			})
		}, goroutines)
	}), nil
}
