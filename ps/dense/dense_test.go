package dense_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/pstest"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/dense"
)

func TestSlicesAlongAnyDimension(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		ctx := t.Context()
		rapid.Check(t, func(t *rapid.T) {
			var shape, from, to [3]int
			for d := range shape {
				shape[d] = rapid.SampledFrom([]int{1, 2, 5, 60}).Draw(t, "length")
				from[d] = rapid.IntRange(0, shape[d]).Draw(t, "from")
				to[d] = shape[d] - rapid.IntRange(0, shape[d]-from[d]).Draw(t, "left out")
			}
			var pushed []float32
			want := make([]float32, shape[0]*shape[1]*shape[2])
			for i := range want {
				if x, y, z := i/shape[2]/shape[1], i/shape[2]%shape[1], i%shape[2]; from[0] <= x && x < to[0] && from[1] <= y && y < to[1] && from[2] <= z && z < to[2] {
					want[i], pushed = float32(i+1), append(pushed, float32(i+1))
				}
			}
			table := ps.Table{Name: "t", Shape: shape[:], Compress: rapid.Bool().Draw(t, "compress")}
			whole, part := make([]float32, len(want)), make([]float32, len(pushed))
			check.OK(t, run(ctx, ps.Config{Workers: 1, Servers: rapid.IntRange(1, 4).Draw(t, "servers")}, func(w *ps.Worker) error {
				tensor := check.Must(dense.Declare(w, table))
				slice := tensor.Slice(2, from[2], to[2]).Slice(0, from[0], to[0]).Slice(1, from[1], to[1])
				return errors.Join(slice.Push(pushed), tensor.Pull(whole), slice.Pull(part))
			}))
			check.Equal(t, [2]bool{slices.Equal(whole, want), slices.Equal(part, pushed)}, [2]bool{true, true})
		})
	})
}

func TestEachRoundIsAveragedByItself(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		check.OK(t, run(t.Context(), ps.Config{Workers: 3, Servers: 2}, func(w *ps.Worker) error {
			tensor, got := check.Must(dense.Declare(w, ps.Table{Name: "t", Shape: []int{2}, Rule: ps.Mean})), make([]float32, 2)
			// Worker 2 leaves after the first round, and the mean is then that of two.
			for round := 0; round < 20 && (round == 0 || w.Index() < 2); round++ {
				mine, want := float32(10*round+w.Index()), 10*float32(round)+0.5
				if round == 0 {
					want = 1
				}
				if err := errors.Join(tensor.Push([]float32{mine, -mine}), w.EndRound(), tensor.Pull(got)); err != nil || got[0] != want || got[1] != -want {
					return fmt.Errorf("round %d gives %v and %w", round, got, err)
				}
			}
			return nil
		}))
	})
}

func Example() {
	err := ps.Run(context.Background(), ps.Config{Workers: 2, Servers: 2}, func(w *ps.Worker) error {
		weights, err := dense.Declare(w, ps.Table{Name: "weights", Shape: []int{2, 3}, Rule: ps.Mean})
		if err != nil {
			return err
		}
		mine, all := float32(w.Index()), make([]float32, weights.Size())
		lastColumn := weights.Slice(1, 2, 3)
		err = errors.Join(lastColumn.Push([]float32{mine, 10 * mine}), w.EndRound(), w.WaitRound(w.Context()), weights.Pull(all))
		if w.Index() == 0 {
			fmt.Println(all, weights.Slice(1, 2, 4).Pull(all))
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// [0 0 0.5 0 0 5] weights of shape [2 3] has no slice 2:4 along dimension 1
	// <nil>
}
