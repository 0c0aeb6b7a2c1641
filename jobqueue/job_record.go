package jobqueue

import (
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// A Job is a job as stored.
type Job struct {
	ID         uuid.UUID
	Definition job.Definition
	Created    time.Time
	// Sent has the version of each file that the phases send to nodes, by its name.
	Sent map[job.Text]metadata.File `cbor:",omitempty"`
	// RequestHash tells a repeat of the submit request from another request with the same ID.
	RequestHash []byte `cbor:",omitempty"`
	// Final is set when the job ends.
	Final *job.Status `cbor:",omitempty"`
}
