package jobqueue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
)

// A driver carries out the decisions for one job. It mirrors the recorded state; when a write shows
// that the mirror is out of date, the driver is dropped and a new one reads everything again.
type driver struct {
	*Queue
	state
	id       uuid.UUID
	version  int32 // of the lead
	requests map[string]bool
	plans    []string
	// queues has the job's queues that may still exist, and whether each has its END.
	queues map[queueID]bool
}

func (q *Queue) newDriver(j *Job) *driver {
	return &driver{
		Queue: q, id: j.ID, requests: map[string]bool{}, queues: map[queueID]bool{},
		state: state{
			job: j, lead: lead{Node: q.Self.ID, Incarnation: q.Self.Incarnation},
			inputs: map[int]Batch{}, queued: map[BatchID]Attempt{}, commits: map[BatchID]commit{},
		},
	}
}

// drive leads a job to its end, unless another live node does. With no driver, it takes over.
func (q *Queue) drive(id uuid.UUID, d *driver) {
	q.mu.Lock()
	q.driving[id]++
	already := q.driving[id] > 1
	q.mu.Unlock()
	if already {
		return
	}
	q.spawn("drive job "+id.String(), func() (err error) {
		for {
			current := d
			if d, err = nil, nil; current == nil {
				current, err = q.takeOver(id)
			}
			if current != nil {
				err = current.run()
			}
			if err != nil && !coord.IsConflict(err) || err == nil && q.stopDriving(id) {
				return err
			}
		}
	})
}

// stopDriving reports false if drive was called again meanwhile: the job needs another look.
func (q *Queue) stopDriving(id uuid.UUID) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.driving[id] > 1 {
		q.driving[id] = 1
		return false
	}
	delete(q.driving, id)
	return true
}

var errDeadline = errors.New("deadline")

// run returns once the job has ended and been cleared away.
func (d *driver) run() error {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	go func(ctx context.Context) {
		defer cancel()
		_, _ = coord.AwaitChange(ctx, d.Session, jobPath(d.id)) // an error ends the driver too
	}(ctx)
	if limit := time.Duration(d.job.Definition.Deadline); limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadlineCause(ctx, d.job.Created.Add(limit), errDeadline)
		defer stop()
	}
	err := d.steer(ctx)
	if errors.Is(err, errDeadline) {
		err = d.fail(fmt.Sprintf("the job passed its deadline of %v", d.job.Definition.Deadline))
	}
	if err != nil && d.ctx.Err() == nil {
		// The job may have been cancelled.
		if running, unknown := d.Catalog.InForce(WhileRunning(d.id)); !running && unknown == nil {
			err = nil
		} else if errors.Is(err, coord.ErrTooLarge) || errors.Is(err, coord.ErrForged) {
			err = d.fail(err.Error())
		}
	}
	if err != nil {
		return err
	}
	await.Pause(d.ctx, tidyDelay)
	return d.clearAway()
}

// steer returns nil once it has ended the job.
func (d *driver) steer(ctx context.Context) error {
	var moreInputs, moreCommits coord.Changed
	// Only a job that was closed when this node created it has no inputs to read.
	readInputs, readCommits := !d.intake.Closed, true
	for ctx.Err() == nil {
		var err error
		if readInputs {
			moreInputs, err = d.readRequests()
		}
		if readCommits && err == nil {
			moreCommits, err = d.readCommits()
		}
		if readInputs, readCommits = false, false; err != nil {
			return err
		}
		cluster, nodesChanged := d.View.Cluster()
		switch next := decide(&d.state, cluster); {
		case next.fail:
			return d.fail(next.because)
		case len(next.void) > 0:
			err = d.void(next.void, next.loss)
		case next.move != nil:
			err = d.move(*next.move)
		case next.publish:
			if ended, err := d.publish(ctx, next, nodesChanged); ended || err != nil {
				return err
			}
		default:
			if err = d.addCheckpoint(next.place); err == nil {
				err = d.place(next.place)
			}
			if err != nil {
				break
			}
			select {
			case <-moreInputs:
				readInputs = true
			case <-moreCommits:
				readCommits = true
			case <-nodesChanged:
			case <-ctx.Done():
			}
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (d *driver) addRequest(name string, r request) {
	d.requests[name] = true
	for i := range r.Cuts {
		d.inputs[r.FirstBatch+i] = Batch{Cut: &r.Cuts[i], List: r.List, FirstTask: r.FirstTask}
	}
}

func (d *driver) readRequests() (coord.Changed, error) {
	node, changed, err := d.Session.Watch(intakePath(d.id))
	if err == nil {
		err = codec.Unmarshal(node.Data, &d.intake)
	}
	if err != nil || len(d.inputs) == d.intake.Batches {
		return changed, err
	}
	names, err := d.Session.Children(intakePath(d.id))
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return d.requests[name] })
	requests, err := coord.ReadEach[request](d.Session, intakePath(d.id), names)
	for name, r := range requests {
		d.addRequest(name, r)
	}
	return changed, err
}

func (d *driver) readCommits() (coord.Changed, error) {
	changed, err := followCommits(d.Session, d.id, d.commits)
	maps.DeleteFunc(d.queued, func(id BatchID, _ Attempt) bool {
		_, committed := d.commits[id]
		return committed
	})
	return changed, err
}

// followCommits brings a copy of a job's commits up to date, and reads only those that are new.
func followCommits(s coord.Session, id uuid.UUID, commits map[BatchID]commit) (coord.Changed, error) {
	names, changed, err := s.WatchChildren(commitsPath(id))
	if err != nil {
		return nil, err
	}
	unread := make(map[string]bool, len(names))
	for _, name := range names {
		unread[name] = true
	}
	maps.DeleteFunc(commits, func(_ BatchID, c commit) bool {
		name := c.Name()
		voided := !unread[name]
		delete(unread, name)
		return voided
	})
	read, err := coord.ReadEach[commit](s, commitsPath(id), slices.Collect(maps.Keys(unread)))
	for _, c := range read {
		commits[c.BatchID] = c
	}
	return changed, err
}
