package learn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// A classifier learns a linear model. It divides each feature by its mean magnitude so far, so no
// scaling is needed. A row of its replica has vector.Cells cells for each of the labels' vectors.
type classifier struct {
	*worker
	rule
	classes    []int // by the number of a label's spelling
	ones       vector.Ones
	order      []int
	starts     int
	reshuffled bool

	// The row in hand has these for each vector.
	groups [][]vector.Group
	scores []float64
	recent [2]examples
	// average has, on worker 0, the mean weights of the later epochs, of which so many have ended.
	average  []float64
	averaged float64
}

// A rule is how a classifier learns from the row in hand.
type rule interface {
	// update notes the loss, and then if it is learning changes the groups and reports whether it has.
	update(features []uint32, class int, learning bool) (changed bool)
	takeLoss() float64
	// weights turns a vector's groups into the weights of the scaled features, in their Weight.
	weights(groups []vector.Group, features []uint32)
}

// With manyBlocks, their random order mixes the rows enough, and reading each straight through is faster.
const manyBlocks = 256

var errNoState = errors.New("--from: the model has no optimizer state to go on from")

// begin gives the worker a replica as it is before any row, for the labels that are now known.
func (c *classifier) begin() (err error) {
	from, vocabulary := c.training.From, newVocabulary()
	switch {
	case c.shared != nil:
		vocabulary = c.shared.Vocabulary
	case from != nil:
		if vocabulary, err = from.Vocabulary(reservedKeys...); err != nil {
			return err
		}
	}
	vectors := c.meta.Labels.Vectors()
	c.groups, c.scores = make([][]vector.Group, vectors), make([]float64, vectors)
	centers := c.meta.State.Centers
	c.pace, c.meta.State = newPace(c.workers, c.training.State.Steps), c.training.State
	c.meta.State.Centers = centers
	if c.meta.State.Passes = max(c.meta.State.Passes, 1); c.meta.Learner == model.PA {
		c.rule = newPassiveAggressive(c)
	} else {
		c.rule = newLogistic(c)
	}
	if from != nil && len(from.Cells) != (len(from.IDs)+1)*from.Labels.Vectors()*vector.Cells {
		return errNoState
	}
	c.shared.free()
	if c.shared, err = newReplica(vocabulary, vectors*vector.Cells, nil); err != nil {
		return err
	} else if from != nil {
		c.restore(c.shared, from)
	}
	c.starts, c.recent = c.starts+1, [2]examples{}
	return c.share(fmt.Sprint("weights-", c.starts))
}

// restore copies a model's cells. A class that it lacks starts with no weights.
func (c *classifier) restore(r *replica, from *model.Model) {
	width, sources := from.Labels.Vectors()*vector.Cells, make([]int, len(c.meta.Labels))
	for class, label := range c.meta.Labels {
		sources[class] = from.Labels.Index(label)
	}
	for i := range len(from.IDs) + 1 {
		saved, row := from.Cells[i*width:][:width], r.row(vector.Bias)
		if i < len(from.IDs) {
			row = r.row(uint32(firstRow + i))
		}
		if r.width == width {
			copy(row, saved)
			continue
		}
		for class, source := range sources {
			cells := row[class*vector.Cells:][:vector.Cells]
			switch copy(cells, saved[:vector.ACell]); {
			case source < 0:
			case width > vector.Cells:
				copy(cells, saved[source*vector.Cells:])
			default: // the two classes share their difference
				half := float32(source) - 0.5
				if cells[vector.ACell], cells[vector.BCell] = half*saved[vector.ACell], saved[vector.BCell]; c.meta.Learner == model.PA {
					cells[vector.BCell] *= half
				}
			}
		}
	}
	if l, isLogistic := c.rule.(*logistic); isLogistic && from.Settings.Rate != c.meta.Settings.Rate {
		l.changeRate(from.Settings.Rate)
	}
}

// load takes a row in hand, and counts its features as seen some times.
func (c *classifier) load(features []uint32, values []float32, times float32) {
	for i := range c.groups {
		c.groups[i] = offheap.Resized(c.groups[i], len(features)/vector.Lanes)
		vector.Load(c.groups[i], c.shared.cells[i*vector.Cells:], c.shared.width, features, values, times)
	}
}

func (c *classifier) row(e *examples, row int) (features []uint32, values []float32) {
	start, end := e.bounds(row)
	if len(e.values) == 0 {
		return e.features[start:end], c.ones.Take(int(end - start))
	}
	return e.features[start:end], e.values[start:end]
}

// miss returns by how much the probability in a score is too high for a row of some class.
func (c *classifier) miss(score, class int) float64 {
	if len(c.scores) == 1 && class == 1 || len(c.scores) > 1 && class == score {
		return c.scores[score] - 1
	}
	return c.scores[score]
}

func (c *classifier) learn(block parts) error { return c.learnFrom(examplesOf(block), 0) }

// learnFrom learns a block's rows from one on.
func (c *classifier) learnFrom(e examples, first int) error {
	r, times := c.shared, float32(0)
	if c.epoch == 1 {
		times = c.copies
	}
	c.order = offheap.Resized(c.order, len(e.ends)-first)
	for i := range c.order {
		if c.order[i] = first + i; !c.inOrder && (len(c.rows.blocks) < manyBlocks || c.reshuffled) {
			other := c.random.IntN(i + 1)
			c.order[i], c.order[other] = c.order[other], i
		}
	}
	for i, row := range c.order {
		if i+2 < len(c.order) {
			start, end := e.bounds(c.order[i+2])
			vector.Prefetch(r.cells, r.width, e.features[start:end])
		}
		features, values := c.row(&e, row)
		if c.step(features, values, e.labels[row], times); c.untilMark == 1 && c.Index() == 0 {
			c.remember(e.labels[row], features, values)
		}
		c.steps += float64(c.workers)
		if err := c.advance(1, features); err != nil {
			return err
		}
	}
	return nil
}

func (c *classifier) step(features []uint32, values []float32, label uint32, times float32) {
	c.load(features, values, times)
	changed := c.update(features, c.classes[label], true)
	for i := 0; (changed || times > 0) && i < len(c.groups); i++ {
		vector.Store(c.groups[i], c.shared.cells[i*vector.Cells:], c.shared.width, features)
	}
}

// remember keeps a sample of the latest rows.
func (c *classifier) remember(label uint32, features []uint32, values []float32) {
	const enough = 500
	if len(c.recent[1].ends) == enough {
		c.recent[0], c.recent[1] = c.recent[1], c.recent[0]
		c.recent[1].reset()
	}
	c.recent[1].add(label, features[1:], values[1:])
}

// calm takes ordinary steps on those rows. The workers' last changes add up to a noisier model than
// one worker leaves.
func (c *classifier) calm() {
	defer func(boost float32) { c.boost = boost }(c.boost)
	c.boost = 1
	for _, e := range c.recent {
		for row, label := range e.labels {
			features, values := c.row(&e, row)
			c.step(features, values, label, 0)
		}
	}
}

func (c *classifier) measure(block parts) {
	e := examplesOf(block)
	for row, label := range e.labels {
		features, values := c.row(&e, row)
		c.load(features, values, 0)
		c.update(features, c.classes[label], false)
	}
}

// eachWeight visits the weights of the scaled features, as groups from a first row on.
func (c *classifier) eachWeight(visit func(first, class int, groups []vector.Group)) {
	const atOnce = 256
	features := make([]uint32, atOnce)
	for first := 0; first < len(c.shared.Keys); first += atOnce {
		clear(features)
		for i := range min(atOnce, len(c.shared.Keys)-first) {
			features[i] = uint32(first + i)
		}
		c.load(features, c.ones.Take(atOnce), 0)
		for class, groups := range c.groups {
			c.weights(groups, features)
			visit(first, class, groups)
		}
	}
}

func (c *classifier) endEpoch(mean job.Epoch) (job.Epoch, error) {
	blind, averaged := math.Inf(1), 1
	if l, isLogistic := c.rule.(*logistic); isLogistic {
		blind, averaged = math.Log(float64(len(c.meta.Labels))), (c.meta.Epochs+1)/2
		if err := l.endEpoch(); err != nil {
			return mean, err
		} else if c.epoch > c.meta.Epochs-averaged {
			c.calm()
			l.takeLoss() // those steps are no part of the next epoch
		}
	}
	vectors := len(c.groups)
	if c.Index() == 0 && c.average == nil {
		c.average = offheap.OnHeap[float64](len(c.shared.Keys) * vectors)
	}
	if c.Index() == 0 && c.epoch > c.meta.Epochs-averaged {
		c.averaged++
		dropsZeros := c.epoch == c.meta.Epochs && c.meta.Settings.L1 > 0
		c.eachWeight(func(first, class int, groups []vector.Group) {
			for i := range min(len(groups)*vector.Lanes, len(c.shared.Keys)-first) {
				g, lane, mean := &groups[i/vector.Lanes], i%vector.Lanes, &c.average[(first+i)*vectors+class]
				if g.Sum[lane] > 0 {
					*mean += (float64(g.Weight[lane])*float64(g.Count[lane])/float64(g.Sum[lane]) - *mean) / c.averaged
				}
				if dropsZeros && g.Weight[lane] == 0 {
					*mean = 0
				}
			}
		})
	}
	return mean, c.checkLoss(mean, blind)
}

func (c *classifier) size() int { return len(c.shared.cells) }

func (c *classifier) model() (*model.Model, error) {
	if c.Index() > 0 {
		return nil, nil
	}
	r, vectors, m := c.shared, len(c.groups), &model.Model{Meta: c.meta}
	numbers := slices.DeleteFunc(r.Ascending(), func(number uint32) bool {
		return number < firstRow || c.totalHeldOut > 0 && r.row(number)[vector.CountCell] == 0
	})
	m.IDs, m.Weights, m.Cells = offheap.OnHeap[uint64](len(numbers)), offheap.OnHeap[float64](len(numbers)*vectors), offheap.OnHeap[float32]((len(numbers)+1)*r.width)
	for i, number := range numbers {
		m.IDs[i] = r.Keys[number]
		copy(m.Weights[i*vectors:][:vectors], c.average[int(number)*vectors:])
		copy(m.Cells[i*r.width:], r.row(number))
	}
	copy(m.Cells[len(numbers)*r.width:], r.row(vector.Bias))
	m.Bias = slices.Clone(c.average[vector.Bias*vectors:][:vectors])
	if uncenter(m); !allFinite(m.Weights) || !allFinite(m.Bias) {
		return nil, c.diverged()
	}
	if len(m.IDs) > 0 && !records.IsIndex(m.IDs[len(m.IDs)-1]) {
		m.Names = r.AppendLines(nil, numbers)
	}
	return m, nil
}

func allFinite[T float32 | float64](values []T) bool {
	return !slices.ContainsFunc(values, func(value T) bool { return value*0 != 0 })
}
