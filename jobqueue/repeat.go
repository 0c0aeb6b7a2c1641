package jobqueue

import (
	"bytes"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/job"
)

// hashRequest identifies the body of a request, whatever the layout of its JSON.
func hashRequest(body any) []byte {
	encoded, _ := json.Marshal(body) // plain data
	return hashValues(encoded)
}

// ResolveRepeat decides the answer to a submit request that failed with cause. If the job exists and was made
// by the same request, that is its receipt. If it was made by another, that is a Conflict. Otherwise it is cause.
func (q *Queue) ResolveRepeat(id uuid.UUID, r job.Request, cause error) (job.Receipt, error) {
	status, err := q.Status(id)
	if err != nil {
		return job.Receipt{}, cause
	}
	j, err := q.readJob(id)
	if err != nil {
		return job.Receipt{}, cause
	}
	if r.Phases, err = command.WithModels(r.Phases); err != nil || !j.isMadeBy(r) {
		return job.Receipt{}, job.Errorf(job.Conflict, "job %s exists with another definition or other inputs", id)
	}
	return job.Receipt{ID: id, Inputs: status.Inputs}, nil
}

func (j *Job) isMadeBy(r job.Request) bool {
	if j.RequestHash == nil { // the record has only the definition to compare
		return bytes.Equal(hashRequest(j.Definition), hashRequest(r.Definition))
	}
	return bytes.Equal(j.RequestHash, hashRequest(r))
}
