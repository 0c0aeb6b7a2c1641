package jobqueue

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

func noSuchJob(id uuid.UUID, err error) error {
	if errors.Is(err, coord.ErrNoNode) {
		return job.Errorf(job.NotFound, "there is no job %s", id)
	}
	return err
}

func (q *Queue) readJob(id uuid.UUID) (*Job, error) {
	j, _, err := coord.Read[*Job](q.Session, jobPath(id))
	return j, noSuchJob(id, err)
}

// observe returns a job's status, and unless that is final, watches that fire when it may have changed.
func (q *Queue) observe(s *state, id uuid.UUID) (job.Status, []coord.Changed, error) {
	for again := false; ; again = true {
		j, err := q.readJob(id)
		if err != nil {
			return job.Status{}, nil, err
		}
		if s.job = j; j.Final != nil {
			return *j.Final, nil, nil
		}
		record, ended, recordErr := q.Session.Watch(jobPath(id))
		inputs, moreInputs, intakeErr := q.Session.Watch(intakePath(id))
		moreCommits, commitsErr := followCommits(q.Session, id, s.commits)
		shown, moreProgress, progressErr := q.Session.Watch(commitsPath(id))
		if s.progress = (progress{}); len(shown.Data) > 0 {
			progressErr = codec.Unmarshal(shown.Data, &s.progress)
		}
		s.lead, _, err = coord.Read[lead](q.Session, leadPath(id))
		if err = errors.Join(recordErr, intakeErr, commitsErr, progressErr, err); !again && (err != nil || record.Version > 0) {
			continue // it ended meanwhile
		}
		if err == nil {
			err = codec.Unmarshal(inputs.Data, &s.intake)
		}
		return s.summary(q.View.Now()), []coord.Changed{ended, moreInputs, moreCommits, moreProgress}, err
	}
}

// Status returns how a job stands.
func (q *Queue) Status(id uuid.UUID) (job.Status, error) {
	if err := q.Session.Sync(); err != nil {
		return job.Status{}, err
	}
	if j, err := q.readJob(id); err != nil {
		return job.Status{}, err
	} else if j.Final != nil {
		return *j.Final, nil
	}
	return q.statusWith(id, q.findUnderway(q.ctx, id))
}

func (q *Queue) statusWith(id uuid.UUID, batches []underway) (job.Status, error) {
	status, _, err := q.observe(&state{commits: map[BatchID]commit{}, underway: batches}, id)
	return status, err
}

// Follow shows a job's status now and as it changes, and returns the final one. With a nil
// show it only waits, which costs less.
func (q *Queue) Follow(ctx context.Context, id uuid.UUID, show func(job.Status) error) (job.Status, error) {
	if show == nil {
		// Anything but an ended job is left to the slow way, which also says what is wrong.
		if record, _ := coord.AwaitChange(ctx, q.Session, jobPath(id)); record != nil {
			if j, err := codec.Decode[*Job](record); err == nil && j.Final != nil {
				return *j.Final, nil
			}
		}
	}
	err := q.Session.Sync()
	var refresh <-chan time.Time
	if show != nil {
		refresh = time.Tick(underwayInterval)
	}
	for s := (&state{commits: map[BatchID]commit{}}); err == nil; {
		var status job.Status
		var watches []coord.Changed
		if status, watches, err = q.observe(s, id); err != nil || status.State != job.Running {
			return status, err
		}
		if show != nil {
			err = show(status)
		}
		select {
		case <-watches[0]:
		case <-watches[1]:
		case <-watches[2]:
		case <-watches[3]:
		case <-refresh:
			s.underway = q.findUnderway(ctx, id)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return job.Status{}, err
}

// List returns all jobs, the oldest first.
func (q *Queue) List() ([]job.Status, error) {
	if err := q.Session.Sync(); err != nil {
		return nil, err
	}
	var all []job.Status
	batches := sync.OnceValue(func() []underway { return q.findUnderway(q.ctx, uuid.Nil) })
	for shard := range jobShards {
		jobs, err := coord.ReadGenuine[*Job](q.Session, shardPath(shard))
		if err != nil {
			return nil, err
		}
		for _, j := range jobs {
			if j.Final != nil {
				all = append(all, *j.Final)
			} else if status, err := q.statusWith(j.ID, batches()); err == nil {
				all = append(all, status)
			} else if !errors.Is(err, job.NotFound) {
				return nil, err
			}
		}
	}
	for i := range all {
		all[i].Batches = nil
	}
	slices.SortFunc(all, func(a, b job.Status) int { return a.Created.Compare(b.Created) })
	return all, nil
}
