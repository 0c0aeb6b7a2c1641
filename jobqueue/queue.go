package jobqueue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// An Executor runs batches on this node.
type Executor interface {
	// Check refuses a definition whose commands could not run.
	Check(job.Definition) error
	// Run runs a batch, and keeps its output under the attempt's name.
	Run(ctx context.Context, j *Job, batch Batch, inputs []Input, turn Turn) Outcome
	// Jobs lists the jobs that it keeps something for.
	Jobs() []uuid.UUID
	// Release removes all that it keeps for a job, none of whose batches is running.
	Release(uuid.UUID)
}

// A Turn is a batch's place in its queue.
type Turn struct {
	// Claim is called before the first task starts. If it fails, the batch has moved, and is dropped.
	// soFar gives what the batch has done, for a status.
	Claim func(soFar func() Outcome) bool
	// Launched is called once every task has a slot, so that the next batch can follow without a gap.
	Launched func()
	// Sources visits what a later stage's batch reads: all at once, or for one that follows as it comes.
	Sources func(ctx context.Context, visit func([]shuffle.Source) error) error
	// Show puts a learner's progress in the job's status.
	Show func(job.Learning)
}

// A Queue is one node's part in the cluster's jobs, for one session.
type Queue struct {
	Self     naming.Node
	Session  coord.Session
	View     *naming.View
	Catalog  *metadata.Catalog
	Files    Files
	Peers    *peer.Client
	Outputs  *shuffle.Exchange
	Executor Executor
	// HolderWait is how long a job waits for a node that it cannot do without.
	HolderWait time.Duration
	// LossGrace is how long a failed fetch waits to be explained by its node going down.
	LossGrace time.Duration
	// IsDiskFull, if set, reports whether the node's disk is full now.
	IsDiskFull func() bool

	ctx     context.Context
	running sync.WaitGroup
	// underway has a func() commit for each attempt here that has started, and is not committed.
	underway sync.Map

	mu      sync.Mutex
	stopped bool
	driving map[uuid.UUID]int // calls of drive
	working map[uuid.UUID]*workedJob
	pinned  map[uuid.UUID][]uuid.UUID // the versions in each input list, by the list's version
}

// Prepare creates what must exist before a node joins.
func Prepare(s coord.Session, node uuid.UUID) error {
	paths := []string{activePath, queuesPath, jobsPath}
	for shard := range jobShards {
		paths = append(paths, shardPath(shard))
	}
	if err := coord.Ensure(s, paths...); err != nil {
		return err
	}
	return coord.Ensure(s, queuesOf(node))
}

// Start begins to work on this node's queues and to adopt jobs that have lost their driver. All
// of that stops when ctx ends, which it must do when the session does.
func (q *Queue) Start(ctx context.Context) {
	q.ctx, q.driving, q.working = ctx, map[uuid.UUID]int{}, map[uuid.UUID]*workedJob{}
	q.spawn("serve queues", q.serveQueues)
	q.spawn("adopt jobs", q.adoptOrphans)
}

// Wait returns once everything that Start began has stopped.
func (q *Queue) Wait() {
	<-q.ctx.Done()
	q.mu.Lock()
	q.stopped = true
	q.mu.Unlock()
	q.running.Wait()
}

// retryPause keeps an error that does not go away from filling the log.
const retryPause = time.Second

// spawn runs a duty until it succeeds. A duty starts from recorded state, so it can start again.
func (q *Queue) spawn(what string, duty func() error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	q.running.Go(func() {
		for {
			err := duty()
			if err == nil || q.ctx.Err() != nil || errors.Is(err, coord.ErrSessionLost) {
				return
			}
			q.log().Error().Err(err).Msgf("cannot %s", what)
			if !await.Pause(q.ctx, retryPause) {
				return
			}
		}
	})
}

func (q *Queue) log() *zerolog.Logger { return zerolog.Ctx(q.ctx) }
