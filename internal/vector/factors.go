package vector

// The row of a user or an item is its factors, padded to whole vectors, and one more vector that
// starts with these.
const (
	BiasCell = iota
	FactorSquaresCell
	BiasSquaresCell
	RatingsCell
)

// A Rating names two rows by their numbers.
type Rating struct {
	User, Item uint32
	Value      float32
}

// Descent has the settings of AdaGrad with one rate for a row's factors (Chin and others, 2015), and
// one for its bias. Each pair is for the user, then for the item.
type Descent struct {
	Rate [2]float32
	// BiasGain and FactorGain multiply the squared gradients that slow the rates.
	BiasGain, FactorGain [2]float32
	// Times is added to the row's count of ratings.
	Times [2]float32
	// A row with n ratings has the penalty L2 + Prior/n.
	L2, Prior float32
	// The rows model (Value - Mean) · PerUnit.
	Mean, PerUnit float32
}

// MaxMiss bounds the error that a step follows, so that one outlier cannot throw its rows off.
const MaxMiss = 4

// factorize takes a step for each rating, and adds the square of the error before each to a sum.
func factorize(users, items []float32, width int, ratings []Rating, s *Descent, squares float64) float64 {
	factors := width - Lanes
	for _, rating := range ratings {
		p, q := users[int(rating.User)*width:][:width], items[int(rating.Item)*width:][:width]
		miss := (rating.Value-s.Mean)*s.PerUnit - p[factors+BiasCell] - q[factors+BiasCell]
		for k := range factors {
			miss -= p[k] * q[k]
		}
		squares += float64(miss * miss)
		miss = min(max(miss, -MaxMiss), MaxMiss)
		tails := [2][]float32{p[factors:], q[factors:]}
		var penalty, rate, norm [2]float32
		for side, tail := range tails {
			tail[RatingsCell] += s.Times[side]
			penalty[side], rate[side] = s.L2+s.Prior/max(tail[RatingsCell], 1), s.Rate[side]/sqrt(1+tail[FactorSquaresCell])
		}
		for k := range factors {
			forUser, forItem := penalty[0]*p[k]-miss*q[k], penalty[1]*q[k]-miss*p[k]
			p[k], q[k] = p[k]-rate[0]*forUser, q[k]-rate[1]*forItem
			norm[0], norm[1] = norm[0]+forUser*forUser, norm[1]+forItem*forItem
		}
		for side, tail := range tails {
			gradient := penalty[side]*tail[BiasCell] - miss
			tail[BiasCell] -= s.Rate[side] / sqrt(1+tail[BiasSquaresCell]) * gradient
			tail[BiasSquaresCell] += s.BiasGain[side] * gradient * gradient
			tail[FactorSquaresCell] += s.FactorGain[side] * norm[side]
		}
	}
	return squares
}

// Panel is how many rows Scores works on at once.
const Panel = 4 * Lanes

// scores multiplies rows by a vector. They come a Panel at a time: the first value of each, then
// the second of each, and so on.
func scores(into, panels, by []float32) {
	clear(into)
	for ; len(into) > 0; into = into[Panel:] {
		for _, factor := range by {
			for i, value := range panels[:Panel] {
				into[i] += factor * value
			}
			panels = panels[Panel:]
		}
	}
}
