package jobqueue

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

const (
	jobsPath   = "/jobs"
	activePath = "/active"
	queuesPath = "/queues"
	endMarker  = "END"
	// jobShards keeps each parent's list of children small enough for ZooKeeper's own tools.
	jobShards = 64
)

func shardPath(shard int) string      { return fmt.Sprintf("%s/%02d", jobsPath, shard) }
func jobPath(id uuid.UUID) string     { return shardPath(int(id[15])%jobShards) + "/" + id.String() }
func leadPath(id uuid.UUID) string    { return activePath + "/" + id.String() }
func intakePath(id uuid.UUID) string  { return leadPath(id) + "/intake" }
func commitsPath(id uuid.UUID) string { return leadPath(id) + "/commits" }
func queuesOf(node uuid.UUID) string  { return queuesPath + "/" + node.String() }

// WhileRunning is the lease that lasts until a job ends.
func WhileRunning(id uuid.UUID) metadata.Lease { return metadata.Lease(jobPath(id)) }

// A Stage is the phases [First, End), which run on one node without waiting for any other.
type Stage struct {
	Kind       job.Kind
	First, End int
}

// Stages groups a job's phases. The first stage is always of maps. If the job starts with another
// phase it is empty, and passes the inputs on as they are.
func (j *Job) Stages() []Stage {
	stages := []Stage{{Kind: job.Map}}
	for i, phase := range j.Definition.Phases {
		if phase.Kind() != job.Map {
			stages = append(stages, Stage{Kind: phase.Kind(), First: i})
		}
		stages[len(stages)-1].End = i + 1
	}
	return stages
}

// lead says who drives a job, and has the counts that must outlive a driver.
type lead struct {
	Node, Incarnation uuid.UUID
	// Generation grows with each set of queues, which makes the names of attempts unique.
	Generation int
	// Voided is the latest generation that may have had an attempt taken back.
	Voided int
	Reruns int
	Losses int // failed fetches
	// Cause is that of the latest.
	Cause string `cbor:",omitempty"`
	// Shunned has the incarnations whose outputs could not be read. They get only what no other can do.
	Shunned []uuid.UUID `cbor:",omitempty"`
	// DiskFull has the incarnations on which an attempt ran out of disk space. They get no more batches.
	DiskFull []uuid.UUID `cbor:",omitempty"`
}

// intake sums up a job's inputs.
type intake struct {
	Inputs, Tasks, Batches int
	Closed                 bool
}

// A request is the batches made of one request's inputs.
type request struct {
	Inputs, Tasks         int
	FirstTask, FirstBatch int
	List                  metadata.File // the inputs themselves, unless they are inline
	Cuts                  []Cut
	VersionRange          *versionRange `cbor:",omitempty"`
}

// A Cut is the inputs of one batch of the first stage.
type Cut struct {
	_     struct{} `cbor:",toarray"`
	Tasks int
	Bytes int64
	// Holders are the nodes to run on, the best first.
	Holders []uuid.UUID
	// Peers is how many of them, after the first, have all of the inputs.
	Peers int
	// Anywhere means that the inputs are on no node.
	Anywhere bool
	// The encoded inputs are a range of the request's list, or, for a very short list, inline.
	Offset, Length int64
	Inline         []byte
}

// A BatchID names a batch within its job.
type BatchID struct{ Stage, Seq int }

func (id BatchID) compare(other BatchID) int { return cmp.Or(id.Stage-other.Stage, id.Seq-other.Seq) }

// An Attempt is one try at a batch, by one incarnation of one node.
type Attempt struct {
	BatchID
	Generation        int
	Node, Incarnation uuid.UUID
	// Of is the number of batches in the stage, if that is not the first.
	Of int `cbor:",omitempty"`
	// Movable means that an idle node may take the batch, until its own has claimed it.
	Movable bool `cbor:",omitempty"`
	// Follows means that it is a learner's member that has started early, and finds its own sources.
	Follows bool `cbor:",omitempty"`
}

// Name is unique within the job.
func (a Attempt) Name() string { return fmt.Sprintf("%d-%d-%d", a.Stage, a.Seq, a.Generation) }

// A queueID names one of a job's queues.
type queueID struct {
	Node              uuid.UUID
	Stage, Generation int
}

func (a Attempt) queue() queueID { return queueID{a.Node, a.Stage, a.Generation} }

func (q queueID) path(jobID uuid.UUID) string {
	return fmt.Sprintf("%s/%s.%d.%d", queuesOf(q.Node), jobID, q.Stage, q.Generation)
}

func parseQueue(node uuid.UUID, name string) (jobID uuid.UUID, q queueID, err error) {
	id, numbers, _ := strings.Cut(name, ".")
	if jobID, err = uuid.Parse(id); err == nil {
		q.Node = node
		_, err = fmt.Sscanf(numbers, "%d.%d", &q.Stage, &q.Generation)
	}
	return jobID, q, err
}

// A Batch is a queue item: an attempt, and what it reads.
type Batch struct {
	Attempt
	// A batch of the first stage reads inputs.
	Cut       *Cut          `cbor:",omitempty"`
	List      metadata.File `cbor:",omitzero"`
	FirstTask int           `cbor:",omitempty"`
	// Onward says that this is the job's only batch, and small. Its node then runs the reducers that
	// follow as well, and commits them with it. With a Solo it may also end the job.
	Onward bool  `cbor:",omitempty"`
	Solo   *solo `cbor:",omitempty"`
	// A later one reads the outputs of attempts.
	Sources []shuffle.Source `cbor:",omitempty"`
	// Reducers are those of the stage's AllReducers that this batch runs.
	Reducers    []int `cbor:",omitempty"`
	AllReducers int   `cbor:",omitempty"`
	// Team has the members of a train stage. This batch is the one at Seq.
	Team []Member `cbor:",omitempty"`
	// Planned means that what it shares with the stage's other batches is stored once, in their plan.
	Planned bool `cbor:",omitempty"`
	// Checkpoint is what all of a learner's team go on from, if an earlier one has left any.
	Checkpoint metadata.File `cbor:",omitzero"`
}

// A Member is one node's part in a train stage.
type Member struct {
	Node             uuid.UUID
	Workers, Servers int
}

// An Outcome is how an attempt ended.
type Outcome struct {
	// Counters has an entry for each of the stage's phases.
	Counters []job.Counters         `cbor:",omitempty"`
	Sizes    map[shuffle.Part]int64 `cbor:",omitempty"`
	// Shares has the bytes for each keyed reducer that follows, if there are several.
	Shares   []int64            `cbor:",omitempty"`
	Reports  map[int]job.Report `cbor:",omitempty"` // by phase
	Training *job.Training      `cbor:",omitempty"`
	Learning *job.Learning      `cbor:",omitempty"`
	// Failures are the first of Failed tasks. With Fatal they end the job.
	Failures []job.Failure `cbor:",omitempty"`
	Failed   int           `cbor:",omitempty"`
	Fatal    bool          `cbor:",omitempty"`
	Lost     *Loss         `cbor:",omitempty"`
	// DiskFull means that a task failed for lack of disk space, so the batch may succeed on another node.
	DiskFull bool `cbor:",omitempty"`
	// It ran from Started to Ended, in Unix milliseconds.
	Started, Ended int64 `cbor:",omitempty"`
}

// A Loss says that an attempt came to nothing through no fault of its tasks.
type Loss struct {
	// Attempts are those whose outputs could not be read.
	Attempts []string
	Cause    string
}

// A commit records a finished attempt.
type commit struct {
	Attempt
	NodeName string
	Outcome
}
