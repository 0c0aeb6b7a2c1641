package jobqueue

import (
	"bytes"
	"context"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// An addRecord is the stored form of a request that adds inputs. Only Add reads more of it than the request.
type addRecord struct {
	request
	// NamesHash tells a repeat from another request with the same ID.
	NamesHash []byte `cbor:",omitempty"`
}

// Add gives an open job more inputs. A repeat of the request does nothing, and other inputs with the same
// requestID are a Conflict.
func (q *Queue) Add(ctx context.Context, id, requestID uuid.UUID, inputs []job.Text) (_ job.Receipt, err error) {
	hold, err := q.Catalog.Hold(metadata.ForResolving)
	if err != nil {
		return job.Receipt{}, err
	}
	defer q.Catalog.Drop(hold)
	at := intakePath(id) + "/" + requestID.String()
	namesHash := hashRequest(inputs)
	var added *request
	var receipt job.Receipt
	for {
		if earlier, _, err := coord.Read[addRecord](q.Session, at); err == nil {
			// The job's own ID is that of its submit request.
			if requestID == id || earlier.NamesHash != nil && !bytes.Equal(earlier.NamesHash, namesHash) {
				return job.Receipt{}, job.Errorf(job.Conflict, "request %s has already added other inputs", requestID)
			}
			return job.Receipt{ID: id, Inputs: earlier.Inputs}, nil
		}
		j, before, version, err := q.readIntake(id)
		if err != nil {
			return job.Receipt{}, err
		}
		if before.Closed {
			return job.Receipt{}, job.Errorf(job.Conflict, "job %s takes no more inputs; only one submitted with --open does, until it is closed", id)
		}
		if added == nil {
			added = new(request)
			if *added, receipt, err = q.prepare(ctx, j, q.Files.Matcher(), job.Request{Inputs: inputs}, hold); err != nil {
				return job.Receipt{}, err
			}
		}
		added.FirstTask, added.FirstBatch = before.Tasks, before.Batches
		after := intake{Inputs: before.Inputs + added.Inputs, Tasks: before.Tasks + added.Tasks, Batches: before.Batches + len(added.Cuts)}
		if after.Batches > maxBatches {
			return job.Receipt{}, job.Errorf(job.Invalid, "job %s would have more than %d batches; add many inputs at a time", id, maxBatches)
		}
		record := addRecord{request: *added, NamesHash: namesHash}
		err = q.Session.Write(WhileRunning(id).Check(), hold.Check(),
			coord.Set(intakePath(id), codec.Marshal(after), version), coord.Create(at, codec.Marshal(record)))
		if !coord.IsConflict(err) {
			return receipt, err
		}
	}
}

// readIntake returns a job and its intake, which counts as closed once the job has ended.
func (q *Queue) readIntake(id uuid.UUID) (j *Job, in intake, version int32, err error) {
	in, version, intakeErr := coord.Read[intake](q.Session, intakePath(id))
	if j, err = q.readJob(id); err == nil && j.Final != nil {
		return j, intake{Closed: true}, 0, nil
	}
	if err == nil {
		err = intakeErr
	}
	return j, in, version, err
}

// Close says that a job will get no more inputs.
func (q *Queue) Close(id uuid.UUID) error {
	for {
		if err := q.Session.Sync(); err != nil {
			return err
		}
		_, in, version, err := q.readIntake(id)
		if err != nil || in.Closed {
			return err
		}
		in.Closed = true
		if err := q.Session.Write(coord.Set(intakePath(id), codec.Marshal(in), version)); !coord.IsConflict(err) {
			return err
		}
	}
}
