package jobqueue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/job"
)

func newLargestCommit() commit {
	longText := strings.Repeat("x", 60_000)
	c := commit{Outcome: Outcome{Failed: 40, Reports: map[int]job.Report{}, Counters: make([]job.Counters, 64)}}
	for range FailuresShown {
		failure := job.Failure{Input: job.Text(longText[:4096]), Reason: longText + "cause", Stderr: job.Text(longText)}
		c.Failures = append(c.Failures, failure)
	}
	for phase := range 64 {
		report := job.Report{Reported: map[string]int64{}, Warned: 1, Warning: job.Text(longText[:job.StderrKept])}
		for i := range 120 {
			report.Reported[fmt.Sprint(longText[:230], i)] = 1
		}
		c.Reports[phase] = report
	}
	c.Training = &job.Training{Tables: strings.Fields(strings.Repeat(longText+" ", 10))}
	c.Learning = &job.Learning{Columns: job.Text(strings.Repeat(longText, 10))}
	return c
}

func TestEncodeCommit_LargestOutcome(t *testing.T) {
	encoded := encodeCommit(newLargestCommit())
	check.Equal(t, len(encoded) <= maxCommitSize, true)
	decoded := check.Must(codec.Decode[commit](encoded))
	check.Equal(t, decoded.Failed, 40)
	check.Equal(t, strings.HasSuffix(decoded.Failures[FailuresShown-1].Reason, "cause"), true)
}

func TestEncodeEndedJob_LargestStatus(t *testing.T) {
	s := &state{job: &Job{}, commits: map[BatchID]commit{}}
	for range 64 {
		s.job.Definition.Phases = append(s.job.Definition.Phases, job.Phase{Map: job.Text(strings.Repeat("c", 1400))})
	}
	c := newLargestCommit()
	for index := range 100 {
		c.Seq, c.NodeName = index, fmt.Sprint("node-", index)
		s.commits[c.BatchID] = c
	}
	encoded := encodeEndedJob(*s.job, s.summary(nil))
	check.Equal(t, len(encoded) <= maxEndedJobSize, true)
	check.Equal(t, check.Must(codec.Decode[Job](encoded)).Final.FailureCount, 4000)
}
