package learn

import (
	"math"

	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/ps/model"
)

const (
	// A feature that every row has learns this much faster than a rare one.
	commonRate = 4
	// The steps of a row's features add up, so the rate is for rows of this length, and lower for longer ones.
	usualLength = 50
	beta        = 1
	// AutoL2 stays within these bounds.
	minPenalty, maxPenalty = 0.01, 100
)

// logistic minimises the log loss, of a sigmoid for two classes and a softmax for more, by
// FTRL-Proximal. Its penalties are on the sum of the losses, so they grow with each pass.
type logistic struct {
	*classifier
	settings vector.FTRL
	// The rows' likelihoods are multiplied, which saves most logarithms.
	likelihood, logs float64
}

func newLogistic(c *classifier) *logistic {
	if !c.meta.Settings.AutoL2 || c.meta.State.Penalty == 0 {
		c.meta.State.Penalty = c.meta.Settings.L2
	}
	return &logistic{classifier: c, likelihood: 1}
}

// refresh brings the settings up to date, for a model that has seen so many rows.
func (l *logistic) refresh(rows float32) {
	s, state := &l.meta.Settings, &l.meta.State
	rate, passes := float32(s.Rate)*float32(math.Sqrt(float64(usualLength/float32(max(state.Length, 1))))), float64(state.Passes)
	l.settings.Rate, l.settings.CommonRate, l.settings.PerRow = rate, commonRate*rate, 1/max(rows, 1)
	l.settings.Beta, l.settings.L1, l.settings.L2 = beta, float32(s.L1*passes), float32(state.Penalty*passes)
}

func (l *logistic) update(features []uint32, class int, learning bool) (changed bool) {
	if state := &l.meta.State; l.epoch == 1 && learning {
		length := len(features)
		for features[length-1] == vector.Padding {
			length--
		}
		state.Measured++
		state.Length += (float64(length) - state.Length) / state.Measured
	}
	l.refresh(l.groups[0][0].Count[0])
	for i, groups := range l.groups {
		l.scores[i] = float64(vector.Weigh(groups, features, &l.settings))
	}
	model.Softmax(l.scores)
	if l.likelihood *= model.Likelihood(l.scores, class); l.likelihood < 1e-250 {
		l.logs = l.takeLoss()
	}
	for i := 0; learning && i < len(l.groups); i++ {
		// Squares of less would be subnormal, which is slow.
		if miss := l.miss(i, class); !(math.Abs(miss) < 1e-12) {
			vector.Step(l.groups[i], float32(miss), l.boost)
		}
	}
	return learning
}

func (l *logistic) takeLoss() (loss float64) {
	loss, l.logs, l.likelihood = l.logs-math.Log(l.likelihood), 0, 1
	return loss
}

func (l *logistic) weights(groups []vector.Group, features []uint32) {
	l.refresh(l.shared.row(vector.Bias)[vector.CountCell])
	vector.Weigh(groups, features, &l.settings)
}

// changeRate keeps the weights that were learnt at another rate, since they follow from it.
func (l *logistic) changeRate(old float64) {
	rate := l.meta.Settings.Rate
	l.meta.Settings.Rate = old
	l.eachWeight(func(first, class int, groups []vector.Group) {
		for i := range min(len(groups)*vector.Lanes, len(l.shared.Keys)-first) {
			g, lane := &groups[i/vector.Lanes], i%vector.Lanes
			l.shared.row(uint32(first + i))[class*vector.Cells+vector.ACell] -= g.Weight[lane] * (beta + g.Root[lane]) * g.Inertia[lane] * float32(old/rate-1)
		}
	})
	l.meta.Settings.Rate = rate
}

// endEpoch fits the L2 penalty to the weights (MacKay, 1992): it is the number of weights that the
// data has pinned down, over the sum of their squares.
func (l *logistic) endEpoch() error {
	state := &l.meta.State
	if l.epoch == 1 && l.workers > 1 {
		sums, err := l.sum(state.Length*state.Measured, state.Measured)
		if state.Length = sums[0] / sums[1]; err != nil {
			return err
		}
	}
	if !l.meta.Settings.AutoL2 || l.epoch == l.meta.Epochs {
		return nil
	}
	var pinned, squares float32
	penalty := float32(state.Penalty * float64(state.Passes))
	l.eachWeight(func(first, _ int, groups []vector.Group) {
		var somePinned, someSquares float32
		for i := range groups {
			for lane, weight := range groups[i].Weight {
				if evidence := groups[i].B[lane]; first+i*vector.Lanes+lane >= firstRow {
					// What holds a weight at 0 is the penalty, and also the optimizer's own inertia.
					held := penalty + (beta+groups[i].Root[lane])*groups[i].Inertia[lane]
					somePinned, someSquares = somePinned+evidence/(evidence+held), someSquares+weight*weight
				}
			}
		}
		pinned, squares = pinned+somePinned, squares+someSquares
	})
	sums, err := l.sum(float64(pinned), float64(squares))
	if sums[1] > 0 {
		fitted := min(max(sums[0]/sums[1], minPenalty), maxPenalty)
		// Ever smaller moves let the weights settle.
		state.Penalty *= math.Pow(fitted/state.Penalty, min(1, 2/float64(l.epoch)))
	}
	return err
}
