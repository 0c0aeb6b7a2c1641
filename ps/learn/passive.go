package learn

import (
	"math"

	"github.com/urmia/urmia/internal/vector"
	"github.com/urmia/urmia/ps/model"
)

// passiveAggressive is the learner of Crammer and others (2006), with the rate as its C. The model is
// the mean of the weights after each step: A has the latest, and B each change times its step's number.
//
// Margins are no log odds, so a sharpness that makes them so is learnt alongside.
type passiveAggressive struct {
	*classifier
	margins, meanMargins []float64
	losses               float64
	// These count the rows that have come again, and those of them that the mean weights got wrong.
	rows, wrong float64
}

func newPassiveAggressive(c *classifier) *passiveAggressive {
	if c.meta.State.Sharpness == 0 {
		c.meta.State.Sharpness = 1
	}
	return &passiveAggressive{classifier: c, margins: make([]float64, len(c.scores)), meanMargins: make([]float64, len(c.scores))}
}

func (p *passiveAggressive) update(_ []uint32, class int, learning bool) (changed bool) {
	var norm float32
	for i, groups := range p.groups {
		var latest, timed float32
		latest, timed, norm = vector.Products(groups)
		p.margins[i], p.meanMargins[i] = float64(latest), float64(latest)-float64(timed)/max(p.steps, 1)
	}
	if !learning {
		loss, _ := hinge(p.meanMargins, class)
		p.losses += loss
		return false
	}
	p.sharpen(class)
	loss, rival := hinge(p.margins, class)
	if p.losses += loss; loss == 0 {
		return false
	}
	move := func(to int, step float64) {
		vector.Add(p.groups[to], float32(step), float32(step*p.steps))
	}
	if len(p.groups) == 1 {
		move(0, float64(2*class-1)*p.step(loss, float64(norm)))
	} else {
		step := p.step(loss, 2*float64(norm))
		move(class, step)
		move(rival, -step)
	}
	return true
}

func (p *passiveAggressive) takeLoss() (loss float64) {
	loss, p.losses = p.losses, 0
	return loss
}

// hinge returns by how much a class's lead over its best rival falls short of 1.
func hinge(margins []float64, class int) (loss float64, rival int) {
	if len(margins) == 1 {
		return max(0, 1-float64(2*class-1)*margins[0]), 0
	}
	rival = (class + 1) % len(margins)
	for other, margin := range margins {
		if other != class && margin > margins[rival] {
			rival = other
		}
	}
	return max(0, 1-margins[class]+margins[rival]), rival
}

// step returns the paper's τ, for a C that is boosted. It never goes beyond the margin.
func (p *passiveAggressive) step(loss, squaredNorm float64) float64 {
	switch c := p.meta.Settings.Rate * float64(p.boost); p.meta.Settings.Variant {
	case paI:
		return min(c, loss/squaredNorm)
	case paII:
		return loss / (squaredNorm + 1/(2*c))
	}
	return loss / squaredNorm
}

// sharpen takes an AdaGrad step on the log loss, along the logarithm of the sharpness. Rows that
// have been learnt look easier than new ones, so their labels are doubted by the difference.
func (p *passiveAggressive) sharpen(class int) {
	const rate, most = 0.3, 1e3
	state := &p.meta.State
	for i, margin := range p.meanMargins {
		p.scores[i] = state.Sharpness * margin
	}
	model.Softmax(p.scores)
	rows, wrong, classes := &p.rows, &p.wrong, float64(len(p.meta.Labels))
	if p.epoch == 1 {
		rows, wrong = &state.Measured, &state.Wrong
	}
	if loss, _ := hinge(p.meanMargins, class); loss >= 1 {
		*wrong++
	}
	*rows++
	gradient, doubt := 0.0, max(0, state.Wrong/max(state.Measured, 1) - *wrong / *rows)/(classes-1)
	for i, margin := range p.meanMargins {
		miss := p.miss(i, class)
		target := p.scores[i] - miss
		gradient += (miss + doubt*(classes*target-1)) * margin * state.Sharpness
	}
	state.Squares += gradient * gradient
	state.Sharpness = min(max(state.Sharpness*(1-rate*gradient/math.Sqrt(1+state.Squares)), 1/most), most)
}

func (p *passiveAggressive) weights(groups []vector.Group, _ []uint32) {
	for i := range groups {
		g := &groups[i]
		for lane, latest := range g.A {
			g.Weight[lane] = float32(p.meta.State.Sharpness * (float64(latest) - float64(g.B[lane])/max(p.steps, 1)))
		}
	}
}
