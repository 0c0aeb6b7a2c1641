package jobqueue

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/metadata"
)

// learnsAsInputsArrive reports whether the job's second stage may start before its first is complete.
func (s *state) learnsAsInputsArrive() bool {
	stages := s.job.Stages()
	return len(stages) > 1 && !s.intake.Closed && s.job.Definition.Phases[stages[1].First].Learns()
}

// readerOf returns the member of a team that reads what a node holds.
func readerOf(team []Member, node uuid.UUID) int {
	readers := slices.IndexFunc(append(slices.Clip(team), Member{}), func(m Member) bool { return m.Workers == 0 })
	if own := slices.IndexFunc(team[:readers], func(m Member) bool { return m.Node == node }); own >= 0 {
		return own
	}
	return int(node[15]) % readers
}

func sourcesOf(team []Member, member int, all []shuffle.Source) []shuffle.Source {
	return slices.DeleteFunc(slices.Clone(all), func(source shuffle.Source) bool { return readerOf(team, source.Node) != member })
}

// followSources visits a member's share of the first stage's outputs, one request at a time and in
// their order, until the job is closed. If any of them is taken back, so is the member's own batch.
func (q *Queue) followSources(ctx context.Context, j *Job, batch Batch, visit func([]shuffle.Source) error) error {
	mirror := q.newDriver(j)
	for next := 0; ; {
		moreInputs, err := mirror.readRequests()
		if err != nil {
			return err
		}
		moreCommits, err := mirror.readCommits()
		if err != nil {
			return err
		}
		for request := mirror.committedRequest(next); len(request.commits) > 0; request = mirror.committedRequest(next) {
			if err := visit(sourcesOf(batch.Team, batch.Seq, request.sources(0, q.View.Now()))); err != nil {
				return err
			}
			next += len(request.commits)
		}
		if mirror.intake.Closed && next == mirror.intake.Batches {
			return nil
		}
		select {
		case <-moreInputs:
		case <-moreCommits:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// committedRequest returns the commits of the request that starts with a batch, if all are there and good.
func (s *state) committedRequest(first int) *state {
	request := &state{commits: map[BatchID]commit{}}
	for seq := first; s.inputs[seq].Cut != nil && s.inputs[seq].FirstTask == s.inputs[first].FirstTask; seq++ {
		c, committed := s.commits[BatchID{0, seq}]
		if !committed || c.Fatal || c.Lost != nil {
			return &state{}
		}
		request.commits[c.BatchID] = c
	}
	return request
}

// CheckpointName returns the name of a learner's checkpoint, which goes when the job ends.
func (j *Job) CheckpointName(phase int) string {
	return fmt.Sprintf("%s/checkpoint-%d.npz", metadata.JobDir(j.Definition.Owner, j.ID), phase+1)
}

// addCheckpoint gives a learner's new team the latest checkpoint. The driver chooses, so that all get
// the same. One with no live holder is passed over, and so are all after repeated losses.
func (d *driver) addCheckpoint(batches []Batch) error {
	if len(batches) == 0 || batches[0].Team == nil || d.lead.Reruns == 0 || d.lead.Losses >= maxLosses/2 {
		return nil
	}
	if err := d.Session.Sync(); err != nil {
		return err
	}
	checkpoint, _, err := d.Catalog.Reader().Lookup(d.job.CheckpointName(d.job.Stages()[batches[0].Stage].First))
	for i := 0; i < len(batches) && d.View.Now().AnyUp(checkpoint.Holders); i++ {
		batches[i].Checkpoint = checkpoint
	}
	return err
}
