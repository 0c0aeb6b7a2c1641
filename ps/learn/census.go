package learn

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/model"
	"github.com/urmia/urmia/ps/records"
)

// A census is what one worker has found, or all.
type census struct {
	Spellings []job.Text
	Counts    []float64 // by spelling
	// Changes counts the rows whose label is not that of the row before.
	Changes float64
	// Clumps adds up, for each spelling and each of so many Blocks, its count squared over the block's.
	Clumps []float64
	Blocks float64
}

func (c census) size() (rows float64) {
	for _, count := range c.Counts {
		rows += count
	}
	return rows
}

// inRuns reports whether the label changes far less often than in rows of random order.
func (c census) inRuns() bool {
	rows := c.size()
	expected := rows
	for _, count := range c.Counts {
		expected -= count * count / rows
	}
	return c.Changes < expected/2-2*math.Sqrt(expected)
}

// drifts reports whether the blocks, which have so many rows, differ in their labels enough to matter,
// and by more than chance: Pearson's χ² is well above its degrees of freedom.
func (c census) drifts(rows float64) bool {
	chiSquared, all, freedom := -rows, c.size(), (c.Blocks-1)*float64(len(c.Counts)-1)
	for class, count := range c.Counts {
		chiSquared += c.Clumps[class] * all / max(count, 1)
	}
	return chiSquared > freedom+5*math.Sqrt(2*freedom)+0.02*rows
}

// checkLabels refuses classes that are more likely a mistake.
func checkLabels(labels model.Labels, counts []float64) error {
	const manyAmounts = 20
	last := len(labels) - 1
	switch word := string(labels[last]); {
	case last == 0:
		return fmt.Errorf("all rows have the label %q, and a classifier needs two", word)
	case last > 1 && labels.Words() == 1 && records.IsMissing([]byte(word)):
		return fmt.Errorf("%.0f row(s) have the label %q, and all others a number; leave out the rows with no label", counts[last], word)
	case last > 1 && labels.Words() == 1 && counts[last] == 1:
		return fmt.Errorf("one row has the label %q, and all others a number; if it is a title or a header, give --header", word)
	case last > manyAmounts && labels.Words() == 0 && slices.ContainsFunc(labels, func(label job.Text) bool { return strings.Contains(strings.TrimRight(string(label), "0."), ".") }):
		return fmt.Errorf("the labels are %d different amounts, and a classifier needs classes", len(labels))
	}
	return nil
}
