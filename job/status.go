package job

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// A State is where a job is in its life. Every state but Running is final.
type State string

// The states.
const (
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// ParseID reads a job's id.
func ParseID(text string) (uuid.UUID, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return id, Errorf(Invalid, "%q is not a job's id; `urmia job list` shows them", text)
	}
	return id, nil
}

// A Status is how a job stands.
type Status struct {
	ID      uuid.UUID `json:"id"`
	Name    Text      `json:"name,omitempty"`
	Owner   Text      `json:"owner"`
	State   State     `json:"state"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	// Open is true while the job takes more inputs.
	Open   bool          `json:"open,omitempty"`
	Driver string        `json:"driver,omitempty"` // the node that leads the job, or led it last
	Inputs int           `json:"inputs"`
	Phases []PhaseStatus `json:"phases"`
	// Batches has those that have started; of very many, the longest. A listing of jobs leaves them out.
	Batches []Batch `json:"batches,omitempty"`
	// Reruns counts the batches that had to run again, or elsewhere, because a node was lost.
	Reruns int `json:"reruns"`
	// RerunCause is the latest output that could not be read, if there was any.
	RerunCause string `json:"rerun_cause,omitempty" cbor:",omitempty"`

	Result Text `json:"result,omitempty"` // the name of an object
	Model  Text `json:"model,omitempty"`  // likewise, if the job has trained one
	// ResultVersion tells the result from a later object with its name.
	ResultVersion uuid.UUID `json:"result_version,omitzero"`
	// ModelVersion does the same for the model.
	ModelVersion uuid.UUID `json:"model_version,omitzero"`
	// ResultCompressed means that the job's output was compressed to match the suffix of the result's name.
	ResultCompressed bool `json:"result_compressed,omitempty"`
	// Error is why the job failed, where the cause is not a task.
	Error string `json:"error,omitempty"`
	// Failures are the first of FailureCount failed tasks.
	Failures     []Failure `json:"failures,omitempty"`
	FailureCount int       `json:"failure_count,omitempty"`
	// FailureList names the object that lists all failures, if they are more than a status holds.
	FailureList Text `json:"failure_list,omitempty"`
}

// A Batch is a run of tasks on one node. Its times are milliseconds since the job's start, by that node's clock.
type Batch struct {
	_      struct{} `cbor:",toarray"`
	Node   string   `json:"node"`
	Phase  int      `json:"phase"` // the first of those that it ran, from 1
	Start  int64    `json:"start_ms"`
	End    int64    `json:"end_ms"`
	Tasks  int      `json:"tasks"`
	Failed int      `json:"failed,omitempty"`
	// Running means that End and the counts are so far.
	Running bool `json:"running,omitempty" cbor:"-"`
}

// A PhaseStatus counts what a phase has done, in all and on each node.
type PhaseStatus struct {
	Kind    Kind `json:"kind"`
	Command Text `json:"command"`
	// Total is the number of tasks known so far.
	Total int `json:"total"`
	Counters
	Report
	Training *Training           `json:"training,omitempty"`
	Learning *Learning           `json:"learning,omitempty"`
	Nodes    map[string]Counters `json:"nodes,omitempty"`
}

// A Training is how a train phase's parameter servers stand.
type Training struct {
	Started bool `json:"started"`
	// Round is how many rounds all workers have finished. Ready says that none has finished more.
	Round  int      `json:"round"`
	Ready  bool     `json:"ready"`
	Tables []string `json:"tables,omitempty"`
	Pushes int64    `json:"pushes"`
	Pulls  int64    `json:"pulls"`
}

// Counters count tasks. Those of a batch that has to run again are taken back.
type Counters struct {
	Tasks       int   `json:"tasks"` // ended, the failed ones included
	Failed      int   `json:"failed"`
	Retries     int   `json:"retries"`
	LocalBytes  int64 `json:"local_bytes"`  // input read from the node's own disk
	RemoteBytes int64 `json:"remote_bytes"` // input fetched from other nodes
	OutputBytes int64 `json:"output_bytes"`
}

// Add adds other to c.
func (c *Counters) Add(other Counters) {
	c.Tasks += other.Tasks
	c.Failed += other.Failed
	c.Retries += other.Retries
	c.LocalBytes += other.LocalBytes
	c.RemoteBytes += other.RemoteBytes
	c.OutputBytes += other.OutputBytes
}

// Warnings returns, for each phase that has any, the words of tasks that succeeded.
func (s Status) Warnings() (warnings []string) {
	for i, p := range s.Phases {
		if p.Warned > 0 {
			warnings = append(warnings, fmt.Sprintf("%s (phase %d): %d task(s) wrote to standard error, such as:%s", p.Kind, i+1, p.Warned, indented(p.Warning)))
		}
	}
	return warnings
}

// PartialSuffix is added to the name of a result that lacks the output of failed tasks.
const PartialSuffix = ".partial"

// HasResult reports whether the job has stored a result. That of a failed job is partial.
func (s Status) HasResult() bool { return s.Result != "" }

// Err returns nil for a job that is running, or is done with no failed task. Otherwise it says
// what went wrong.
func (s Status) Err() error {
	var causes []error
	for _, failure := range s.Failures {
		causes = append(causes, failure)
	}
	switch {
	case s.State == Running:
		return nil
	case s.State == Cancelled:
		return errors.New("the job was cancelled")
	case s.Error != "":
		return errors.New(s.Error)
	case s.HasResult() && s.FailureCount > 0:
		causes = append(causes, fmt.Errorf("the result lacks the output of %d failed task(s)", s.FailureCount))
		if saved := cmp.Or(s.Model, s.Result); strings.HasSuffix(string(saved), PartialSuffix) {
			causes = append(causes, fmt.Errorf("it is saved as %v, and has replaced nothing", saved))
		}
	}
	return errors.Join(causes...)
}
