package learn

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/urmia/urmia/internal/vector"
)

// In these cases each value is ±1, so scaling changes nothing. Each row also has the bias.

func near[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-5, 1e-7)); diff != "" {
		t.Errorf("wrong value (-want +got):\n%s", diff)
	}
}

// latest returns one of the cells of each feature and class, and then of the bias.
func latest(cells []float32, cell int) (values []float64) {
	for i := cell; i < len(cells); i += vector.Cells {
		values = append(values, float64(cells[i]))
	}
	return values
}

// Crammer and others (2006), figure 1: w += τyx, with τ = ℓ/‖x‖², min(C, ℓ/‖x‖²) or ℓ/(‖x‖² + 1/2C).
func TestPassiveAggressiveSteps(t *testing.T) {
	// The first row has ℓ = 1 and ‖x‖² = 3. The second then has the margin 2τ, so ℓ = 1 + 2τ, and ‖x‖² = 2.
	for variant, steps := range map[string][2]float64{
		"pa":  {1.0 / 3, (1 + 2.0/3) / 2},
		"pa1": {1.0 / 3, 0.5},
		"pa2": {1.0 / 4, (1 + 2.0/4) / 3},
	} {
		m := setup{}.train(t, "@pa --epochs 1 --rate 0.5 --variant "+variant, "1 1:1 2:-1\n0 1:1\n")
		first, second := steps[0], steps[1]
		near(t, latest(m.Cells, vector.ACell), []float64{first - second, -first, first - second})
		sharpness := m.State.Sharpness
		near(t, m.Weights, []float64{sharpness * (first + first - second) / 2, sharpness * -first})
	}
}

// The same paper, section 8: the right class gains τx and its best rival loses it, with τ = ℓ/2‖x‖².
func TestMulticlassPassiveAggressiveSteps(t *testing.T) {
	m := setup{}.train(t, "@pa --epochs 1 --variant pa", "a 1:1\nc 1:1\nb\n")
	// The scores before each row are (0, 0, 0), (1/2, -1/2, 0) and (-1/8, -1/4, 3/8).
	first, second, third := 1.0/4, 1.5/4, (1+1.0/4+3.0/8)/2
	near(t, latest(m.Cells, vector.ACell), []float64{first - second, -first, second, first - second, third - first, second - third})
}

// McMahan and others (2013), algorithm 1.
type coordinate struct{ z, n float64 }

func (c coordinate) weight(alpha, l1, l2 float64) float64 {
	if math.Abs(c.z) <= l1 {
		return 0
	}
	return -(c.z - math.Copysign(l1, c.z)) / ((beta+math.Sqrt(c.n))/alpha + l2)
}

func (c *coordinate) step(gradient, weight, alpha float64) {
	sigma := (math.Sqrt(c.n+gradient*gradient) - math.Sqrt(c.n)) / alpha
	c.z, c.n = c.z+gradient-sigma*weight, c.n+gradient*gradient
}

// alpha is the rate of a feature that every row has, in rows of one feature and the bias.
var alpha = 0.1 * (1 + commonRate) * math.Sqrt(usualLength/2)

func TestLogisticSteps(t *testing.T) {
	const l1, l2 = 0.2, 3
	var feature, bias coordinate
	for _, row := range [][2]float64{{1, 1}, {0, -1}, {1, 1}, {0, 1}} {
		w, b := feature.weight(alpha, l1, l2), bias.weight(alpha, 0, 0)
		miss := 1/(1+math.Exp(-w*row[1]-b)) - row[0]
		feature.step(miss*row[1], w, alpha)
		bias.step(miss, b, alpha)
	}
	m := setup{}.train(t, "@logistic --epochs 1 --l1 0.2 --l2 3", "1 1:1\n0 1:-1\n1 1:1\n0 1:1\n")
	near(t, append(m.Weights, m.Bias...), []float64{feature.weight(alpha, l1, l2), bias.weight(alpha, 0, 0)})
}

func TestSoftmaxSteps(t *testing.T) {
	var features, biases [3]coordinate
	for class, x := range []float64{1, -1, 1} {
		var w, b, odds [3]float64
		for k := range 3 {
			w[k], b[k] = features[k].weight(alpha, 0, 1), biases[k].weight(alpha, 0, 0)
			odds[k] = math.Exp(w[k]*x + b[k])
		}
		for k := range 3 {
			miss := odds[k]/(odds[0]+odds[1]+odds[2]) - map[bool]float64{true: 1}[k == class]
			features[k].step(miss*x, w[k], alpha)
			biases[k].step(miss, b[k], alpha)
		}
	}
	m := setup{}.train(t, "@logistic --epochs 1 --l2 1", "0 1:1\n1 1:-1\n2 1:1\n")
	near(t, m.Weights, []float64{features[0].weight(alpha, 0, 1), features[1].weight(alpha, 0, 1), features[2].weight(alpha, 0, 1)})
}

// Chin and others (2015), algorithm 1, with biases: g = λp - eq, p -= ηg/√G, and G, which starts at 1, += g·g/k.
func TestAFactorizationStep(t *testing.T) {
	user := []float32{1, 2, 0, 0, 0, 0, 0, 0, 0.5, 3, 0, 0, 0, 0, 0, 0}
	item := []float32{0.5, -1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
	f := &factorization{worker: &worker{pace: newPace(1, 0), epoch: 1}}
	f.meta.Settings.Rate, f.meta.Settings.L2, f.meta.Settings.Rank = 0.1, 0.5, 2
	// e = 1 - 0.5 - (0.5 - 2) = 2, so the user's g is (-0.5, 3) and the item's (-1.75, -4.5).
	near(t, vector.Factorize(user, item, len(user), []vector.Rating{{Value: 1}}, f.descent(f.meta.Ratings), 0), 4)
	near(t, user, []float32{1 + 0.05*0.5, 2 - 0.05*3, 0, 0, 0, 0, 0, 0, 0.5 + 0.1*1.75, 3 + (0.25+9)/2, 1.75 * 1.75, 1, 0, 0, 0, 0})
	near(t, item, []float32{0.5 + 0.175, -1 + 0.45, 0, 0, 0, 0, 0, 0, 0.2, (1.75*1.75 + 4.5*4.5) / 2, 4, 1, 0, 0, 0, 0})
}
