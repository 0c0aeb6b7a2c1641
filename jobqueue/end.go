package jobqueue

import (
	"errors"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/meter"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

func (d *driver) fail(because string) error {
	final := d.summary(d.View.Now())
	final.Error = because
	err := d.Session.Write(d.leading(), d.job.end(final, job.Failed))
	if err == nil {
		d.noteEnd(job.Failed, meter.JobsFailed)
	}
	return err
}

// leading fails a write once another driver has taken over.
func (d *driver) leading() coord.Op { return coord.Check(leadPath(d.id), d.version) }

func (d *driver) noteEnd(how job.State, count *metrics.Counter) {
	count.Inc()
	d.log().Info().Stringer("job", d.id).Str("state", string(how)).Msg("job ends")
}

// end returns the operation that ends a running job.
func (j *Job) end(final job.Status, how job.State) coord.Op {
	final.State, final.Open, final.Ended = how, false, time.Now()
	return coord.Set(jobPath(j.ID), encodeEndedJob(*j, final), 0)
}

// Cancel ends a running job, and stops its tasks.
func (q *Queue) Cancel(id uuid.UUID) error {
	for s := (&state{commits: map[BatchID]commit{}}); ; {
		if err := q.Session.Sync(); err != nil {
			return err
		}
		status, _, err := q.observe(s, id)
		switch {
		case err != nil || status.State == job.Cancelled:
			return err
		case status.State != job.Running:
			return job.Errorf(job.Conflict, "job %s has already ended: %s", id, status.State)
		}
		if err := q.Session.Write(s.job.end(status, job.Cancelled)); !coord.IsConflict(err) {
			return err
		}
	}
}

// FailRunningJobs ends every running job as failed, with cause. It may be called before Start.
func (q *Queue) FailRunningJobs(cause string) error {
	ids, err := q.activeJobs()
	if err != nil {
		return err
	}
	for _, id := range ids {
		s := &state{commits: map[BatchID]commit{}}
		status, _, err := q.observe(s, id)
		if errors.Is(err, job.NotFound) || errors.Is(err, coord.ErrForged) {
			continue // no node runs it
		}
		if err != nil {
			return err
		}
		if status.State != job.Running {
			continue
		}
		status.Error = cause
		err = q.Session.Write(s.job.end(status, job.Failed))
		if coord.IsConflict(err) {
			continue // it has ended meanwhile
		}
		if err != nil {
			return err
		}
		meter.JobsFailed.Inc()
	}
	return nil
}

// Remove forgets an ended job, and removes what it left in its own directory. A repeat of the
// request does nothing.
func (q *Queue) Remove(id, requestID uuid.UUID) error {
	if err := q.Session.Sync(); err != nil {
		return err
	}
	if applied, err := q.Catalog.Applied(requestID); applied || err != nil {
		return err
	}
	j, err := q.readJob(id)
	if err != nil {
		return err
	}
	if j.Final == nil {
		return job.Errorf(job.Conflict, "job %s is running; cancel it first", id)
	}
	update := metadata.Update{Request: requestID, Finish: []coord.Op{coord.Delete(jobPath(id), 1)}}
	err = q.Catalog.Reader().Walk(metadata.JobDir(j.Definition.Owner, id), true, func(file metadata.File) error {
		update.Remove = append(update.Remove, file.Name)
		return nil
	})
	if err != nil {
		return err
	}
	return noSuchJob(id, q.Catalog.Apply(update))
}

// tidyDelay lets whoever waits for a job have its result before the tidying up takes ZooKeeper's time, and the node's.
const tidyDelay = 5 * time.Millisecond

// clearAway shrinks an ended job to its summary. The lead goes last, so that a driver that dies
// here is replaced.
func (d *driver) clearAway() error {
	var spent []string
	for _, file := range d.job.Sent {
		if file.IsObject() && metadata.Below(file.Name, metadata.SentDir(d.job.Definition.Owner, d.id)) {
			spent = append(spent, file.Name)
		}
	}
	for i, phase := range d.job.Definition.Phases {
		if phase.Learns() {
			spent = append(spent, d.job.CheckpointName(i))
		}
	}
	if err := d.Catalog.Apply(metadata.Update{Remove: spent}); err != nil {
		return err
	}
	for queue := range d.queues {
		if err := coord.DeleteTree(d.Session, queue.path(d.id)); err != nil {
			return err
		}
	}
	// The mirror is usually right, and one write then does it all.
	var ops []coord.Op
	for _, c := range d.commits {
		ops = append(ops, coord.Delete(commitsPath(d.id)+"/"+c.Name(), 0))
	}
	for name := range d.requests {
		ops = append(ops, coord.Delete(intakePath(d.id)+"/"+name, 0))
	}
	for _, path := range append(d.plans, commitsPath(d.id), intakePath(d.id), leadPath(d.id)) {
		ops = append(ops, coord.Delete(path, coord.AnyVersion))
	}
	if err := coord.WriteInParts(d.Session, ops); !coord.IsConflict(err) {
		return err
	}
	return coord.DeleteTree(d.Session, leadPath(d.id))
}
