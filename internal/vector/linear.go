package vector

// A linear model has four cells for each feature and class: how often the feature was seen, the sum
// of its magnitudes, and two that are the learner's own.
const (
	CountCell = iota
	SumCell
	ACell
	BCell
	Cells
)

// Two features have a meaning here.
const (
	Padding = 0 // fills a row up to whole vectors, and has the value 0
	Bias    = 1 // is never penalised
)

const (
	// MaxCount is where counting stops, well before a float32 would lose a step.
	MaxCount = 1 << 22
	// MaxScaled bounds a value in units of its feature's mean magnitude.
	MaxScaled = 1e6
	// LeastSum is what the sum of a feature that was never seen counts as.
	LeastSum = 1e-37
)

// A Group is some of a row's features, with their cells for one class.
type Group struct {
	Count, Sum, A, B [Lanes]float32
	// X is the value in units of the feature's mean magnitude.
	X [Lanes]float32
	// Weigh leaves these for Step.
	Weight, Root, Inertia [Lanes]float32
}

// load copies the cells of features, which are stride apart, and counts each as seen some more times.
func load(groups []Group, cells []float32, stride int, features []uint32, values []float32, times float32) {
	for i, feature := range features {
		g, lane, cell, value := &groups[i/Lanes], i%Lanes, cells[int(feature)*stride:][:Cells], values[i]
		if feature == Padding {
			value = 0
		}
		count, sum := cell[CountCell], cell[SumCell]
		if count < MaxCount {
			count, sum = count+times, sum+times*max(value, -value)
		}
		g.Count[lane], g.Sum[lane], g.A[lane], g.B[lane] = count, sum, cell[ACell], cell[BCell]
		g.X[lane] = min(max(value*count/max(sum, LeastSum), -MaxScaled), MaxScaled)
	}
}

// store copies the cells back.
func store(groups []Group, cells []float32, stride int, features []uint32) {
	for i, feature := range features {
		g, lane, cell := &groups[i/Lanes], i%Lanes, cells[int(feature)*stride:][:Cells]
		cell[CountCell], cell[SumCell], cell[ACell], cell[BCell] = g.Count[lane], g.Sum[lane], g.A[lane], g.B[lane]
	}
}

// FTRL has the settings of FTRL-Proximal (McMahan and others, 2013), for which A is z and B is n.
type FTRL struct {
	// A feature that is in a share f of the rows has the rate α = Rate + CommonRate·f².
	Rate, CommonRate, PerRow float32
	Beta, L1, L2             float32
}

// weigh works out the weights, and returns the row's score.
func weigh(groups []Group, features []uint32, s *FTRL) (score float32) {
	for i, feature := range features {
		g, lane, l1, l2 := &groups[i/Lanes], i%Lanes, s.L1, s.L2
		if feature == Bias {
			l1, l2 = 0, 0
		}
		share, z := min(g.Count[lane]*s.PerRow, 1), g.A[lane]
		g.Root[lane], g.Inertia[lane] = sqrt(g.B[lane]), 1/(s.Rate+s.CommonRate*share*share)
		g.Weight[lane] = (min(max(z, -l1), l1) - z) / ((s.Beta+g.Root[lane])*g.Inertia[lane] + l2)
		score += g.Weight[lane] * g.X[lane]
	}
	return score
}

// step learns from a row that was weighed and missed by so much, as if it had come some times.
func step(groups []Group, miss, times float32) {
	for i := range groups {
		g := &groups[i]
		for lane, x := range g.X {
			gradient := miss * x
			g.B[lane] += times * gradient * gradient
			g.A[lane] += times*gradient - (sqrt(g.B[lane])-g.Root[lane])*g.Inertia[lane]*g.Weight[lane]
		}
	}
}

// products returns X·A, X·B and X·X.
func products(groups []Group) (a, b, x float32) {
	for i := range groups {
		g := &groups[i]
		for lane, value := range g.X {
			a, b, x = a+value*g.A[lane], b+value*g.B[lane], x+value*value
		}
	}
	return a, b, x
}

// add adds multiples of X to A and to B.
func add(groups []Group, a, b float32) {
	for i := range groups {
		g := &groups[i]
		for lane, x := range g.X {
			g.A[lane], g.B[lane] = g.A[lane]+a*x, g.B[lane]+b*x
		}
	}
}
