package model

import "math"

// Moments sums up some values.
type Moments struct {
	Count float64 `json:"count"`
	Mean  float64 `json:"mean"`
	// Squares is the sum of the squared differences from the mean.
	Squares float64 `json:"squares"`
	Least   float64 `json:"least"`
	Most    float64 `json:"most"`
}

// Add takes in the values of other.
func (m *Moments) Add(other Moments) {
	if m.Count == 0 {
		*m = other
	} else if other.Count > 0 {
		gap, share := other.Mean-m.Mean, other.Count/(m.Count+other.Count)
		m.Count, m.Mean, m.Squares = m.Count+other.Count, m.Mean+gap*share, m.Squares+other.Squares+gap*gap*m.Count*share
		m.Least, m.Most = min(m.Least, other.Least), max(m.Most, other.Most)
	}
}

// Deviation returns the standard deviation, or 1 if that is 0.
func (m *Moments) Deviation() float64 {
	if m.Squares == 0 {
		return 1
	}
	return math.Sqrt(m.Squares / m.Count)
}
