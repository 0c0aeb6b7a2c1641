package jobqueue

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

// adoptOrphans looks for jobs without a driver whenever the nodes change. It does not watch the
// jobs themselves, or every submission would wake every node. Each job has one heir among the live
// nodes, and only that one reads its lead, so a change costs a read for each job and not for each pair.
func (q *Queue) adoptOrphans() error {
	for first := true; ; first = false {
		cluster, changed := q.View.Cluster()
		ids, err := q.activeJobs()
		if err != nil {
			return err
		}
		live := cluster.Live()
		for _, id := range ids {
			// A node that has lost its session and joined again before anyone noticed still leads its jobs.
			isHeir := len(live) > 0 && live[binary.BigEndian.Uint32(id[12:])%uint32(len(live))].ID == q.Self.ID
			if !isHeir && !first {
				continue
			}
			switch l, _, err := coord.Read[lead](q.Session, leadPath(id)); {
			case errors.Is(err, coord.ErrForged):
				q.log().Error().Err(err).Msg("refusing to run a job")
			case errors.Is(err, coord.ErrNoNode):
			case err != nil:
				return err
			case l.Node == q.Self.ID || isHeir && !cluster.Runs(l.Node, l.Incarnation):
				q.drive(id, nil)
			}
		}
		if err := await.Event(q.ctx, changed); err != nil {
			return err
		}
	}
}

func (q *Queue) activeJobs() (ids []uuid.UUID, err error) {
	names, err := q.Session.Children(activePath)
	for _, name := range names {
		if id, err := uuid.Parse(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// takeOver makes this node a job's driver, and reads all of its state. It returns no driver if
// the job has gone, or another live node leads it.
func (q *Queue) takeOver(id uuid.UUID) (*driver, error) {
	previous, version, err := coord.Read[lead](q.Session, leadPath(id))
	if err != nil {
		return nil, coord.Ignore(err, coord.ErrNoNode)
	}
	cluster, err := q.View.Fresh()
	if err != nil || previous.Node != q.Self.ID && cluster.Runs(previous.Node, previous.Incarnation) {
		return nil, err
	}
	j, err := q.readJob(id)
	if errors.Is(err, job.NotFound) {
		j, err = &Job{ID: id, Final: &job.Status{}}, nil
	}
	if err != nil {
		return nil, err
	}
	d := q.newDriver(j)
	d.lead, d.version = previous, version+1
	d.lead.Node, d.lead.Incarnation = q.Self.ID, q.Self.Incarnation
	if err := q.Session.Write(coord.Set(leadPath(id), codec.Marshal(d.lead), version)); err != nil {
		return nil, err
	}
	if previous.Incarnation != q.Self.Incarnation {
		q.log().Info().Stringer("job", id).Msg("taking over as driver")
	}
	// Queues are read before commits: an item that turns into a commit meanwhile is then seen.
	if err := d.readQueues(); err != nil {
		return nil, err
	}
	if j.Final != nil {
		return nil, d.clearAway()
	}
	return d, nil
}

func (d *driver) readQueues() error {
	nodes, err := d.Session.Children(queuesPath)
	if err != nil {
		return err
	}
	for _, text := range nodes {
		node, err := uuid.Parse(text)
		if err != nil {
			continue
		}
		names, err := d.Session.Children(queuesOf(node))
		if err != nil {
			return err
		}
		for _, name := range names {
			if !strings.HasPrefix(name, d.id.String()) {
				continue
			}
			if _, queue, err := parseQueue(node, name); err == nil {
				if err := coord.Ignore(d.readQueue(queue), coord.ErrNoNode); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (d *driver) readQueue(queue queueID) error {
	names, err := d.Session.Children(queue.path(d.id))
	if err != nil {
		return err
	}
	names, d.queues[queue] = withoutEnd(names)
	batches, err := coord.ReadEach[Batch](d.Session, queue.path(d.id), names)
	for _, batch := range batches {
		d.queued[batch.BatchID] = batch.Attempt
	}
	return err
}

func withoutEnd(names []string) (items []string, ended bool) {
	items = slices.DeleteFunc(names, func(name string) bool { return name == endMarker })
	return items, len(items) < len(names)
}
