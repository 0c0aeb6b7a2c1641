package task

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
)

// maxUnsaved bounds the outputs that wait to be saved, each of which has an open file.
const maxUnsaved = 32

// A Named is one input's output, with the name to save it under.
type Named struct {
	Name string
	// Provenance is recorded with a task's output, for --resume.
	Provenance []byte
	// IsCheckpoint marks a training's checkpoint, whose earlier version is deleted at once.
	IsCheckpoint bool
	file         *disk.Scratch
}

// Fill writes the output.
func (n Named) Fill(w io.Writer) error { return n.file.CopyTo(w) }

// save hands an output to the batch's saver.
func (w *worker) save(ctx context.Context, out source) error {
	file, err := disk.NewScratch(w.Dir)
	if err != nil {
		return fatalError{err}
	}
	if err = decode.EncodeForName(out.input.Save, out.copyTo)(file); err == nil {
		w.unsaved <- Named{Name: out.input.Save, Provenance: out.input.OutputProvenance(), file: file}
		return nil
	}
	_ = file.Close()
	return cmp.Or(context.Cause(ctx), err)
}

// saveAll saves outputs as soon as it can. Those that have come meanwhile share their syncs.
func (b *batchRun) saveAll(ctx context.Context) {
	for first := range b.unsaved {
		group := []Named{first}
		for range len(b.unsaved) {
			group = append(group, <-b.unsaved)
		}
		err := b.whenReachable(ctx, nil, nil, func() error { return b.Files.Save(ctx, b.job.ID, group) })
		if err != nil {
			(&worker{batchRun: b}).report(ctx, b.stage.End-1, source{}, fatalError{fmt.Errorf("cannot save %v: %w", job.Text(first.Name), err)})
		}
		for _, named := range group {
			_ = named.file.Close()
		}
	}
}
