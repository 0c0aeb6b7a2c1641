package learn

import (
	"slices"

	"github.com/urmia/urmia/internal/offheap"
	"github.com/urmia/urmia/internal/vector"
)

// examples is a block of a classifier's rows. Each starts with the bias, and is padded to whole vectors.
type examples struct {
	labels, ends, features []uint32
	// values is empty if all are 1.
	values []float32
}

func examplesOf(block parts) examples {
	return examples{offheap.View[uint32](block[0]), offheap.View[uint32](block[1]), offheap.View[uint32](block[2]), offheap.View[float32](block[3])}
}

func (e *examples) parts() parts {
	return parts{offheap.View[byte](e.labels), offheap.View[byte](e.ends), offheap.View[byte](e.features), offheap.View[byte](e.values)}
}

func (e *examples) bounds(row int) (start, end uint32) {
	if row > 0 {
		start = e.ends[row-1]
	}
	return start, e.ends[row]
}

func (e *examples) reset() { *e = examples{e.labels[:0], e.ends[:0], e.features[:0], e.values[:0]} }

// add appends a row. It has no values if all are 1.
func (e *examples) add(label uint32, features []uint32, values []float32) {
	var padding [vector.Lanes]uint32
	start := len(e.features)
	e.features = append(append(e.features, vector.Bias), features...)
	if e.features = append(e.features, padding[:-len(e.features)&(vector.Lanes-1)]...); len(values)+len(e.values) > 0 {
		e.values = slices.Grow(e.values, len(e.features)-len(e.values))
		for len(e.values) < len(e.features) {
			e.values = append(e.values, 1)
		}
		copy(e.values[start+1:], values)
	}
	e.labels, e.ends = append(e.labels, label), append(e.ends, uint32(len(e.features)))
}

// blockFeatures makes a block that stays in the cache.
const blockFeatures = 1 << 15

// A merger adds up the values of a feature that comes twice in a row. It has each one's latest place.
type merger []int32

func (m merger) merge(features []uint32, values []float32) ([]uint32, []float32) {
	kept := int32(0)
	for i, feature := range features {
		if at := m[feature]; at < kept && features[at] == feature {
			values[at] += values[i]
		} else {
			m[feature], features[kept], values[kept] = kept, feature, values[i]
			kept++
		}
	}
	return features[:kept], values[:kept]
}
