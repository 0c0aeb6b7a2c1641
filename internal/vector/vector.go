// Package vector has the learners' inner loops. Each is written in plain Go, which defines it, and
// generate/ writes its twin for processors with AVX2 and FMA. The two differ by rounding only.
//
// The assembly checks no bounds: every index that a caller passes must be within its table.
package vector

//go:generate go run ./generate -out avx2_amd64.s -stubs avx2_amd64.go -pkg vector

import (
	"bytes"
	"math"
	"slices"

	"github.com/urmia/urmia/internal/offheap"
)

// The loops, as this processor runs them best. Their portable forms say what they do.
var (
	Load      = load
	Weigh     = weigh
	Step      = step
	Products  = products
	Add       = add
	Store     = store
	Factorize = factorize
	Scores    = scores
	Indices   = indices
	// Prefetch starts to bring the cells of features into the cache.
	Prefetch = func([]float32, int, []uint32) {}
)

// Lanes is how many values are worked on at once.
const Lanes = 8

// Padded rounds a length up to whole vectors.
func Padded(n int) int { return (n + Lanes - 1) &^ (Lanes - 1) }

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

// Ones lends as many values of 1 as are asked for.
type Ones []float32

// Take returns n values, which must not be changed.
func (o *Ones) Take(n int) []float32 {
	if n > len(*o) {
		*o = slices.Repeat([]float32{1}, 2*n)
	}
	return (*o)[:n]
}

// Are reports whether all values are 1.
func (o *Ones) Are(values []float32) bool {
	return bytes.Equal(offheap.View[byte](values), offheap.View[byte](o.Take(len(values))))
}
