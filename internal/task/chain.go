package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
)

const maxBaseName = 255

// chain takes a source through the stage's phases from first on, and delivers what the last writes.
func (w *worker) chain(ctx context.Context, first int, in source) {
	written := make([]int64, w.stage.End) // by phase
	var last *disk.Digest                 // of the last phase's output, if that is at the end of the lane's file
	at, err := first, error(nil)
	for ; at < w.stage.End && err == nil; at++ {
		p, out, offset := w.workspace.phases[at], w.lane.out.File, w.lane.out.End
		if p.mapper != nil {
			in = in.through(ctx, p.mapper, &written[at])
			continue
		}
		if p.Predicts() {
			if in, err = w.predicted(ctx, p, in, &written[at]); err != nil {
				break
			}
			continue
		}
		if at < w.stage.End-1 {
			if out, err = w.handover(at); err != nil {
				break
			}
			defer os.Remove(out.Name())
			defer out.Close()
			offset = 0
		}
		var digest disk.Digest
		if digest, err = w.runCommand(ctx, p, p.command, in, out, offset); err != nil {
			break
		}
		if err = w.checkOutputFormat(at, io.NewSectionReader(out, offset, digest.Size)); err != nil {
			break
		}
		written[at], in.once = digest.Size, false
		if in = w.lastWritten(in, digest.Size); at == w.stage.End-1 {
			last = &digest
		} else {
			in.path, in.open = out.Name(), func() (*os.File, func(io.Writer) error) {
				_, _ = out.Seek(0, io.SeekStart) // a regular file can
				return out, nil
			}
		}
	}
	if err == nil {
		if err = w.deliver(ctx, in, last); err != nil && !errors.As(err, new(reducerError)) {
			at = max(w.stage.First, at-1)
		}
	}
	for done := first; done < at; done++ {
		w.count(done, job.Counters{Tasks: 1, OutputBytes: written[done]})
		w.count(done+1, job.Counters{LocalBytes: written[done]})
	}
	if err != nil {
		w.report(ctx, at, in, err)
	}
}

// checkOutputFormat refuses a command's output that is not plain text if the next phase splits it into lines.
func (w *worker) checkOutputFormat(phaseIndex int, output io.Reader) error {
	phases := w.workspace.phases
	if phaseIndex == len(phases)-1 || !phases[phaseIndex+1].decodesText() {
		return nil
	}
	head, err := io.ReadAll(io.LimitReader(output, decode.HeadSize))
	if format := decode.DetectFormat(head); format != "" {
		return fmt.Errorf("the command wrote %s data, but phase %d reads lines of plain text; "+
			"convert it in the command, or give that phase --raw", format, phaseIndex+2)
	}
	return err
}

// lastWritten returns the bytes that have just been put after the end of the lane's file. Unless
// they are kept, the next output takes their place.
func (w *worker) lastWritten(of source, size int64) source {
	file, offset := w.lane.out.File, w.lane.out.End
	of.size = size
	return fed(of, func(out io.Writer) error { return disk.Copy(out, io.NewSectionReader(file, offset, size)) })
}

// deliver gives a task's output to whoever reads it next. With a digest, it has been written.
func (w *worker) deliver(ctx context.Context, out source, digest *disk.Digest) error {
	if out.input.Save != "" {
		return w.save(ctx, out)
	}
	// What has been collected cannot be taken back, so a task that may yet fail alone finishes first.
	if digest == nil && (w.next == nil || w.tolerant()) {
		written, err := w.write(out.copyTo)
		if err != nil {
			return err
		}
		digest, out = &written, w.lastWritten(out, written.Size)
	}
	if w.next != nil {
		return w.collect(ctx, out)
	}
	w.keep(shuffle.Lines, shuffle.Header{Index: out.index, Input: job.Text(out.name), Digest: *digest})
	return nil
}

// write puts what fill writes after the end of the lane's file.
func (w *worker) write(fill func(io.Writer) error) (digest disk.Digest, err error) {
	beyond := *w.lane.out
	err = fill(io.MultiWriter(&beyond, &digest))
	return digest, err
}

// keep adds to the batch's output what has just been written.
func (w *worker) keep(part shuffle.Part, header shuffle.Header) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if out := w.lane.out; header.Size > 0 {
		w.output.Parts[part] = append(w.output.Parts[part], shuffle.Segment{Header: header, File: out.File, Offset: out.End})
		out.End += header.Size
	}
}

// add writes and keeps.
func (w *worker) add(part shuffle.Part, header shuffle.Header, fill func(io.Writer) error) (err error) {
	if header.Digest, err = w.write(fill); err == nil {
		w.keep(part, header)
	}
	return err
}

// sparePath returns where the lane may put a file for a task to read. Programs look at its extension.
func (w *worker) sparePath(base string) (string, error) {
	dir, err := w.workspace.mkdir(false, "in", w.lane.name)
	if err != nil {
		return "", fatalError{err}
	}
	return filepath.Join(dir, base[max(0, len(base)-maxBaseName):]), nil
}

// handover creates the file by which one phase's output reaches the next.
func (w *worker) handover(phase int) (*os.File, error) {
	name, err := w.sparePath(fmt.Sprintf("%s.%d", w.job.ID, phase+1))
	if err != nil {
		return nil, err
	}
	file, err := os.Create(name)
	if err == nil {
		err = file.Chmod(0o644)
	}
	if err != nil {
		return nil, fatalError{err}
	}
	return file, nil
}
