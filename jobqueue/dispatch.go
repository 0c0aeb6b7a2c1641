package jobqueue

import (
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/meter"
)

// fence makes a write fail unless this driver still leads the job, and the job still runs.
func (d *driver) fence() []coord.Op {
	return []coord.Op{coord.Set(leadPath(d.id), codec.Marshal(d.lead), d.version), WhileRunning(d.id).Check()}
}

// write applies ops in order, in as many fenced writes as they need. The first also has prelude.
func (d *driver) write(prelude, ops []coord.Op) error {
	for len(prelude)+len(ops) > 0 {
		n := coord.Fitting(ops, coord.Size(prelude...))
		if err := d.Session.Write(slices.Concat(prelude, d.fence(), ops[:n])...); err != nil {
			return err
		}
		d.version, prelude, ops = d.version+1, nil, ops[n:]
	}
	return nil
}

// place puts batches in their nodes' queues, and ends each queue that will get no more.
func (d *driver) place(batches []Batch, prelude ...coord.Op) error {
	open := map[uuid.UUID]queueID{}
	for queue, ended := range d.queues {
		if !ended && queue.Stage == 0 {
			open[queue.Node] = queue
		}
	}
	generation := d.lead.Generation + 1
	ops := d.factorOut(batches, generation)
	for _, batch := range batches {
		// New inputs join a node's open queue. A batch that has been tried before gets a new
		// generation, so that no two attempts have one name.
		queue, isOpen := open[batch.Node]
		if !isOpen || batch.Stage > 0 || queue.Generation <= d.lead.Voided {
			queue = queueID{batch.Node, batch.Stage, generation}
		}
		if _, exists := d.queues[queue]; !exists {
			d.queues[queue], d.lead.Generation = false, generation
			ops = append(ops, coord.Create(queue.path(d.id), nil))
		}
		batch.Generation = queue.Generation
		d.queued[batch.BatchID] = batch.Attempt
		ops = append(ops, coord.Create(queue.path(d.id)+"/"+batch.Name(), codec.Marshal(batch)))
	}
	for queue, ended := range d.queues {
		if !ended && (d.intake.Closed || queue.Generation <= d.lead.Voided) {
			d.queues[queue], ops = true, append(ops, coord.Create(queue.path(d.id)+"/"+endMarker, nil))
		}
	}
	return d.write(prelude, ops)
}

// void takes attempts back. Deleting a queue item is what a commit does too, so only one of them can win.
func (d *driver) void(attempts []Attempt, loss *Loss) error {
	d.recordFullDisks(attempts)
	ops := make([]coord.Op, len(attempts))
	for i, a := range attempts {
		if _, queued := d.queued[a.BatchID]; queued {
			ops[i] = coord.Delete(a.queue().path(d.id)+"/"+a.Name(), coord.AnyVersion)
		} else {
			ops[i] = coord.Delete(commitsPath(d.id)+"/"+a.Name(), 0)
		}
		delete(d.queued, a.BatchID)
		delete(d.commits, a.BatchID)
	}
	d.unreadable, d.lead.Voided = nil, d.lead.Generation
	d.lead.Reruns += len(attempts)
	d.lead.noteLoss(loss, attempts)
	d.log().Warn().Stringer("job", d.id).Int("batches", len(attempts)).Msg("running lost work again")
	meter.Reruns.Add(len(attempts))
	return d.write(nil, ops)
}

// move gives a waiting batch to another node, unless its own has just claimed it.
func (d *driver) move(batch Batch) error {
	old := d.queued[batch.BatchID]
	item := old.queue().path(d.id) + "/" + old.Name()
	err := d.write(nil, []coord.Op{coord.Delete(item, 0)})
	if coord.ConflictBelow(err, item) {
		old.Movable = false
		d.queued[batch.BatchID] = old
		return nil
	} else if err != nil {
		return err
	}
	return d.place([]Batch{batch})
}
