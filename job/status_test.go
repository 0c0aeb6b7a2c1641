package job

import (
	"testing"

	"github.com/urmia/urmia/internal/check"
)

// Stored jobs with a partial result have either state.
func TestStatusErr_PartialResult(t *testing.T) {
	for _, state := range []State{Failed, Done} {
		status := Status{State: state, Result: "/o/stor/report.partial", FailureCount: 2}
		check.Fails(t, status.Err(), "lacks the output of 2 failed task(s)", "saved as /o/stor/report.partial")
	}
}
