// Package logic runs callbacks of your own on a parameter server's workers and servers: a worker
// reacts to each record and to each answer, and a server to each pull and push.
//
// K is the type of keys, V that of pulled values and D that of pushed ones. One worker's callbacks
// never run at the same time, nor do one server's. Values are not copied within a process, so
// nobody may change one that has been sent.
//
// A worker ends when its records have ended and all of its pulls have been answered.
package logic

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"sync"
	"time"

	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/records"
)

// A Program is a training's logic, over records of type R. It needs Records, Worker and Server.
type Program[R any, K Key, V, D any] struct {
	// Records returns one worker's records. [Lines] reads a train phase's.
	Records func(w *ps.Worker) iter.Seq2[R, error]
	// Worker and Server open one of each. A [Store] has ready server logic.
	Worker func(*Worker[K, V, D]) WorkerLogic[R, K, V]
	Server func(*Server[K, V]) ServerLogic[K, V, D]
	// Output gets what both emit, one call at a time. By default it prints a line, which in a train
	// phase goes to the next phase.
	Output func(any)

	// Partition says which server has a key. By default that is [ByHash].
	Partition func(key K, servers int) int
	// Merge, if set, makes one push of those to one key that wait in a batch. It must not be used with locks.
	Merge func(earlier, later D) D
	// A batch for a server goes when it has BatchSize messages (1,024), or after BatchDelay (5 ms).
	BatchSize  int
	BatchDelay time.Duration
	// PullLimit bounds a worker's pulls in flight (16,384). At the limit it takes no more records.
	PullLimit int

	// The codecs are for messages between processes. By default they use CBOR.
	Keys   Codec[K]
	Values Codec[V]
	Deltas Codec[D]
}

// WorkerLogic is a worker's callbacks. Any may be nil.
type WorkerLogic[R any, K Key, V any] struct {
	// Load comes first. It may fill the worker's own memory, and the servers' with [Worker.Load]. No
	// worker gets a record before all have loaded.
	Load     func()
	OnRecord func(record R)
	OnAnswer func(key K, value V)
	// Close may push and emit, and not pull.
	Close func()
}

// ServerLogic is a server's callbacks. Any may be nil, but a pull must be answered some time.
type ServerLogic[K Key, V, D any] struct {
	OnLoad func(key K, value V)
	OnPull func(pull Pull[K])
	OnPush func(worker int, key K, delta D)
	// OnLeave is called when a worker has ended, and Close when all have.
	OnLeave func(worker int)
	Close   func()
}

// Run runs the program as [ps.Run] does: in this process, or as its part of a train phase.
func (p Program[R, K, V, D]) Run(ctx context.Context, config ps.Config) error {
	var work func(*ps.Worker) error
	config.Service, work = p.Parts()
	return ps.Run(ctx, config, work)
}

// Parts returns the program's two sides, for callers that run agents themselves.
func (p Program[R, K, V, D]) Parts() (ps.OpenService, func(*ps.Worker) error) {
	p.BatchSize, p.BatchDelay, p.PullLimit = cmp.Or(p.BatchSize, 1024), cmp.Or(p.BatchDelay, 5*time.Millisecond), cmp.Or(p.PullLimit, 16384)
	if p.Partition == nil {
		p.Partition = ByHash[K]()
	}
	output, outputting := p.Output, new(sync.Mutex)
	if output == nil {
		output = func(value any) {
			if _, err := fmt.Println(value); err != nil {
				log.Fatal(err) // as a closed pipe would
			}
		}
	}
	p.Output = func(value any) {
		outputting.Lock()
		defer outputting.Unlock()
		output(value)
	}
	return p.openService, p.work
}

// Lines reads standard input, which in a train phase has the worker's share of the records. It is
// for a process with one worker.
func Lines(*ps.Worker) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		lines := bufio.NewScanner(os.Stdin)
		for lines.Buffer(nil, records.MaxRecord); lines.Scan(); {
			if !yield(lines.Text(), nil) {
				return
			}
		}
		if lines.Err() != nil {
			yield("", lines.Err())
		}
	}
}

// Deal gives each worker its share of some records.
func Deal[R any](all []R) func(*ps.Worker) iter.Seq2[R, error] {
	return func(w *ps.Worker) iter.Seq2[R, error] {
		return func(yield func(R, error) bool) {
			for i := w.Index(); i < len(all) && yield(all[i], nil); {
				i += w.Config().Workers
			}
		}
	}
}
