package learn

import (
	"cmp"
	"time"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/model"
)

// Training goes on for checkpointSpacing times as long as a checkpoint took, before the next.
const checkpointSpacing = 30

// Resume returns options that go on after the epoch of a checkpoint, on the same rows.
func (o Options) Resume(checkpoint *model.Model) Options {
	o.Meta, o.From = checkpoint.Meta, checkpoint
	return o
}

// epochsDone returns how many epochs a training that is resumed has behind it.
func (t *Training) epochsDone() int { return t.Unfinished.Latest().Number }

// checkpointDue is worker 0's decision. Before the first, the cost is a cautious guess.
func (w *worker) checkpointDue(cells int) bool {
	const perCell, fixed = 20 * time.Nanosecond, 20 * time.Millisecond
	cost := cmp.Or(w.checkpointCost, fixed+time.Duration(cells)*perCell)
	return w.Index() == 0 && w.epoch < w.meta.Epochs && time.Since(w.checkpointed) >= checkpointSpacing*cost
}

// checkpoint saves the model as it is between two epochs, if that is due. The servers then have every
// update of the epochs before and none of the next, so a training that goes on from it repeats none.
func (w *worker) checkpoint(l learner) error {
	var due float64
	if w.checkpointDue(l.size()) {
		due = 1
	}
	agreed, err := w.sum(due)
	if err != nil || agreed[0] == 0 {
		return err
	}
	started := time.Now()
	w.meta.State.Steps = w.steps
	m, err := l.model()
	if m != nil {
		m.Unfinished = &w.training.Learning
		w.training.Checkpoint(m)
		m.Unfinished.Checkpoints, m.Unfinished.CheckpointTime = m.Unfinished.Checkpoints+1, m.Unfinished.CheckpointTime+job.Duration(time.Since(started))
	}
	w.checkpointed, w.checkpointCost = time.Now(), time.Since(started)
	return err
}
