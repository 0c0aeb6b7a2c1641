package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/lines"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/python"
)

// trainProgram runs a member whose workers are the user's command. The first returns how to write the tables.
func (w *worker) trainProgram(ctx context.Context, m train.Member) (outcome train.Outcome, write func(io.Writer) error, err error) {
	p := w.workspace.phases[w.stage.First]
	from, err := readFrom(ctx, w, p, model.ReadTables)
	if err != nil {
		return outcome, nil, err
	}
	hands := make([]*disk.Scratch, m.Workers())
	for i := range hands {
		if hands[i], err = disk.NewScratch(w.Dir); err != nil {
			return outcome, nil, err
		}
		defer hands[i].Close()
	}
	if err := w.dealLines(ctx, hands); err != nil {
		return outcome, nil, err
	}
	outcome, err = w.Trainer.RunProgram(ctx, m, from, func(childCtx context.Context, child ps.Child, socket *os.File) error {
		own, in := &worker{batchRun: w.batchRun}, source{index: child.Index, socket: socket, setting: child.Setting()}
		defer own.leave(ctx)
		who, feed := "worker", func(io.Writer) error { return nil }
		if child.IsServer {
			who, in.index = "server", child.Workers+child.Index
		} else {
			hand := hands[child.Index-m.FirstWorker()]
			feed, in.size = hand.CopyTo, hand.End
		}
		if err := own.needLane(); err != nil {
			return err
		}
		// Not the lane's file: the maps that follow write there.
		emitted, err := disk.NewScratch(w.Dir)
		if err != nil {
			return err
		}
		defer emitted.Close()
		written, err := own.runCommand(childCtx, p, p.command, fed(in, feed), emitted.File, 0)
		if err != nil {
			return fmt.Errorf("%s %d: %w", who, child.Index, err)
		}
		w.count(p.index, job.Counters{OutputBytes: written.Size})
		emitted.End = written.Size
		own.chain(ctx, w.stage.First+1, fed(source{index: in.index}, emitted.CopyTo))
		return nil
	})
	if outcome.Tables != nil {
		write = func(out io.Writer) error { return model.WriteTables(out, outcome.Tables) }
	}
	return outcome, write, err
}

// dealLines gives the workers about equal shares, in turn. All lines are dealt before any worker
// starts, or one that waits for another's round could keep that one from its records.
func (w *worker) dealLines(ctx context.Context, hands []*disk.Scratch) error {
	dealt, shares := 0, make([][]byte, len(hands))
	cutter := lines.Cutter{Sink: func(b *lines.Batch) error {
		for _, span := range b.Records() {
			to := dealt % len(hands)
			dealt, shares[to] = dealt+1, append(append(shares[to], b.At(span)...), '\n')
		}
		for i, share := range shares {
			if _, err := hands[i].Write(share); err != nil {
				return err
			}
			shares[i] = share[:0]
		}
		return nil
	}}
	return cutter.Cut(func(out io.Writer) error {
		return w.eachSources(ctx, func(sources []shuffle.Source) error {
			return w.Exchange.Join(ctx, out, w.job.ID, sources, shuffle.Lines, shuffle.After)
		})
	})
}

// offerPython puts the client module on the phase's PYTHONPATH.
func (w *worker) offerPython(p *phase) error {
	dir, err := w.workspace.mkdir(true, "in", fmt.Sprint("python", p.index))
	if err != nil {
		return err
	}
	setting, file := "PYTHONPATH="+dir, filepath.Join(dir, python.ModuleFile)
	if at := slices.IndexFunc(p.env, func(old string) bool { return sameKey(old, setting) }); at >= 0 {
		setting += ":" + strings.TrimPrefix(p.env[at], "PYTHONPATH=")
	}
	p.env = withSettings(p.env, setting)
	return errors.Join(os.WriteFile(file, python.Module, 0o644), os.Chmod(file, 0o644))
}
