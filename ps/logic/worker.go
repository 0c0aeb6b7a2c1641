package logic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/urmia/urmia/ps"
)

// A Worker is what a worker's callbacks act through.
type Worker[K Key, V, D any] struct {
	core    *ps.Worker
	mailbox *ps.Mailbox
	codecs  codecs[K, V, D]

	partition            func(K, int) int
	merge                func(D, D) D
	output               func(any)
	onAnswer             func(K, V)
	batchSize, pullLimit int

	batches []batch[K, V, D] // by server
	merged  []map[K]int      // where each key's push is in them
	// inFlight pulls have been made and not answered, and deferred ones wait for the limit.
	inFlight int
	deferred []K

	round     int
	slowest   []int // by server
	roundOver bool
	mayPull   bool
	err       error
}

// Index returns the worker's number, from 0.
func (w *Worker[K, V, D]) Index() int { return w.core.Index() }

// Pull asks for a key's value, which comes to OnAnswer. It reflects this worker's earlier pushes.
func (w *Worker[K, V, D]) Pull(key K) {
	switch {
	case !w.mayPull:
		w.Fail(errors.New("a worker cannot pull while it opens, loads or closes"))
	case w.inFlight >= w.pullLimit:
		w.deferred = append(w.deferred, key)
	default:
		server := w.serverOf(key)
		w.inFlight++
		w.batches[server].add(kindPull, key)
		w.sendIfFull(server)
	}
}

// Push sends a change of a key's value to its server.
func (w *Worker[K, V, D]) Push(key K, delta D) {
	server := w.serverOf(key)
	b := &w.batches[server]
	if w.merge != nil {
		if at, waiting := w.merged[server][key]; waiting {
			b.Deltas[at] = w.merge(b.Deltas[at], delta)
			return
		}
		w.merged[server][key] = len(b.Deltas)
	}
	b.add(kindPush, key)
	b.Deltas = append(b.Deltas, delta)
	w.sendIfFull(server)
}

// Load gives a key's server its first value.
func (w *Worker[K, V, D]) Load(key K, value V) {
	server := w.serverOf(key)
	b := &w.batches[server]
	b.add(kindLoad, key)
	b.Values = append(b.Values, value)
	w.sendIfFull(server)
}

// Emit passes a value to the program's output.
func (w *Worker[K, V, D]) Emit(value any) { w.output(value) }

// EndRound ends a round, once the pulls made so far have been answered. The next record then waits
// until the worker leads by no more than the staleness. Without rounds, workers never wait.
func (w *Worker[K, V, D]) EndRound() { w.roundOver = true }

// Fail ends the training with an error. It does nothing with nil.
func (w *Worker[K, V, D]) Fail(err error) { w.err = cmp.Or(w.err, err) }

func (w *Worker[K, V, D]) serverOf(key K) int {
	if len(w.batches) == 1 {
		return 0
	}
	server := w.partition(key, len(w.batches))
	if server < 0 || server >= len(w.batches) {
		w.Fail(fmt.Errorf("the partition gives key %v to server %d of %d", key, server, len(w.batches)))
		return 0
	}
	return server
}

func (w *Worker[K, V, D]) sendIfFull(server int) {
	if len(w.batches[server].Kinds) >= w.batchSize {
		w.send(server)
	}
}

func (w *Worker[K, V, D]) send(server int) {
	w.batches[server].Round = w.round
	clear(w.merged[server])
	w.Fail(w.core.Send(server, w.batches[server].take()))
}

// flush sends the batches that have messages, or a round to tell.
func (w *Worker[K, V, D]) flush() {
	for server := range w.batches {
		if b := &w.batches[server]; len(b.Kinds) > 0 || b.Round != w.round {
			w.send(server)
		}
	}
}

func (w *Worker[K, V, D]) receive(parcels []ps.Parcel, err error) {
	w.Fail(err)
	for _, parcel := range parcels {
		b, err := w.codecs.open(parcel)
		if w.Fail(err); w.err != nil {
			return
		}
		w.slowest[b.Server] = b.Round
		for i, kind := range b.Kinds {
			if kind == kindAnswer {
				if w.inFlight--; len(w.deferred) > 0 {
					key := w.deferred[0]
					w.deferred = w.deferred[1:]
					w.Pull(key)
				}
			}
			if w.onAnswer != nil {
				w.onAnswer(b.Keys[i], b.Values[i])
			}
		}
	}
}

// until handles answers while there is something to wait for. It holds nothing back meanwhile.
func (w *Worker[K, V, D]) until(reached func() bool) {
	for w.err == nil && !reached() {
		parcels, err := w.mailbox.Take()
		if len(parcels) == 0 && err == nil {
			if w.flush(); w.err == nil {
				parcels, err = w.mailbox.Wait(w.core.Context())
			}
		}
		w.receive(parcels, err)
	}
}

func (w *Worker[K, V, D]) nextRound(staleness int) {
	w.until(func() bool { return w.inFlight == 0 })
	w.round, w.roundOver = w.round+1, false
	w.flush()
	w.until(func() bool { return staleness == ps.Async || slices.Min(w.slowest) >= w.round-staleness })
}

func (p Program[R, K, V, D]) work(core *ps.Worker) (err error) {
	servers := core.Config().Servers
	w := &Worker[K, V, D]{
		core: core, codecs: codecs[K, V, D]{p.Keys, p.Values, p.Deltas}, partition: p.Partition, merge: p.Merge, output: p.Output,
		batchSize: p.BatchSize, pullLimit: p.PullLimit, slowest: make([]int, servers),
	}
	for range servers {
		w.batches, w.merged = append(w.batches, batch[K, V, D]{codecs: w.codecs}), append(w.merged, map[K]int{})
	}
	if w.mailbox, err = core.Listen(); err != nil {
		return err
	}
	logic := p.Worker(w)
	if w.onAnswer = logic.OnAnswer; logic.Load != nil {
		logic.Load()
	}
	w.nextRound(0)
	w.mayPull = true
	p.feed(w, logic.OnRecord)
	w.until(func() bool { return w.inFlight == 0 })
	if w.mayPull = false; logic.Close != nil && w.err == nil {
		logic.Close()
	}
	if w.round = left; w.err == nil {
		w.flush()
	}
	return w.err
}

// feed gives a worker its records. While it waits for the next, a timer keeps messages moving.
func (p Program[R, K, V, D]) feed(w *Worker[K, V, D], onRecord func(R)) {
	var mu sync.Mutex
	var timer sync.WaitGroup
	defer timer.Wait()
	ctx, stop := context.WithCancel(w.core.Context())
	defer stop()
	timer.Go(func() {
		for tick := time.Tick(p.BatchDelay); ctx.Err() == nil; {
			select {
			case <-tick:
			case <-ctx.Done():
			}
			mu.Lock()
			w.Fail(context.Cause(w.core.Context()))
			w.receive(w.mailbox.Take())
			w.flush()
			mu.Unlock()
		}
	})
	belowLimit := func() bool { return w.inFlight < w.pullLimit }
	for record, err := range p.Records(w.core) {
		mu.Lock()
		if w.Fail(err); w.err == nil && onRecord != nil {
			onRecord(record)
		}
		if w.roundOver {
			w.nextRound(w.core.Config().Staleness)
		}
		if !belowLimit() {
			w.until(belowLimit)
		}
		failed := w.err != nil
		if mu.Unlock(); failed {
			return
		}
	}
}
