package model

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/urmia/urmia/ps/records"
)

// Measure names the loss that the learner reports.
func (m *Meta) Measure() string {
	return map[string]string{Logistic: "log loss", PA: "hinge loss", MF: "RMSE"}[m.Learner]
}

// Facts describes the model for people.
func (m *Model) Facts() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		more, s := true, m.Settings
		tell := func(matters bool, name string, value any) { more = more && (!matters || yield(name, value)) }
		if len(m.Labels) == 2 {
			tell(true, "positive class", m.Labels[1])
			tell(true, "negative class", m.Labels[0])
		}
		tell(len(m.Labels) > 2, "classes", strings.Trim(fmt.Sprint(m.Labels), "[]"))
		tell(s.Label != "", "label column", s.Label)
		tell(s.Label != "", "columns", records.DescribeColumns(s.Columns))
		tell(m.Learner != MF, "features", len(m.IDs))
		tell(s.L1 > 0, "weights other than 0", len(slices.DeleteFunc(slices.Clone(m.Weights), func(weight float64) bool { return weight == 0 })))
		tell(m.Learner == MF, "users", len(m.Users.Bias))
		tell(m.Learner == MF, "items", len(m.Items.Bias))
		tell(m.Learner == MF, "rank", s.Rank)
		tell(m.Learner == MF && !s.Implicit, "mean rating", fmt.Sprintf("%.5g", m.Ratings.Mean))
		tell(s.Implicit, "implicit", fmt.Sprintf("with %d negatives", s.Negatives))
		tell(s.Variant != "", "variant", s.Variant)
		tell(s.Rate > 0, "rate", s.Rate)
		tell(s.L1 > 0, "l1", s.L1)
		tell(s.AutoL2, "l2", "auto")
		tell(!s.AutoL2 && s.L2 > 0, "l2", s.L2)
		tell(true, "seed", s.Seed)
		tell(true, "rows", m.Rows)
		tell(true, "epochs", m.Epochs)
		tell(true, "training "+m.Measure(), fmt.Sprintf("%.4f", m.Loss))
		if m.Holdout != nil {
			tell(true, "held-out "+m.Measure(), fmt.Sprintf("%.4f", *m.Holdout))
		}
	}
}
