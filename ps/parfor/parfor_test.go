package parfor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/pstest"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/dense"
	"github.com/urmia/urmia/ps/parfor"
)

func TestEachIndexOfEachLoopRunsOnce(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		check.OK(t, run(t.Context(), ps.Config{Workers: 3, Servers: 2}, func(w *ps.Worker) error {
			for _, size := range []int{1000, 1, 7} {
				loop, name, got := parfor.New(w), fmt.Sprint("visits", size), make([]float32, size)
				visits := check.Must(loop.Result(name, ps.Sum, size))
				counts, err := loop.Run(-5, size-5, func(i int) error {
					visits.Put(1, i+5)
					return nil
				})
				err = errors.Join(err, check.Must(dense.Open(w, name)).Pull(got))
				if err != nil || counts.Iterations != size || counts.Tasks > 50 || slices.Min(got) != 1 || slices.Max(got) != 1 {
					return fmt.Errorf("%+v, %v and %w", counts, got, err)
				}
			}
			return nil
		}))
	})
}

func TestOnlyTwoIterationsThatWriteOneCellAreAnError(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		write := func(cellOf func(int) int) error {
			return run(t.Context(), ps.Config{Workers: 2, Servers: 2}, func(w *ps.Worker) error {
				loop := parfor.New(w)
				out := check.Must(loop.Result("out", ps.Once, 10))
				_, err := loop.Run(0, 10, func(i int) error {
					out.Put(0, cellOf(i))
					out.Put(1, cellOf(i))
					return nil
				})
				return err
			})
		}
		check.OK(t, write(func(i int) int { return i }))
		check.Fails(t, write(func(i int) int { return min(i, 8) }), "out: key 8 was written twice")
		check.Fails(t, write(func(i int) int { return i + 1 }), "iteration 9", "no cell [10]")
	})
}

func Example() {
	_ = ps.Run(context.Background(), ps.Config{Workers: 2}, func(w *ps.Worker) error {
		loop := parfor.New(w)
		squares, err := loop.Result("squares", ps.Once, 6)
		if err != nil {
			return err
		}
		counts, err := loop.Run(0, 6, func(i int) error {
			squares.Put(float32(i*i), i)
			return nil
		})
		if err != nil || w.Index() > 0 {
			return err
		}
		tables, err := w.Save()
		fmt.Println(counts.Iterations, tables[0].Values)
		return err
	})
	// Output: 6 [0 1 4 9 16 25]
}
