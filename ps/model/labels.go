package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urmia/urmia/job"
)

// MaxClasses bounds a classifier's labels.
const MaxClasses = 1000

// Labels has one spelling of each class.
type Labels []job.Text

// A class is what a label means: "+1" and "1.0" are the same, and so are "true" and "TRUE".
type class struct {
	word   string
	number float64
}

func classOf(spelling job.Text) class {
	if number, err := strconv.ParseFloat(string(spelling), 64); err == nil && !math.IsNaN(number) {
		return class{number: number}
	}
	return class{word: strings.ToLower(string(spelling))}
}

// Index returns the place of a label's class, or -1.
func (l Labels) Index(spelling job.Text) int {
	wanted := classOf(spelling)
	return slices.IndexFunc(l, func(label job.Text) bool { return classOf(label) == wanted })
}

// With adds the classes of some spellings, and puts numbers first and all in ascending order.
func (l Labels) With(spellings ...job.Text) Labels {
	all := slices.Concat(l, slices.Sorted(slices.Values(spellings)))
	slices.SortStableFunc(all, func(a, b job.Text) int {
		x, y := classOf(a), classOf(b)
		return cmp.Or(cmp.Compare(x.word, y.word), cmp.Compare(x.number, y.number))
	})
	return slices.CompactFunc(all, func(a, b job.Text) bool { return classOf(a) == classOf(b) })
}

// Words returns how many of the labels are not numbers.
func (l Labels) Words() (count int) {
	for _, label := range l {
		count += min(len(classOf(label).word), 1)
	}
	return count
}

// Vectors returns how many weights a feature has.
func (l Labels) Vectors() int {
	if len(l) <= 2 {
		return 1
	}
	return len(l)
}

// CheckLabel refuses what is more likely a missing label than a class.
func CheckLabel(spelling job.Text) error {
	if number, err := strconv.ParseFloat(string(spelling), 64); err == nil && (math.IsNaN(number) || math.IsInf(number, 0)) || len(spelling) > 256 {
		return fmt.Errorf("%.40q is not a label", string(spelling))
	}
	return nil
}

// Softmax turns the log odds of Labels.Vectors into probabilities.
func Softmax(scores []float64) {
	if len(scores) == 1 {
		scores[0] = 1 / (1 + math.Exp(-scores[0]))
		return
	}
	most, sum := slices.Max(scores), 0.0
	for i, score := range scores {
		scores[i] = math.Exp(score - most)
		sum += scores[i]
	}
	for i := range scores {
		scores[i] /= sum
	}
}

// Likelihood returns a class's probability after Softmax. It is above 0, so that a loss is finite.
func Likelihood(probabilities []float64, class int) float64 {
	const least = 1e-15
	if len(probabilities) > 1 {
		return max(probabilities[class], least)
	}
	return max(math.Abs(float64(1-class)-probabilities[0]), least)
}
