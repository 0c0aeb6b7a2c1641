package job

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The limits of a report. Counters beyond the limit are added up under otherCounters.
const (
	MaxReportLine = 256
	StderrKept    = 4 << 10
	warningLines  = 5
	maxCounters   = 120
	otherCounters = "(others)"
)

// A Report is what tasks have said about themselves, as Hadoop Streaming's scripts do.
type Report struct {
	// Reported has the sum of each counter, by "GROUP,NAME".
	Reported map[string]int64 `json:"reported,omitempty"`
	// Message is the latest status.
	Message Text `json:"message,omitempty"`
	// Warned counts the tasks that succeeded and wrote anything else to standard error, and Warning
	// is the end of what one of them wrote.
	Warned  int  `json:"warned,omitempty"`
	Warning Text `json:"warning,omitempty"`
}

// Empty reports whether no task has said anything.
func (r *Report) Empty() bool { return r.Reported == nil && r.Message == "" && r.Warned == 0 }

// Warn takes the end of the standard error of a task that has succeeded.
func (r *Report) Warn(stderr string) {
	lines := slices.Collect(strings.Lines(stderr))
	if r.Reported != nil || r.Message != "" {
		lines = lines[min(len(lines), len(stderr)/StderrKept):] // the first may be the rest of a report
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "reporter:") })
	if len(lines) > 0 {
		r.Warned, r.Warning = 1, Text(strings.Join(lines[max(0, len(lines)-warningLines):], ""))
	}
}

// Hear takes a line of standard error, which counts if it is "reporter:counter:GROUP,NAME,AMOUNT"
// or "reporter:status:MESSAGE".
func (r *Report) Hear(line string) {
	if message, isStatus := strings.CutPrefix(line, "reporter:status:"); isStatus {
		r.Message = Text(strings.TrimSpace(message))
	} else if counter, isCounter := strings.CutPrefix(line, "reporter:counter:"); isCounter {
		comma := strings.LastIndexByte(counter, ',')
		if amount, err := strconv.ParseInt(strings.TrimSpace(counter[comma+1:]), 10, 64); err == nil && comma > 0 {
			r.count(strings.ToValidUTF8(counter[:comma], "?"), amount)
		}
	}
}

func (r *Report) count(name string, amount int64) {
	if r.Reported == nil {
		r.Reported = map[string]int64{}
	}
	if _, known := r.Reported[name]; !known && len(r.Reported) >= maxCounters {
		name = otherCounters
	}
	r.Reported[name] += amount
}

// Merge adds a later report to r.
func (r *Report) Merge(later Report) {
	for _, name := range slices.Sorted(maps.Keys(later.Reported)) {
		r.count(name, later.Reported[name])
	}
	r.Message, r.Warned, r.Warning = cmp.Or(later.Message, r.Message), r.Warned+later.Warned, cmp.Or(r.Warning, later.Warning)
}
