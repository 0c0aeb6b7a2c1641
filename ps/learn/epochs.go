package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// A learner is what differs between the kinds of model.
type learner interface {
	// read takes in the text, learns from it, and agrees with the other workers on what they found.
	// It reports whether that counts as the first epoch.
	read() (counts bool, err error)
	// learn takes a block of the shelf.
	learn(block parts) error
	// measure only notes a block's losses.
	measure(block parts)
	// takeLoss returns the sum of the losses since it was last called.
	takeLoss() float64
	// endEpoch is called with the epoch's mean losses, and returns them as they are shown.
	endEpoch(mean job.Epoch) (job.Epoch, error)
	// model returns the model on worker 0, and size about how many values that has.
	model() (*model.Model, error)
	size() int
}

// A worker is what all learners have.
type worker struct {
	*ps.Worker
	training *Training
	meta     model.Meta
	format   records.Format
	random   *rand.Rand
	mailbox  *ps.Mailbox

	rows, heldOut *shelf
	shared        *replica
	pace
	// total and totalHeldOut are the rows of all workers.
	total, totalHeldOut int
	epoch               int // from 1
	// inOrder says that this epoch takes the rows as they were read.
	inOrder bool

	checkpointed   time.Time
	checkpointCost time.Duration
}

// defaultEpochs returns enough epochs for a number of updates, within bounds. Factors overfit sooner.
func defaultEpochs(learner string, rows int) int {
	least, updates := 5, 1_000_000
	if learner == model.MF {
		least, updates = 10, 250_000
	}
	return min(max(least, (updates+rows-1)/rows), 100)
}

func (t *Training) work(own *ps.Worker) (err error) {
	w := &worker{Worker: own, training: t, meta: t.Meta, format: t.InputFormat(records.Training), epoch: 1 + t.epochsDone(), inOrder: true, checkpointed: time.Now()}
	w.meta.Unfinished = nil
	w.random, w.pace = rand.New(rand.NewPCG(t.Settings.Seed, uint64(own.Index()))), newPace(own.Config().Workers, t.State.Steps)
	w.rows, w.heldOut = t.newShelf(1-t.Settings.Holdout), t.newShelf(t.Settings.Holdout)
	defer func() { w.rows.close(); w.heldOut.close(); w.shared.free() }()
	var l learner = &classifier{worker: w}
	if t.Learner == model.MF {
		f := &factorization{worker: w}
		defer func() { f.users.free() }()
		l = f
	}
	counts, err := l.read()
	if w.epoch > 1 {
		counts, w.inOrder = false, false
	}
	for ; err == nil && w.epoch <= w.meta.Epochs; w.epoch, w.inOrder, counts = w.epoch+1, false, false {
		if w.meta.State.Passes = max(w.meta.State.Passes, w.epoch); !counts {
			err = w.pass(l)
		}
		if err == nil {
			err = w.endEpoch(l)
		}
		if err == nil && t.Checkpoint != nil {
			err = w.checkpoint(l)
		}
	}
	if err != nil {
		return err
	}
	w.meta.Rows, w.meta.State.Steps = w.meta.Rows+w.total, w.steps
	trained, err := l.model()
	if trained != nil {
		t.Model = trained
	}
	return err
}

// count agrees on the numbers of rows and epochs.
func (w *worker) count() error {
	sums, err := w.sum(float64(w.rows.count), float64(w.heldOut.count))
	if err != nil {
		return err
	}
	switch w.total, w.totalHeldOut = int(sums[0]), int(sums[1]); {
	case w.total == 0 && w.totalHeldOut > 0:
		return errors.New("--holdout leaves no rows to train on")
	case w.total == 0:
		return errors.New("there are no rows to train on")
	}
	if w.epoch == 1 {
		w.meta.Epochs = cmp.Or(w.meta.Settings.Epochs, w.usualEpochs())
	}
	return nil
}

// usualEpochs gives new rows no more epochs than those that the model has from before.
func (w *worker) usualEpochs() int { return defaultEpochs(w.meta.Learner, w.total+w.meta.Rows) }

// sum adds up each of some numbers over all workers.
func (w *worker) sum(mine ...float64) ([]float64, error) {
	all, err := ps.GatherValues(w.Worker, mine)
	sums := make([]float64, len(mine))
	for _, theirs := range all {
		for i, value := range theirs {
			sums[i] += value
		}
	}
	return sums, err
}

// pass learns from the shelf. All workers make as many rounds of it, so that their rows mix evenly.
func (w *worker) pass(l learner) error {
	w.planRounds(w.rows.count, w.total, w.epoch-w.training.epochsDone())
	order := w.random
	if w.inOrder {
		order = nil
	}
	err := w.rows.each(order, func(block parts) error {
		if err := context.Cause(w.Context()); err != nil {
			return err
		}
		return l.learn(block)
	})
	for ; err == nil && w.roundsLeft > 0; w.roundsLeft-- {
		err = w.EndRound()
	}
	return err
}

// endEpoch brings the replicas level, and reports the losses.
func (w *worker) endEpoch(l learner) error {
	if err := w.pushAll(); err != nil {
		return err
	}
	losses, err := w.sum(l.takeLoss())
	if err == nil && (w.Index() == 0 || w.epoch < w.meta.Epochs || w.totalHeldOut > 0) {
		err = w.shared.pullAll()
		w.readClock()
	}
	mean := job.Epoch{Loss: losses[0] / float64(w.total)}
	if err == nil && w.totalHeldOut > 0 {
		if err = w.heldOut.each(nil, func(block parts) error { l.measure(block); return nil }); err == nil {
			losses, err = w.sum(l.takeLoss() / float64(w.totalHeldOut))
			mean.Holdout = &losses[0]
		}
	}
	if err == nil {
		mean, err = l.endEpoch(mean)
	}
	if err != nil || w.Index() > 0 {
		return err
	}
	t := w.training
	w.meta.Loss, w.meta.Holdout, mean.Number = mean.Loss, mean.Holdout, w.epoch
	t.Learning.Rows, t.Learning.Epochs, t.Learning.Measure = int64(w.total), w.meta.Epochs, t.Measure()
	t.Learning.Columns = job.Text(records.DescribeColumns(w.format.Columns))
	if t.Learning.Add(mean); t.Progress != nil {
		t.Progress(t.Learning)
	}
	return nil
}

// checkLoss fails a training whose loss is no number, or ends far above that of a blind guess.
func (w *worker) checkLoss(mean job.Epoch, blind float64) error {
	broken := math.IsNaN(mean.Loss) || math.IsInf(mean.Loss, 0) || mean.Holdout != nil && (math.IsNaN(*mean.Holdout) || math.IsInf(*mean.Holdout, 0))
	if broken || w.epoch == w.meta.Epochs && mean.Loss > 5*blind {
		return w.diverged()
	}
	return nil
}

func (w *worker) diverged() error {
	return fmt.Errorf("the training diverged in epoch %d; give a --rate below %v", min(w.epoch, w.meta.Epochs), w.meta.Settings.Rate)
}

// mix makes a number look random (Steele and others, 2014).
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// draw returns a number from 0 up to 1 that depends on nothing but the seed and what it is drawn for.
func (w *worker) draw(a, b uint64) float64 {
	return float64(mix(mix(a+w.meta.Settings.Seed*0x9E3779B97F4A7C15)+b)>>11) / (1 << 53)
}
