package task

import (
	"fmt"
	"strconv"

	"github.com/urmia/urmia/job"
)

// Hadoop Streaming exports a job's properties to its scripts, with "_" for "." in their names. Each
// phase counts as one Hadoop job here.

// hadoopTaskPrefixes start the names of the variables that listHadoopTaskVariables sets.
var hadoopTaskPrefixes = []string{"mapreduce_task_", "mapreduce_map_input_", "map_input_"}

func (b *batchRun) formatHadoopJobID(p *phase) string {
	return fmt.Sprintf("%d_%04d", b.job.Created.UnixMicro(), p.index+1)
}

// listHadoopPhaseVariables returns the variables that are the same for all of a phase's tasks.
func (b *batchRun) listHadoopPhaseVariables(p *phase) []string {
	reducerCount := 0
	for _, later := range b.job.Definition.Phases[p.index:] {
		if later.Kind() == job.Reduce {
			reducerCount = max(1, later.Reducers)
			break
		}
	}
	return []string{
		"mapreduce_job_id=job_" + b.formatHadoopJobID(p),
		"mapreduce_job_reduces=" + strconv.Itoa(reducerCount),
	}
}

// listHadoopTaskVariables returns the variables of the task that reads in, after retryCount failures.
func (b *batchRun) listHadoopTaskVariables(p *phase, in source, retryCount int) []string {
	isMap, taskType := p.Kind() == job.Map, 'r'
	if isMap {
		taskType = 'm'
	}
	taskID := fmt.Sprintf("%s_%c_%06d", b.formatHadoopJobID(p), taskType, in.index)
	attempt := b.batch.Generation*(p.Retries+1) + retryCount
	variables := []string{
		"mapreduce_task_id=task_" + taskID,
		"mapreduce_task_attempt_id=attempt_" + taskID + "_" + strconv.Itoa(attempt),
		"mapreduce_task_ismap=" + strconv.FormatBool(isMap),
		"mapreduce_task_partition=" + strconv.Itoa(in.index),
	}
	if !isMap {
		return variables
	}
	return append(variables,
		"mapreduce_map_input_file="+in.name,
		"map_input_file="+in.name,
		"mapreduce_map_input_start="+strconv.FormatInt(in.input.Start, 10),
		"mapreduce_map_input_length="+strconv.FormatInt(in.input.Size(), 10))
}
