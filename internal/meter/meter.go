// Package meter has the counts that a process keeps for Prometheus. None has users' text in it.
package meter

import "github.com/VictoriaMetrics/metrics"

// Set holds them all.
var Set = metrics.NewSet()

// The counts.
var (
	Tasks          = Set.NewCounter("urmia_tasks_total")
	FailedTasks    = Set.NewCounter("urmia_tasks_failed_total")
	LocalBytes     = Set.NewCounter(`urmia_read_bytes_total{from="local"}`)
	RemoteBytes    = Set.NewCounter(`urmia_read_bytes_total{from="remote"}`)
	Reruns         = Set.NewCounter("urmia_batch_reruns_total")
	JobsDone       = Set.NewCounter(`urmia_jobs_ended_total{state="done"}`)
	JobsFailed     = Set.NewCounter(`urmia_jobs_ended_total{state="failed"}`)
	CopiesMade     = Set.NewCounter("urmia_copies_made_total")
	RepairFailures = Set.NewCounter("urmia_repair_failures_total")
	GCErrors       = Set.NewCounter("urmia_gc_errors_total")
	// Lacking is set by the node that makes the passes over all objects, and is 0 on the others.
	Lacking = Set.NewGauge("urmia_objects_lacking_copies", nil)
)
