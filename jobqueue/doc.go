// Package jobqueue moves a job from its inputs to its result, through per-node queues.
//
// A job's phases form stages: one phase, and the maps that follow it on the same node. The first
// stage maps the inputs, and each later one reduces or trains on all that the one before wrote. A
// stage's work is cut into batches. Each try at a batch is an attempt.
//
// Any runner takes a job (submit.go), splits its inputs among their holders (split.go) and becomes
// its driver (driver.go). The driver puts batches in the nodes' queues, and ends each queue with an
// END marker. Each node's worker (worker.go) runs its batches, and commits each by exchanging the
// queue item for a commit record in one write. The driver watches the commits, and after the last
// it starts the next stage or publishes the result (publish.go). A small job takes short cuts (small.go).
//
// What to do next is a pure function of recorded state and the live nodes (decide.go). The driver
// knows nothing else, so any runner can take its place.
//
//	/jobs/SHARD/ID                 the job; rewritten once, when it ends
//	/active/ID                     who drives it; its version fences the driver
//	/active/ID/intake              how many inputs it has, and whether more may come
//	/active/ID/intake/REQUEST      the batches of one request's inputs
//	/active/ID/commits             a learner's progress
//	/active/ID/commits/ATTEMPT     a finished attempt
//	/active/ID/plan-STAGE-GEN      what the batches of a later stage share
//	/queues/NODE/ID.STAGE.GEN/     a queue: an item for each attempt, then END
package jobqueue
