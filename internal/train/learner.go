package train

import (
	"context"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/learn"
	"github.com/urmia/urmia/ps/model"
)

// ParseLearner reads a train phase's command. What it does not set is as from has it, if that is not nil.
func ParseLearner(text string, from *model.Model) (learn.Options, error) {
	words, err := command.Words(text)
	if err != nil {
		return learn.Options{}, err
	}
	options, err := learn.Parse(words, from)
	if err != nil {
		return options, job.Errorf(job.Invalid, "%v: %v", job.Text(text), err)
	}
	return options, nil
}

// RunLearner runs a member of a built-in learner. The first member's training then has the model.
func (h *Host) RunLearner(ctx context.Context, m Member, training *learn.Training) (outcome Outcome, err error) {
	h.learners.Store(m.Job, training)
	defer h.learners.CompareAndDelete(m.Job, training)
	agent := h.agent(ctx, m, learn.Config())
	err = training.Run(ctx, func(ctx context.Context, work func(*ps.Worker) error) error {
		return agent.Run(ctx, func(w *ps.Worker) error {
			if err := work(w); err != nil || w.Index() > 0 {
				return err
			}
			return outcome.note(w)
		})
	})
	return outcome, err
}
