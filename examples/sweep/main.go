// Command sweep tries a grid of learning rates and momenta on a narrow valley, in parallel.
//
//	urmia run -t ./sweep -s sweep --workers 4 --save sweep.npz
//
// The model has the tensors loss, with a cell for each trial, and converged, which counts the
// trials that reached the bottom for each momentum.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"

	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/parfor"
)

const rates, momenta = 40, 10

// descend returns how high gradient descent ends on x² + 25y².
func descend(rate, momentum float64) float64 {
	x, y, dx, dy := 1.0, 1.0, 0.0, 0.0
	for range 100 {
		dx, dy = momentum*dx-rate*2*x, momentum*dy-rate*50*y
		x, y = x+dx, y+dy
	}
	return min(x*x+25*y*y, 1e9)
}

func work(w *ps.Worker) error {
	loop := parfor.New(w)
	loss, lossErr := loop.Result("loss", ps.Once, rates, momenta)
	converged, convergedErr := loop.Result("converged", ps.Sum, momenta)
	if err := errors.Join(lossErr, convergedErr); err != nil {
		return err
	}
	counts, err := loop.Run(0, rates*momenta, func(i int) error {
		rate, momentum := i/momenta, i%momenta
		height := descend(float64(rate+1)/1000, float64(momentum)/momenta)
		if loss.Put(float32(height), rate, momentum); height < 1e-6 {
			converged.Put(1, momentum)
		}
		return nil
	})
	if err == nil && w.Index() == 0 {
		fmt.Printf("%d trials in %d tasks\n", counts.Iterations, counts.Tasks)
	}
	return err
}

func main() {
	if err := ps.Run(context.Background(), ps.Config{Workers: runtime.NumCPU()}, work); err != nil {
		log.Fatal(err)
	}
}
