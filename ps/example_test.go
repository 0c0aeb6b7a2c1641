package ps_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/urmia/urmia/ps"
)

func Example() {
	err := ps.Run(context.Background(), ps.Config{Workers: 3, Servers: 2}, func(w *ps.Worker) error {
		counts, err := w.Declare(ps.Table{Name: "counts"})
		if err != nil {
			return err
		}
		keys, total := []uint64{42}, make([]float32, 1)
		if err = errors.Join(counts.Push(keys, []float32{1}), w.EndRound(), counts.Pull(keys, total)); w.Index() == 0 {
			fmt.Println("after one round:", total[0])
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// after one round: 3
	// <nil>
}

// Workers push gradients, and the servers take the steps: here, towards the bottom of (x-3)².
func ExampleRule() {
	err := ps.Run(context.Background(), ps.Config{}, func(w *ps.Worker) error {
		model, err := w.Declare(ps.Table{Name: "x", Rule: ps.Adam, Rate: 0.1})
		key, x := []uint64{0}, make([]float32, 1)
		for i := 0; i < 300 && err == nil; i++ {
			err = errors.Join(model.Push(key, []float32{2 * (x[0] - 3)}), model.Pull(key, x))
		}
		fmt.Printf("%.2f\n", x[0])
		return err
	})
	fmt.Println(err)
	// Output:
	// 3.00
	// <nil>
}

func ExampleGatherValues() {
	_ = ps.Run(context.Background(), ps.Config{Workers: 3}, func(w *ps.Worker) error {
		squares, err := ps.GatherValues(w, w.Index()*w.Index())
		if w.Index() == 0 {
			fmt.Println(squares)
		}
		return err
	})
	// Output: [0 1 4]
}

func ExampleShared() {
	_ = ps.Run(context.Background(), ps.Config{Workers: 4}, func(w *ps.Worker) error {
		_, err := ps.Shared(w.Agent(), "vocabulary", func() ([]string, error) {
			fmt.Println("loading")
			return []string{"a", "b"}, nil
		})
		return err
	})
	// Output: loading
}

func ExampleAgent_Buffer() {
	_ = ps.Run(context.Background(), ps.Config{}, func(w *ps.Worker) error {
		impatient, cancel := context.WithCancel(w.Context())
		_, release, _ := w.Agent().Buffer(impatient, 1000)
		_, _, _ = w.Agent().Buffer(impatient, 1000)
		cancel()
		_, _, err := w.Agent().Buffer(impatient, 1000)
		fmt.Println("a third:", err)
		release()
		buffer, _, err := w.Agent().Buffer(w.Context(), 10)
		fmt.Println(len(buffer), cap(buffer) >= 1000)
		return err
	})
	// Output:
	// a third: context canceled
	// 10 true
}

func ExampleWorker_Save() {
	_ = ps.Run(context.Background(), ps.Config{Workers: 2, Servers: 2}, func(w *ps.Worker) error {
		highest, err := w.Declare(ps.Table{Name: "highest", Rule: ps.Max})
		if err == nil {
			err = highest.Push([]uint64{9, 4}, []float32{float32(w.Index()), 0.5})
		}
		if err != nil || w.Index() > 0 {
			return err
		}
		tables, err := w.Save()
		fmt.Println(tables[0].Table, tables[0].Keys, tables[0].Values)
		return err
	})
	// Output: highest (rows of 1, max) [4 9] [0.5 1]
}

func ExampleWorker_Status() {
	_ = ps.Run(context.Background(), ps.Config{}, func(w *ps.Worker) error {
		rows, err := w.Declare(ps.Table{Name: "rows", Shape: []int{10}})
		if err == nil {
			err = errors.Join(rows.PushSpans([]ps.Span{{First: 2, Count: 3}}, []float32{1, 2, 3}), w.EndRound(), w.WaitRound(w.Context()))
		}
		status, statusErr := w.Status()
		fmt.Printf("%+v\n", status)
		return errors.Join(err, statusErr)
	})
	// Output: {Started:true Round:1 Ready:true Tables:[rows ([10], sum)] Pushes:1 Pulls:0}
}
