package logic_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/pstest"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/logic"
)

type (
	program     = logic.Program[int, int, int, int]
	worker      = logic.Worker[int, int, int]
	workerLogic = logic.WorkerLogic[int, int, int]
	store       = logic.Store[int, int, int]
)

func plus(a, b int) int { return a + b }

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

// outputs runs a program, and returns what it emitted, in order.
func outputs(t *testing.T, run pstest.Transport, p program, config ps.Config) (all []string, err error) {
	p.Output = func(value any) { all = append(all, fmt.Sprint(value)) }
	var work func(*ps.Worker) error
	config.Service, work = p.Parts()
	err = run(t.Context(), config, work)
	return all, err
}

func TestALoadComesBeforeEveryPush(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		hashed := store{Init: func(key int) int { return -key }, Update: plus, EmitAtClose: true}
		for _, server := range []store{hashed, logic.Flat(hashed, 0, 50)} {
			got, err := outputs(t, run, program{
				Records: logic.Deal(slices.Repeat(upTo(51), 3)), Server: server.Open, Merge: plus, BatchSize: 7, Partition: logic.ByRange(0, 50),
				Worker: func(w *worker) workerLogic {
					return workerLogic{OnRecord: func(key int) { w.Push(key, 1) }, Load: func() {
						for key := w.Index(); key < 50 && w.Index() < 3; key += 3 { // the fourth loads nothing
							w.Load(key, 10*key)
						}
					}}
				},
			}, ps.Config{Workers: 4, Servers: 3})
			check.OK(t, err)
			want := []string{"50\t-47"} // its first message is a push
			for key := range 50 {
				want = append(want, fmt.Sprintf("%d\t%d", key, 10*key+3))
			}
			check.Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		}
	})
}

func TestThePullLimitHoldsRecordsBack(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		got, err := outputs(t, run, program{
			Records: logic.Deal(upTo(20)), PullLimit: 10,
			Worker: func(w *worker) workerLogic {
				answers := 0
				return workerLogic{OnAnswer: func(int, int) { answers++ }, OnRecord: func(key int) {
					if w.Pull(key); key == 9 || key == 10 || key == 14 || key == 15 {
						w.Emit(fmt.Sprint("pull ", key+1, " after ", answers))
					}
				}}
			},
			// The server answers five pulls whenever ten are waiting, and all at the end.
			Server: func(s *logic.Server[int, int]) logic.ServerLogic[int, int, int] {
				var waiting []logic.Pull[int]
				return logic.ServerLogic[int, int, int]{OnPull: func(pull logic.Pull[int]) {
					waiting = append(waiting, pull)
					for full := len(waiting) == 10; full && len(waiting) > 5 || pull.Key == 19 && len(waiting) > 0; waiting = waiting[1:] {
						s.Answer(waiting[0], 0)
					}
				}}
			},
		}, ps.Config{Workers: 1, Servers: 1})
		check.OK(t, err)
		check.Equal(t, got, []string{"pull 10 after 0", "pull 11 after 5", "pull 15 after 5", "pull 16 after 10"})
	})
}

func TestLocksMakeUpdatesExactAndPassOnWhenAWorkerEnds(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		got, err := outputs(t, run, program{
			Records: logic.Deal(make([]int, 301)), PullLimit: 3,
			Server: store{Update: func(_, value int) int { return value }, Lock: true, EmitAtClose: true}.Open,
			Worker: func(w *worker) workerLogic {
				answers := 0
				return workerLogic{OnRecord: w.Pull, OnAnswer: func(key, value int) {
					if answers++; answers <= 100 { // the first worker keeps the lock of its last
						w.Push(key, value+1)
					}
				}}
			},
		}, ps.Config{Workers: 3, Servers: 2})
		check.OK(t, err)
		check.Equal(t, got, []string{"0\t300"})
	})
}

func TestRoundsKeepTheStalenessAndWorkersReadTheirOwnPushes(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		for staleness := range 3 {
			rounds := []int{0, 1, 30, 30}
			_, err := outputs(t, run, program{
				Records: func(w *ps.Worker) iter.Seq2[int, error] {
					return logic.Deal(slices.Repeat([]int{0}, 4*rounds[w.Index()]))(w)
				},
				Server: store{Update: plus}.Open,
				Worker: func(w *worker) workerLogic {
					round := 0
					return workerLogic{
						OnRecord: func(int) {
							round++
							w.Push(w.Index(), 1)
							for other := range rounds {
								w.Pull(other)
							}
							w.EndRound()
						},
						OnAnswer: func(other, seen int) {
							if seen < min(round-1-staleness, rounds[other]) || other == w.Index() && seen != round {
								w.Fail(fmt.Errorf("in round %d, worker %d saw %d of worker %d", round, w.Index(), seen, other))
							}
						},
					}
				},
			}, ps.Config{Workers: 4, Servers: 2, Staleness: staleness})
			check.OK(t, err)
		}
	})
}

func TestABatchGoesWhileTheRecordsAreSilent(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		answered := make(chan struct{})
		got, err := outputs(t, run, program{
			Records: func(*ps.Worker) iter.Seq2[int, error] {
				return func(yield func(int, error) bool) {
					if yield(1, nil) {
						check.Receive(t, answered)
					}
				}
			},
			Server: store{Update: plus, EmitUpdates: true}.Open,
			Worker: func(w *worker) workerLogic {
				return workerLogic{OnRecord: w.Pull, OnAnswer: func(int, int) { close(answered) }, Close: func() { w.Push(1, 5) }}
			},
		}, ps.Config{Workers: 1, Servers: 1})
		check.OK(t, err)
		check.Equal(t, got, []string{"1\t5"})
	})
}

func TestAServersFailureEndsTheTraining(t *testing.T) {
	pstest.OnBoth(t, func(t *testing.T, run pstest.Transport) {
		_, err := outputs(t, run, program{
			Records: logic.Deal([]int{3, 99}), Server: logic.Flat(store{Update: plus}, 0, 9).Open,
			Worker: func(w *worker) workerLogic { return workerLogic{OnRecord: w.Pull} },
		}, ps.Config{Workers: 2, Servers: 1})
		check.Fails(t, err, "key 99 is outside")
	})
}

func TestEveryKeyHasOneOwner(t *testing.T) {
	var owners []int
	for key := -1; key <= 10; key++ {
		owners = append(owners, logic.ByRange(0, 9)(key, 3))
	}
	check.Equal(t, owners, []int{0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2})
	all := logic.ByRange[int64](math.MinInt64, math.MaxInt64)
	check.Equal(t, []int{all(math.MinInt64, 3), all(0, 3), all(math.MaxInt64, 3), all(math.MaxInt64, 1)}, []int{0, 1, 2, 0})
}

// spaced is a codec for words.
type spaced struct{}

func (spaced) Encode(words []string) ([]byte, error) {
	if slices.Contains(words, "") {
		return nil, errors.New("an empty word")
	}
	return []byte(strings.Join(words, " ")), nil
}

func (spaced) Decode(data []byte) ([]string, error) { return strings.Fields(string(data)), nil }

func wordCount(words ...string) logic.Program[string, string, int, int] {
	return logic.Program[string, string, int, int]{
		Records: logic.Deal(words),
		Worker: func(w *logic.Worker[string, int, int]) logic.WorkerLogic[string, string, int] {
			return logic.WorkerLogic[string, string, int]{OnRecord: func(word string) { w.Push(word, 1) }}
		},
		Server: logic.Store[string, int, int]{Update: plus, EmitAtClose: true}.Open,
	}
}

func TestACodecIsUsedBetweenProcesses(t *testing.T) {
	p := wordCount("a", "")
	p.Keys, p.Output = spaced{}, func(any) {}
	service, work := p.Parts()
	check.Fails(t, pstest.OverTCP(t.Context())(t.Context(), ps.Config{Workers: 1, Servers: 1, Service: service}, work), "an empty word")
}

func Example() {
	program := logic.Program[string, string, int, int]{
		Records: logic.Deal([]string{"to", "be", "or", "not", "to", "be"}),
		Worker: func(w *logic.Worker[string, int, int]) logic.WorkerLogic[string, string, int] {
			return logic.WorkerLogic[string, string, int]{OnRecord: func(word string) { w.Push(word, 1) }}
		},
		Server: logic.Store[string, int, int]{Update: func(count, more int) int { return count + more }, EmitAtClose: true}.Open,
	}
	fmt.Println(program.Run(context.Background(), ps.Config{Workers: 3}))
	// Output:
	// be	2
	// not	1
	// or	1
	// to	2
	// <nil>
}

// A server can answer later: here, once both workers have asked.
func ExampleServer_Answer() {
	meeting := program{
		Records: logic.Deal([]int{7, 7}),
		Worker: func(w *worker) workerLogic {
			return workerLogic{OnRecord: w.Pull, OnAnswer: func(_, other int) { w.Emit(fmt.Sprint(w.Index(), " met ", other)) }}
		},
		Server: func(s *logic.Server[int, int]) logic.ServerLogic[int, int, int] {
			waiting := map[int]logic.Pull[int]{}
			return logic.ServerLogic[int, int, int]{OnPull: func(pull logic.Pull[int]) {
				if first, met := waiting[pull.Key]; met {
					s.Answer(first, pull.Worker)
					s.Answer(pull, first.Worker)
				}
				waiting[pull.Key] = pull
			}}
		},
	}
	_ = meeting.Run(context.Background(), ps.Config{Workers: 2, Servers: 2})
	// Unordered output:
	// 0 met 1
	// 1 met 0
}

// A model is loaded into a flat range first, and locks make each doubling see the one before.
func ExampleFlat() {
	doubling := program{
		Records: logic.Deal([]int{1, 1, 1, 2}), Partition: logic.ByRange(0, 9),
		Worker: func(w *worker) workerLogic {
			return workerLogic{
				Load:     func() { w.Load(1+w.Index(), 5) },
				OnRecord: w.Pull,
				OnAnswer: func(key, value int) { w.Push(key, value) },
			}
		},
		Server: logic.Flat(store{Update: plus, Lock: true, EmitAtClose: true}, 0, 9).Open,
	}
	_ = doubling.Run(context.Background(), ps.Config{Workers: 2, Servers: 2})
	// Output:
	// 1	40
	// 2	10
}
