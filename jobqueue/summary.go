package jobqueue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// FailuresShown is how many failures a commit or a status holds.
const FailuresShown = 10

const batchesShown = 300

// summary counts the work that has been committed, and any that is known to be under way.
func (s *state) summary(cluster naming.Cluster) job.Status {
	definition, stages := s.job.Definition, s.job.Stages()
	status := job.Status{
		ID: s.job.ID, Name: definition.Name, Owner: definition.Owner, State: job.Running, Created: s.job.Created,
		Open: !s.intake.Closed, Driver: cluster.Names(s.lead.Node)[0], Inputs: s.intake.Inputs, Reruns: s.lead.Reruns, RerunCause: s.lead.Cause,
	}
	for i, phase := range definition.Phases {
		status.Phases = append(status.Phases, job.PhaseStatus{
			Kind: phase.Kind(), Command: job.Text(phase.Command()), Total: max(phase.Reducers, 1), Nodes: map[string]job.Counters{},
		})
		if i < stages[0].End {
			status.Phases[i].Total = s.intake.Tasks
		}
	}
	if p := s.progress; len(p.Learning.Losses) > 0 {
		status.Phases[p.Phase].Learning = &p.Learning
	}
	commits := maps.Clone(s.commits)
	for _, batch := range s.underway {
		if _, committed := commits[batch.Commit.BatchID]; !committed && batch.Job == s.job.ID {
			commits[batch.Commit.BatchID] = batch.Commit
		}
	}
	var tolerated []job.Failure
	for _, id := range slices.SortedFunc(maps.Keys(commits), BatchID.compare) {
		c := commits[id]
		_, committed := s.commits[id]
		for i, counters := range c.Counters {
			phase := &status.Phases[stages[id.Stage].First+i]
			onNode := phase.Nodes[c.NodeName]
			onNode.Add(counters)
			phase.Add(counters)
			phase.Nodes[c.NodeName], phase.Total = onNode, max(phase.Total, phase.Tasks)
		}
		if created := s.job.Created.UnixMilli(); len(c.Counters) > 0 && c.Ended > 0 {
			status.Batches = append(status.Batches, job.Batch{
				Node: c.NodeName, Phase: stages[id.Stage].First + 1, Start: max(c.Started-created, 0), End: max(c.Ended-created, 0), Tasks: c.Counters[0].Tasks, Failed: c.Failed, Running: !committed,
			})
		}
		if c.Training != nil {
			status.Phases[stages[id.Stage].First].Training, status.Phases[stages[id.Stage].First].Learning = c.Training, c.Learning
		}
		for phase, report := range c.Reports {
			status.Phases[phase].Merge(report)
		}
		if status.FailureCount += c.Failed; c.Fatal {
			status.Failures = append(status.Failures, c.Failures...)
		} else {
			tolerated = append(tolerated, c.Failures...)
		}
	}
	slices.SortStableFunc(status.Batches, func(a, b job.Batch) int { return cmp.Compare(b.End-b.Start, a.End-a.Start) })
	status.Batches = status.Batches[:min(len(status.Batches), batchesShown)]
	slices.SortStableFunc(status.Batches, func(a, b job.Batch) int { return cmp.Compare(a.Start, b.Start) })
	status.Failures = append(status.Failures, tolerated...)
	status.Failures = status.Failures[:min(len(status.Failures), FailuresShown)]
	return status
}
