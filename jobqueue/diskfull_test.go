package jobqueue

import (
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

var diskFullOutcome = Outcome{Fatal: true, DiskFull: true}

func TestDecide_SkipsNodeWithFullDisk(t *testing.T) {
	s := newScenario(t, job.Phase{Map: "m"})
	full := s.cluster[node(1)]
	full.DiskFull = true
	s.cluster[full.ID] = full
	s.expect("0.0 on n2, 0.1 on n2, 0.2 on n3")
}

func TestDecide_RerunsBatchUntilAllDisksAreFull(t *testing.T) {
	s := newScenario(t, job.Phase{Map: "m"})
	s.expect("0.0 on n1, 0.1 on n2, 0.2 on n3")
	s.commit(0, 0, diskFullOutcome)
	s.expect("void 0.0, 0.0 on n2")
	s.commit(0, 0, diskFullOutcome)
	s.expect("void 0.0, 0.0 on n3")
	s.commit(0, 0, diskFullOutcome)
	s.expect("fail")
	check.Equal(t, s.lead.Losses, 0)
}
