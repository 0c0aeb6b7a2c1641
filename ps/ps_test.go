package ps_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/pstest"
	"github.com/urmia/urmia/ps"
)

func TestEveryPushAppliesOnceAndStalenessHolds(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		ctx := t.Context()
		rapid.Check(t, func(t *rapid.T) {
			// Workers have different numbers of rounds, some none: finished ones must leave the barrier.
			rounds := rapid.SliceOfN(rapid.IntRange(0, 6), 1, 4).Draw(t, "rounds")
			keys := append(rapid.SliceOfNDistinct(rapid.Uint64Range(1, 50), 0, 10, rapid.ID).Draw(t, "keys"), 0, math.MaxUint64)
			config := ps.Config{
				Workers: len(rounds),
				Servers: rapid.IntRange(1, 3).Draw(t, "servers"), Staleness: rapid.IntRange(0, 2).Draw(t, "staleness"),
			}
			table := ps.Table{Name: "t", Width: len(rounds), Compress: rapid.Bool().Draw(t, "compress")}
			if rapid.Bool().Draw(t, "flat") {
				keys[len(keys)-1], table.Shape = 51, []int{52}
			}
			var final ps.Saved
			check.OK(t, run(ctx, config, func(w *ps.Worker) error {
				rows := check.Must(w.Declare(table))
				// Column i of each row counts the rounds of worker i.
				seen, mine := make([]float32, len(keys)*len(rounds)), make([]float32, len(keys)*len(rounds))
				for i := range keys {
					mine[i*len(rounds)+w.Index()] = 1
				}
				for round := range rounds[w.Index()] {
					if err := rows.Pull(keys, seen); err != nil {
						return err
					}
					for i, count := range seen {
						other := i % len(rounds)
						if int(count) < min(round-config.Staleness, rounds[other]) || other == w.Index() && int(count) != round {
							return fmt.Errorf("in round %d, worker %d saw %v rounds of worker %d", round, w.Index(), count, other)
						}
					}
					if err := errors.Join(rows.Push(keys, mine), w.EndRound()); err != nil {
						return err
					}
				}
				if w.Index() == 0 {
					final = check.Must(w.Save())[0]
				}
				return nil
			}))
			for _, key := range keys {
				at, found := slices.BinarySearch(final.Keys, key)
				if table.Shape != nil {
					at, found = int(key), true
				}
				check.Equal(t, found, table.Shape != nil || slices.Max(rounds) > 0)
				for worker := 0; found && worker < len(rounds); worker++ {
					check.Equal(t, int(final.Values[at*len(rounds)+worker]), rounds[worker])
				}
			}
		})
	})
}

func TestGatherGivesEveryoneEachItem(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		check.OK(t, run(t.Context(), ps.Config{Workers: 3, Servers: 2}, func(w *ps.Worker) error {
			for round := range 20 {
				items, err := w.Gather(fmt.Append(nil, w.Index(), round))
				if want := fmt.Sprintf("[0 %[1]d 1 %[1]d 2 %[1]d]", round); err != nil || fmt.Sprintf("%s", items) != want {
					return fmt.Errorf("got %s and %w, want %s", items, err, want)
				}
			}
			return nil
		}))
	})
}

func TestAThousandTinyTrainingsEnd(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		config := ps.Config{Workers: 2, Servers: 1}
		for range 1000 {
			check.OK(t, run(t.Context(), config, func(w *ps.Worker) error {
				return check.Must(w.Declare(ps.Table{Name: "t"})).Push([]uint64{1}, []float32{1})
			}))
		}
	})
}

func TestAFailedWorkerReleasesTheOthers(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		err := run(t.Context(), ps.Config{Workers: 2, Servers: 1}, func(w *ps.Worker) error {
			if w.Index() == 0 {
				rows := check.Must(w.Declare(ps.Table{Name: "t", Shape: []int{5}}))
				return rows.Push([]uint64{7}, []float32{1})
			}
			_, err := w.Gather(nil)
			return err
		})
		check.Fails(t, err, "table t has 5 keys, and 7 is not one")
	})
}

func TestADeadServerIsAnErrorAndNoHang(t *testing.T) {
	serverCtx, kill := context.WithCancel(t.Context())
	defer kill()
	err := pstest.OverTCP(serverCtx)(t.Context(), ps.Config{Workers: 2, Servers: 1}, func(w *ps.Worker) error {
		if w.Index() == 0 {
			kill()
			<-w.Context().Done()
		}
		_, err := w.Gather(nil)
		return err
	})
	check.Is(t, err, ps.ErrServerLost)
}

func TestOptimizersFollowTheirFormulas(t *testing.T) {
	// Gradients of 3 and then 4, at a rate of 0.5.
	adam := -0.5 - 0.5*(0.67/0.19)/math.Sqrt((0.999*0.009+0.016)/0.001999)
	for rule, want := range map[ps.Rule]float64{ps.SGD: -3.5, ps.AdaGrad: -0.5 - 0.5*4/5, ps.Adam: adam} {
		check.OK(t, ps.Run(t.Context(), ps.Config{}, func(w *ps.Worker) error {
			rows, got := check.Must(w.Declare(ps.Table{Name: "t", Rule: rule, Rate: 0.5})), make([]float32, 1)
			err := rows.Push([]uint64{9}, []float32{3})
			// The table grows in between, and the optimizer's state moves with its row.
			for key := range uint64(1000) {
				err = errors.Join(err, rows.Push([]uint64{100 + key}, []float32{1}))
			}
			err = errors.Join(err, rows.Push([]uint64{9}, []float32{4}), rows.Pull([]uint64{9}, got))
			if math.Abs(float64(got[0])-want) > 1e-5 {
				return fmt.Errorf("%s gives %v, not %v", rule, got[0], want)
			}
			return err
		}))
	}
}

func TestAWaitEndsWithItsContextAndTheWorkerGoesOn(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		gaveUp := make(chan struct{})
		check.OK(t, run(t.Context(), ps.Config{Workers: 2, Servers: 2}, func(w *ps.Worker) error {
			if w.Index() == 1 {
				<-gaveUp
				return w.EndRound()
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			err, status := errors.Join(w.EndRound(), w.WaitRound(ctx)), check.Must(w.Status())
			if close(gaveUp); !errors.Is(err, context.DeadlineExceeded) || status.Ready || status.Round != 0 || !status.Started {
				return fmt.Errorf("the wait gave %w, and the status is %+v", err, status)
			}
			if err, status = w.WaitRound(t.Context()), check.Must(w.Status()); !status.Ready || status.Round != 1 {
				return fmt.Errorf("the status is %+v", status)
			}
			return err
		}))
	})
}

func TestSavedTablesAreThereFromTheStart(t *testing.T) {
	saved := []ps.Saved{
		{Table: ps.Table{Name: "flat", Width: 2, Shape: []int{2}, Rule: ps.Sum}, Values: []float32{1, 2, 3, 4}},
		{Table: ps.Table{Name: "hashed", Width: 1, Rule: ps.Sum}, Keys: []uint64{0, 5, math.MaxUint64}, Values: []float32{7, 8, 9}},
	}
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		var again []ps.Saved
		var unknown, different error
		check.OK(t, run(t.Context(), ps.Config{Workers: 1, Servers: 3, Saved: saved}, func(w *ps.Worker) (err error) {
			_, unknown = w.Open("other")
			_, different = w.Declare(ps.Table{Name: "flat"})
			check.Must(w.Open("hashed"))
			again, err = w.Save()
			return err
		}))
		check.Equal(t, again, saved)
		check.Fails(t, unknown, `no table "other"`)
		check.Fails(t, different, "saved with width 2")
	})
}

func TestMistakesAreErrorsAndNoHangs(t *testing.T) {
	key, one := []uint64{0}, []float32{1}
	for want, work := range map[string]func(*ps.Worker, *ps.Rows) error{
		"wait for each other": func(w *ps.Worker, rows *ps.Rows) error {
			if w.Index() == 0 {
				_, err := w.Gather(nil)
				return err
			}
			return errors.Join(w.EndRound(), rows.Pull(key, make([]float32, 1)))
		},
		"no round ever ended": func(_ *ps.Worker, rows *ps.Rows) error { return errors.Join(rows.Push(key, one), rows.Push(key, one)) },
		"has NaN in it": func(w *ps.Worker, rows *ps.Rows) (err error) {
			if err = rows.Push(key, []float32{float32(math.NaN())}); w.Index() == 0 {
				_, err = w.Save()
			}
			return err
		},
	} {
		pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
			check.Fails(t, run(t.Context(), ps.Config{Workers: 2, Servers: 1}, func(w *ps.Worker) error {
				return work(w, check.Must(w.Declare(ps.Table{Name: "t", Shape: []int{1}, Rule: ps.Mean})))
			}), want)
		})
	}
}

type idleService struct{}

func (idleService) Receive(int, ps.Parcel) error { return nil }
func (idleService) Close() error                 { return nil }

func TestARelayBlamesTheServerThatItsChildWaitsFor(t *testing.T) {
	alive, kill := context.WithCancel(t.Context())
	defer kill()
	ours, theirs := net.Pipe()
	config := ps.Config{Workers: 1, Servers: 1, Service: func(ps.Config, int, func(int, ps.Parcel)) (ps.Service, error) { return idleService{}, nil }}
	child := ps.Agent{Config: config, Workers: 1, Dial: func(context.Context, int) (io.ReadWriteCloser, error) { return theirs, nil }}
	ended := make(chan error, 1)
	go func() {
		ended <- child.Run(t.Context(), func(w *ps.Worker) error {
			mailbox, err := w.Listen()
			_, gatherErr := w.Gather(nil)
			kill()
			_, waitErr := mailbox.Wait(t.Context())
			return errors.Join(err, gatherErr, waitErr)
		})
	}()
	check.Is(t, pstest.OverTCP(alive)(t.Context(), config, func(w *ps.Worker) error { return w.Relay(ours) }), ps.ErrServerLost)
	check.Is(t, check.Receive(t, ended), ps.ErrServerLost)
}
