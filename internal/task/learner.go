package task

import (
	"context"
	"fmt"
	"io"

	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/ps/learn"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// refer passes on an input itself, in place of a copy of its bytes. The learner reads it where it is.
func (w *worker) refer(input jobqueue.Input) error {
	return w.add(shuffle.Lines, shuffle.Header{Index: input.Index, Input: job.Text(input.File.Name), StandsFor: input.Size()}, func(out io.Writer) error {
		_, err := out.Write(codec.Marshal(input))
		return err
	})
}

// trainLearner runs a member of a built-in learner. The first returns how to write the model.
func (w *worker) trainLearner(ctx context.Context, m train.Member) (_ train.Outcome, write func(io.Writer) error, err error) {
	p := w.workspace.phases[w.stage.First]
	from, err := readFrom(ctx, w, p, model.Read)
	if err != nil {
		return train.Outcome{}, nil, err
	}
	training := &learn.Training{
		Inputs: w.learnerInputs, SkipFirst: w.job.Definition.Header && p.index == 0, Progress: w.turn.Show,
		Memory: w.Space().Memory * int64(w.Slots) / int64(max(m.Workers(), 1)), Dir: w.Dir,
	}
	if training.Options, err = train.ParseLearner(p.Command(), from); err != nil {
		return train.Outcome{}, nil, err
	}
	if w.Scratch {
		if err := w.useCheckpoints(ctx, p, training); err != nil {
			return train.Outcome{}, nil, err
		}
	}
	outcome, err := w.Trainer.RunLearner(ctx, m, training)
	if err != nil || training.Model == nil {
		return outcome, nil, err
	}
	w.outcome.Learning = &training.Learning
	w.chain(ctx, p.index+1, fed(source{}, func(out io.Writer) error {
		_, err := io.WriteString(out, training.Summary())
		return err
	}))
	return outcome, training.Model.Write, nil
}

// useCheckpoints has a training go on from the checkpoint that its team was given, and make more.
func (w *worker) useCheckpoints(ctx context.Context, p *phase, training *learn.Training) error {
	name := w.job.CheckpointName(p.index)
	training.Checkpoint = func(m *model.Model) {
		file, err := disk.NewScratch(w.Dir)
		if err == nil {
			defer file.Close()
			err = m.Write(file)
		}
		if err == nil {
			err = w.Files.Save(ctx, w.job.ID, []Named{{Name: name, IsCheckpoint: true, file: file}})
		}
		if err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Stringer("job", w.job.ID).Msg("going on without this checkpoint")
		}
	}
	if !w.batch.Checkpoint.IsObject() {
		return nil
	}
	checkpoint, err := readModel(ctx, w, w.batch.Checkpoint, model.Read)
	if err != nil {
		return &shuffle.LostError{Cause: err}
	}
	training.Options = training.Resume(checkpoint)
	return nil
}

func (w *worker) learnerInputs(ctx context.Context) records.Inputs {
	each := w.eachSources
	return func(visit func(string, func(io.Writer) error) error) error {
		defer func() { each = w.turn.Sources }() // they count once
		return each(ctx, func(sources []shuffle.Source) error {
			return w.Exchange.Each(ctx, w.job.ID, sources, shuffle.Lines, func(header shuffle.Header, r io.Reader) error {
				fill := func(out io.Writer) error { return disk.Copy(out, r) }
				if header.StandsFor > 0 {
					var input jobqueue.Input
					if err := codec.NewDecoder(r).Decode(&input); err != nil {
						return err
					}
					fill = w.streamed(ctx, input)
				}
				name := describeText(w.stage.First, string(header.Input))
				return visit(name, func(out io.Writer) error { return named(name, out, fill) })
			})
		})
	}
}

// named adds a name to the error of a fill, unless that came from its writer.
func named(name string, out io.Writer, fill func(io.Writer) error) error {
	var refusal error
	err := fill(writerFunc(func(data []byte) (n int, _ error) {
		n, refusal = out.Write(data)
		return n, refusal
	}))
	if err == nil || refusal != nil {
		return refusal
	}
	return fmt.Errorf("%v: %w", job.Text(name), err)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// describeText names the text that a phase reads, for errors that count its lines.
func describeText(phase int, input string) string {
	switch {
	case phase == 0:
		return input
	case input == "":
		return fmt.Sprintf("phase %d's output", phase)
	}
	return fmt.Sprintf("phase %d's output for %s", phase, input)
}
