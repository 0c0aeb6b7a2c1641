package jobqueue

import (
	"maps"
	"slices"
	"strings"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/job"
)

// Commits and final statuses quote tasks and commands, and must still fit in one ZooKeeper write. Only
// what is shown to users is cut: never a count, a state, or the name of an output.
const (
	maxReasonSize = 4 << 10
	// maxCommitSize leaves room for the commits of fused stages, which stop at coord.WriteBudget.
	maxCommitSize = 200 << 10
	// maxEndedJobSize leaves room for the catalog pages that the same write changes.
	maxEndedJobSize = 384 << 10
	// maxShortTextSize bounds commands and warnings in a record that is too large.
	maxShortTextSize = 200
)

// truncateText keeps the start and the end of text, since error messages end in their cause.
func truncateText[T ~string](text T, maxSize int) T {
	const ellipsis = " [...] "
	if len(text) <= maxSize {
		return text
	}
	keptSize := (maxSize - len(ellipsis)) / 2
	return T(strings.ToValidUTF8(string(text[:keptSize]+ellipsis+text[len(text)-keptSize:]), ""))
}

func truncateFailures(failures []job.Failure, maxSize int) []job.Failure {
	failures = slices.Clone(failures)
	for i := range failures {
		failures[i].Reason = truncateText(failures[i].Reason, maxSize)
		failures[i].Stderr = truncateText(failures[i].Stderr, maxSize)
	}
	return failures
}

// encodeWithin encodes record after applying as few of the reductions, in order, as make it fit maxSize.
func encodeWithin(maxSize int, record any, reductions ...func()) []byte {
	encoded := codec.Marshal(record)
	for _, reduce := range reductions {
		if len(encoded) <= maxSize {
			break
		}
		reduce()
		encoded = codec.Marshal(record)
	}
	return encoded
}

// encodeCommit returns a commit's record, of at most maxCommitSize bytes.
func encodeCommit(c commit) []byte {
	c.Failures = truncateFailures(c.Failures, maxReasonSize)
	if c.Lost != nil {
		c.Lost = &Loss{Attempts: c.Lost.Attempts, Cause: truncateText(c.Lost.Cause, maxReasonSize)}
	}
	shortenReports := func() {
		c.Reports = maps.Clone(c.Reports)
		for phase, report := range c.Reports {
			c.Reports[phase] = shortenReport(report)
		}
	}
	shortenTraining := func() { c.Training, c.Learning = shortenTrainingStatus(c.Training, c.Learning) }
	return encodeWithin(maxCommitSize, &c, shortenTraining, shortenReports)
}

// encodeEndedJob returns the record of a job with its final status.
func encodeEndedJob(ended Job, final job.Status) []byte {
	ended.Final = &final
	final.Error = truncateText(final.Error, maxReasonSize)
	final.Failures = truncateFailures(final.Failures, maxReasonSize)
	final.Phases = slices.Clone(final.Phases)
	forEachPhase := func(reduce func(*job.PhaseStatus)) func() {
		return func() {
			for i := range final.Phases {
				reduce(&final.Phases[i])
			}
		}
	}
	return encodeWithin(maxEndedJobSize, &ended,
		func() { final.Batches = nil },
		forEachPhase(func(p *job.PhaseStatus) { p.Command = truncateText(p.Command, maxShortTextSize) }),
		forEachPhase(func(p *job.PhaseStatus) { p.Nodes = nil }),
		forEachPhase(func(p *job.PhaseStatus) { p.Training, p.Learning = shortenTrainingStatus(p.Training, p.Learning) }),
		forEachPhase(func(p *job.PhaseStatus) { p.Report = shortenReport(p.Report) }),
		func() { final.Failures = truncateFailures(final.Failures, maxShortTextSize) })
}

func shortenReport(report job.Report) job.Report {
	if len(report.Reported) > 0 {
		report.Reported = nil
		report.Message = "the counters are too large to store"
	}
	report.Warning = truncateText(report.Warning, maxShortTextSize)
	return report
}

func shortenTrainingStatus(training *job.Training, learning *job.Learning) (*job.Training, *job.Learning) {
	if training != nil {
		training = new(*training)
		training.Tables = nil
	}
	if learning != nil {
		learning = new(*learning)
		learning.Columns = truncateText(learning.Columns, maxReasonSize)
	}
	return training, learning
}
