package train

import (
	"context"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/learn"
)

const routeStatus = "training"

// A nodeStatus is how a job's servers and learner stand on one node.
type nodeStatus struct {
	Servers ps.Status
	Rows    int64
}

func (h *Host) ownStatus(jobID uuid.UUID) (status nodeStatus, _ error) {
	if training, learns := h.learners.Load(jobID); learns {
		status.Rows = training.(*learn.Training).Rows.Load()
	}
	for id, server := range h.servers.Range {
		if id.(serverID).Job == jobID {
			status.Servers.Merge(server.(*hostedServer).Status())
		}
	}
	return status, nil
}

// Complete asks every live node how a job's training stands, and adds that to its phase's status.
func (h *Host) Complete(ctx context.Context, jobID uuid.UUID, phase *job.PhaseStatus) {
	var all nodeStatus
	for _, status := range peer.AskAll(ctx, h.Peers, h.View.Now().Live(), routeStatus, h.ownStatus, jobID) {
		all.Servers.Merge(status.Servers)
		all.Rows += status.Rows
	}
	if phase.Training = describe(all.Servers); phase.Learning == nil && all.Rows > 0 {
		phase.Learning = &job.Learning{Rows: all.Rows}
	}
}

func describe(status ps.Status) *job.Training {
	training := &job.Training{Started: status.Started, Round: status.Round, Ready: status.Ready, Pushes: status.Pushes, Pulls: status.Pulls}
	for _, table := range status.Tables {
		training.Tables = append(training.Tables, table.String())
	}
	return training
}

// An Outcome is what a training's first member has at the end.
type Outcome struct {
	Tables   []ps.Saved
	Training *job.Training
}

func (o *Outcome) note(w *ps.Worker) error {
	status, err := w.Status()
	o.Training = describe(status)
	return err
}
