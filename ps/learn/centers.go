package learn

import (
	"maps"
	"math"
	"slices"

	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// centerRows is how many rows show which features are far from 0.
const centerRows = 100

// findCenters returns the mean of each feature that the first sparse rows all have, if it is far from 0
// beside its deviation. A year or a latitude would otherwise be little more than another bias.
func findCenters(rows *records.Rows) (centers []model.Center) {
	count, spreads := min(len(rows.Ends), centerRows), map[uint64]*model.Moments{}
	if count < 10 {
		return nil
	}
	for i, key := range rows.Keys[:rows.Ends[count-1]] {
		if spreads[key] == nil {
			spreads[key] = new(model.Moments)
		}
		value := float64(rows.Values[i])
		spreads[key].Add(model.Moments{Count: 1, Mean: value})
	}
	for _, key := range slices.Sorted(maps.Keys(spreads)) {
		if s := spreads[key]; s.Count == float64(count) && s.Squares > 0 && math.Abs(s.Mean) > 1.5*s.Deviation() {
			centers = append(centers, model.Center{Key: key, Value: float32(s.Mean)})
		}
	}
	return centers
}

// center takes the centers from each row. It adds them as features of their own, to be merged.
func (in *intake) center() {
	rows, start := &in.parsed, 0
	keys, values := in.spareKeys[:0], in.spareValues[:0]
	for row, end := range rows.Ends {
		keys, values, start = append(keys, rows.Keys[start:end]...), append(values, rows.Values[start:end]...), end
		for _, c := range in.meta.State.Centers {
			keys, values = append(keys, c.Key), append(values, -c.Value)
		}
		rows.Ends[row] = len(keys)
	}
	in.spareKeys, in.spareValues, rows.Keys, rows.Values, rows.MayRepeat = rows.Keys, rows.Values, keys, values, true
}

// uncenter moves the centers into the bias, so that the weights apply to values as they are written.
func uncenter(m *model.Model) {
	for _, c := range m.State.Centers {
		if at, found := slices.BinarySearch(m.IDs, c.Key); found {
			for class := range m.Bias {
				m.Bias[class] -= m.Weights[at*len(m.Bias)+class] * float64(c.Value)
			}
		}
	}
}
