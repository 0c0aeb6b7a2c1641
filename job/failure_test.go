package job_test

import (
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

func TestATasksWordsCannotSteerTheTerminal(t *testing.T) {
	failure := job.Failure{Phase: 1, Kind: job.Map, Reason: "exit status 1", Stderr: "\x1b[2Jone\ttwo\r\n\u202ethree\n"}
	check.Equal(t, failure.Error(), "map (phase 1) failed: exit status 1\n  | \ufffd[2Jone\ttwo\n  | \ufffdthree")
}
