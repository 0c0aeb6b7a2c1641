package jobqueue

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/peer"
)

// A batch can take a third of a job's time, so a status also shows those that are under way. It asks
// their nodes: recording each task's end would make coordination grow with the tasks.
const (
	routeUnderway = "batches"
	// underwayInterval is how often a status that someone follows is brought up to date.
	underwayInterval = 500 * time.Millisecond
)

// An underway is what a batch that has not been committed has done so far.
type underway struct {
	Job    uuid.UUID
	Commit commit
}

type attemptKey struct {
	job  uuid.UUID
	name string
}

// Routes returns what this node serves to the others.
func (q *Queue) Routes() peer.Routes {
	return peer.Routes{routeUnderway: peer.OnCall(q.underwayHere)}
}

// underwayHere returns this node's batches of one job, or of all for uuid.Nil.
func (q *Queue) underwayHere(id uuid.UUID) (batches []underway, _ error) {
	for key, soFar := range q.underway.Range {
		if of := key.(attemptKey).job; id == uuid.Nil || id == of {
			batches = append(batches, underway{of, soFar.(func() commit)()})
		}
	}
	return batches, nil
}

// findUnderway must come before the commits are read, or a batch could be in neither.
func (q *Queue) findUnderway(ctx context.Context, id uuid.UUID) []underway {
	return slices.Concat(peer.AskAll(ctx, q.Peers, q.View.Now().Live(), routeUnderway, q.underwayHere, id)...)
}
