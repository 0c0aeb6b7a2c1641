package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps/records"
)

// A Metric is one measure of a model.
type Metric struct {
	Name  string
	Value float64
}

// String returns the value: a count as it is, and a measure to five digits.
func (m Metric) String() string {
	if m.Name == "rows" || m.Name == "users" || strings.HasPrefix(m.Name, "unknown ") {
		return fmt.Sprintf("%.0f", m.Value)
	}
	return fmt.Sprintf("%#.5g", m.Value)
}

var errNoRows = errors.New("there are no rows to score")

// Eval measures the model on rows that it has not seen. With top above 0 it also measures how a
// factorization's first so many recommendations find the rows' items.
func (p *Predictor) Eval(inputs records.Inputs, top, goroutines int) ([]Metric, error) {
	if p.Learner == MF {
		return p.evalRatings(inputs, top, goroutines)
	}
	var rows, right, loss, strangers float64
	var byClass [2][]float64
	classes := map[string]int{}
	err := p.each(inputs, records.Scoring, goroutines, func(*batch) {}, func(b *batch) error {
		for row, label := range b.Labels {
			class, known := classes[string(label)]
			if !known {
				if class = p.Labels.Index(job.Text(label)); class < 0 && len(p.Labels) == 2 || len(classes) > 16*MaxClasses {
					return b.ErrorAt(row, fmt.Errorf("the label %.40q is not one of the model's, %.40q", label, p.Labels[:2]))
				}
				classes[string(label)] = class
			}
			scores := b.scores[row*len(p.Bias):][:len(p.Bias)]
			predicted, shown := likeliest(scores)
			if rows++; class < 0 {
				strangers++
				continue
			} else if predicted == class {
				right++
			}
			if loss -= math.Log(Likelihood(scores, class)); len(scores) == 1 {
				byClass[class] = append(byClass[class], shown)
			}
		}
		return nil
	})
	if err == nil && rows == strangers {
		err = errNoRows
	}
	metrics := []Metric{{"rows", rows}, {"accuracy", right / rows}, {"log loss", loss / (rows - strangers)}}
	if len(byClass[0]) > 0 && len(byClass[1]) > 0 {
		metrics = append(metrics, Metric{"AUC", areaUnderCurve(byClass[0], byClass[1])})
	} else if strangers > 0 {
		metrics = append(metrics, Metric{"unknown labels", strangers})
	}
	return metrics, err
}

// areaUnderCurve returns how often a positive row scores above a negative one. A tie counts half.
func areaUnderCurve(negative, positive []float64) (area float64) {
	slices.Sort(negative)
	slices.Sort(positive)
	below, notAbove := 0, 0
	for _, score := range positive {
		for below < len(negative) && negative[below] < score {
			below++
		}
		for notAbove < len(negative) && negative[notAbove] <= score {
			notAbove++
		}
		area += float64(below+notAbove) / 2
	}
	return area / float64(len(negative)) / float64(len(positive))
}

func (p *Predictor) evalRatings(inputs records.Inputs, top, goroutines int) ([]Metric, error) {
	var rows, squares float64
	unknown := []Metric{{Name: "unknown users"}, {Name: "unknown items"}} // rows with one
	users := records.NewVocabulary()
	var wanted [][]uint64 // items, by user
	err := p.each(inputs, records.Scoring, goroutines, func(*batch) {}, func(b *batch) error {
		var user [1]uint32
		for i, value := range b.Values {
			for side := range unknown {
				if b.numbers[side*len(b.Values)+i] == 0 {
					unknown[side].Value++
				}
			}
			miss := float64(value) - b.scores[i]
			if rows, squares = rows+1, squares+miss*miss; top > 0 && (value > 0 || !p.Settings.Implicit) {
				if users.Number(b.Keys[2*i:][:1], user[:], nil); int(user[0]) > len(wanted) {
					wanted = append(wanted, nil)
				}
				wanted[user[0]-1] = append(wanted[user[0]-1], b.Keys[2*i+1])
			}
		}
		return nil
	})
	if err != nil || rows == 0 {
		return nil, cmp.Or(err, errNoRows)
	}
	metrics := []Metric{{"rows", rows}}
	if !p.Settings.Implicit {
		metrics = append(metrics, Metric{"RMSE", math.Sqrt(squares / rows)})
	}
	metrics = append(metrics, slices.DeleteFunc(unknown, func(m Metric) bool { return m.Value == 0 })...)
	if len(wanted) == 0 {
		return metrics, nil
	}
	var hits, gains float64
	err = p.recommendEach(users.Keys[1:], top, goroutines, func(user int, best []choice) error {
		slices.Sort(wanted[user])
		items, gain, ideal := slices.Compact(wanted[user]), 0.0, 0.0
		for place := range min(top, len(items)) {
			ideal += discount(place)
		}
		for place, c := range best {
			if _, hit := slices.BinarySearch(items, p.items.Keys[c.item+1]); hit {
				gain += discount(place)
			}
		}
		if gains += gain / ideal; gain > 0 {
			hits++
		}
		return nil
	})
	count := float64(len(wanted))
	return append(metrics, Metric{"users", count}, Metric{fmt.Sprint("hit rate@", top), hits / count}, Metric{fmt.Sprint("nDCG@", top), gains / count}), err
}

func discount(place int) float64 { return 1 / math.Log2(float64(place+2)) }
