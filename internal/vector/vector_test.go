package vector

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
)

func near[T any](t check.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-4, 1e-4)); diff != "" {
		t.Fatalf("wrong value (-want +got):\n%s", diff)
	}
}

func draw(t *rapid.T) (*rand.Rand, func(n int, least, most float32) []float32) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	return random, func(n int, least, most float32) (values []float32) {
		for range n {
			values = append(values, least+(most-least)*random.Float32())
		}
		return values
	}
}

func TestLinearLoopsAgreeWithThePortableOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random, between := draw(t)
		const rows = 50
		stride, used := Cells*(1+random.IntN(3)), random.IntN(30)
		cells := between(rows*stride, 0, 3)
		for row := range rows {
			cells[row*stride+ACell] -= 1.5
			cells[row*stride+CountCell] = []float32{0, 2, MaxCount}[random.IntN(3)]
			cells[row*stride+SumCell] = cells[row*stride+CountCell] * []float32{1, 1, 1, 1e-9}[random.IntN(4)]
		}
		features, values := make([]uint32, Padded(used)), between(Padded(used), -2, 2)
		for i, feature := range random.Perm(rows - 1)[:used] {
			features[i] = uint32(feature + 1)
		}
		got, want := make([]Group, len(features)/Lanes), make([]Group, len(features)/Lanes)
		times := float32(random.IntN(3))
		Prefetch(cells, stride, features)
		Load(got, cells, stride, features, values, times)
		load(want, cells, stride, features, values, times)
		near(t, got, want)
		for i := range want { // a sum of huge terms is all rounding
			want[i].X = [Lanes]float32(between(Lanes, -2, 2))
		}
		copy(got, want)

		s := between(6, 0.1, 1)
		settings := &FTRL{s[0], s[1], s[2], s[3], s[4], s[5]}
		near(t, Weigh(got, features, settings), weigh(want, features, settings))
		Step(got, s[0], 2)
		step(want, s[0], 2)
		Add(got, s[1], s[2])
		add(want, s[1], s[2])
		near(t, got, want)
		three := func(a, b, c float32) [3]float32 { return [3]float32{a, b, c} }
		near(t, three(Products(got)), three(products(want)))

		stored := slices.Clone(cells)
		Store(want, stored, stride, features)
		store(want, cells, stride, features)
		check.Equal(t, stored[stride:], cells[stride:])
	})
}

func TestFactorLoopsAgreeWithThePortableOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random, between := draw(t)
		width, s := Lanes*(2+random.IntN(5)), between(12, 0, 0.2)
		users, items := between(5*width, 0, 0.4), between(4*width, 0, 0.4)
		ratings := make([]Rating, random.IntN(20))
		for i := range ratings {
			ratings[i] = Rating{random.Uint32N(5), random.Uint32N(4), 40 * random.Float32()}
		}
		settings := &Descent{[2]float32(s), [2]float32(s[2:]), [2]float32(s[4:]), [2]float32{1, 2}, s[8], s[9], s[10], s[11]}
		wantUsers, wantItems := slices.Clone(users), slices.Clone(items)
		near(t, Factorize(users, items, width, ratings, settings, 1), factorize(wantUsers, wantItems, width, ratings, settings, 1))
		near(t, [][]float32{users, items}, [][]float32{wantUsers, wantItems})

		rows, by := Panel*random.IntN(4), between(1+random.IntN(40), -1, 1)
		panels, got, want := between(rows*len(by), -1, 1), between(rows, 0, 1), between(rows, 0, 1)
		Scores(got, panels, by)
		scores(want, panels, by)
		near(t, got, want)
	})
}

func TestIndicesAgreeWithThePortableOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random, _ := draw(t)
		var text []byte
		for index := 0; index < 1e9; index += 1 + random.IntN(1+index) {
			text = fmt.Appendf(text, " %d:1", index)
		}
		text[random.IntN(len(text))] = ":1 \n0/x\xb0"[random.IntN(8)]
		text = append(text, make([]byte, 100)...)
		got, want, least := make([]uint64, 100), make([]uint64, 100), uint64(random.IntN(8)/7)
		count, length := Indices(got, text, least)
		wantCount, wantLength := indices(want, text, least)
		check.Equal(t, []any{got, count, length}, []any{want, wantCount, wantLength})
	})
}
