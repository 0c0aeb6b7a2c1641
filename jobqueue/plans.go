package jobqueue

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/shuffle"
)

// A plan is what all batches of a later stage have in common. It has an entry for each node, so a copy
// in each node's batch would grow with the square of the cluster.
type plan struct {
	Sources []shuffle.Source `cbor:",omitempty"`
	Team    []Member         `cbor:",omitempty"`
}

// fewBatches are not worth the plan's extra read.
const fewBatches = 2

func planPath(id uuid.UUID, stage, generation int) string {
	return fmt.Sprintf("%s/plan-%d-%d", leadPath(id), stage, generation)
}

// factorOut takes the plan out of a stage's batches, and returns the write that stores it.
func (d *driver) factorOut(batches []Batch, generation int) []coord.Op {
	if len(batches) <= fewBatches || batches[0].Stage == 0 {
		return nil
	}
	common := plan{Team: batches[0].Team}
	if common.Team == nil {
		common.Sources = batches[0].Sources
	}
	for i := range batches {
		if batches[i].Planned, batches[i].Team = true, nil; common.Team == nil {
			batches[i].Sources = nil
		}
	}
	d.plans = append(d.plans, planPath(d.id, batches[0].Stage, generation))
	return []coord.Op{coord.Create(d.plans[len(d.plans)-1], codec.Marshal(common))}
}

// withPlan puts the plan back in a batch.
func (q *Queue) withPlan(id uuid.UUID, batch Batch) (Batch, error) {
	if !batch.Planned {
		return batch, nil
	}
	common, _, err := coord.Read[plan](q.Session, planPath(id, batch.Stage, batch.Generation))
	batch.Team, batch.Sources = common.Team, append(batch.Sources, common.Sources...)
	return batch, err
}
