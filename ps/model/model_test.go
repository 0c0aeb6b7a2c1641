package model

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/ps/records"
)

func saved(m Model) []byte {
	var file bytes.Buffer
	if err := m.Write(&file); err != nil {
		panic(err)
	}
	return file.Bytes()
}

// linear gives feature 1 odds of 3 to 1 for spam.
var linear = Model{Meta: Meta{Learner: Logistic, Labels: Labels{"ham", "spam"}}, Linear: Linear{IDs: []uint64{1}, Weights: []float64{math.Log(3)}, Bias: []float64{0}}}

// factors rates the items a to d at 1 to 4 for ann, who has seen d, and at 4 to 1 for bob.
var factors = Model{
	Meta:       Meta{Learner: MF, Settings: Settings{Rank: 1}, Ratings: Moments{Mean: 2.5, Least: 1, Most: 4}},
	Users:      Side{Names: []byte("ann\nbob\n"), Factors: []float32{1, -1}, Bias: []float32{0, 0}},
	Items:      Side{Names: []byte("a\nb\nc\nd\n"), Factors: []float32{-1.5, -0.5, 0.5, 1.5}, Bias: make([]float32, 4)},
	SeenStarts: []int64{0, 1, 1}, Seen: []uint32{3},
}

func metrics(m Model, text string, top int) string {
	var words []string
	for _, metric := range check.Must(check.Must(Open(saved(m))).Eval(records.Texts(text), top, 2)) {
		words = append(words, metric.Name+" "+metric.String())
	}
	return strings.Join(words, ", ")
}

func TestMetrics(t *testing.T) {
	// The probabilities are 3/4, 3/4, 1/4 and 9/10. Of four pairs, one is a tie and three are in order.
	check.Equal(t, metrics(linear, "spam 1:1\nham 1:1\nham 1:-1\nSPAM 1:2\n", 0),
		fmt.Sprintf("rows 4, accuracy 0.75000, log loss %.5f, AUC 0.87500", -math.Log(0.75*0.25*0.75*0.9)/4))
	// Ann's list is c, b, and bob's a, b.
	check.Equal(t, metrics(factors, "ann b 2\nann a 3\nbob d 1\nbob c 2\n", 2),
		fmt.Sprintf("rows 4, RMSE 1.0000, users 2, hit rate@2 0.50000, nDCG@2 %.5f", 1/math.Log2(3)/(1+1/math.Log2(3))/2))
	_, err := check.Must(Open(saved(linear))).Eval(records.Texts("ham\n1 1:1\n"), 0, 1)
	check.Fails(t, err, `text1:2: the label "1"`)
}

func TestPredictionsComeInOrderUpToABadRow(t *testing.T) {
	var rows, want, got strings.Builder
	for i := range 150_000 {
		fmt.Fprintf(&rows, "1:%d 2:5\n", i%3-1)
		want.WriteString([]string{"ham\t0.250000\n", "ham\t0.500000\n", "spam\t0.750000\n"}[i%3])
	}
	err := check.Must(Open(saved(linear))).Predict(&got, records.Texts(rows.String()+"1:x\n"+rows.String()), 4)
	check.Fails(t, err, "text1:150001")
	check.Equal(t, got.String() == want.String(), true)
}

func TestRowsForAnotherModelAreAnError(t *testing.T) {
	m, strange := check.Must(Open(saved(linear))), strings.Repeat("red green\n", 500)
	check.Fails(t, m.Predict(io.Discard, records.Texts(strange), 2), "knows none")
	check.OK(t, m.Predict(io.Discard, records.Texts(strange, "1:1\n"), 2))
	check.OK(t, m.Predict(io.Discard, records.Texts("red green\n"), 2))
}

func TestRecommendationsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, items, top := factors, rapid.IntRange(4, 150).Draw(t, "items"), rapid.IntRange(1, 40).Draw(t, "top")
		small := rapid.Map(rapid.IntRange(-9, 9), func(n int) float32 { return float32(n) })
		m.Items = Side{Factors: rapid.SliceOfN(small, items, items).Draw(t, "factors"), Bias: rapid.SliceOfN(small, items, items).Draw(t, "biases")}
		var all []int
		for item := range items {
			if m.Items.Names = fmt.Appendln(m.Items.Names, item); item != 3 {
				all = append(all, item)
			}
		}
		score := func(item int) float32 { return 2.5 + m.Items.Factors[item] + m.Items.Bias[item] }
		slices.SortStableFunc(all, func(a, b int) int { return cmp.Compare(score(b), score(a)) })
		var got, want strings.Builder
		for _, item := range all[:min(top, len(all))] {
			fmt.Fprintf(&want, "ann\t%d\t%f\n", item, score(item))
		}
		check.Must(check.Must(Open(saved(m))).Recommend(&got, []string{"ann"}, top, 2))
		check.Equal(t, got.String(), want.String())
	})
}

func TestAFlippedByteIsNoticed(t *testing.T) {
	file := saved(factors)
	for at := range file {
		damaged := bytes.Clone(file)
		damaged[at] ^= 0x10
		if m, err := Read(damaged); err == nil { // the archive has bytes that mean nothing
			check.Equal(t, saved(*m), file)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(saved(linear))
	f.Add(saved(factors))
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := Open(file); err == nil {
			check.OK(t, m.Predict(io.Discard, records.Texts("1 2\n"), 1))
		}
	})
}
