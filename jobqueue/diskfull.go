package jobqueue

import (
	"fmt"
	"slices"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

// maxDiskFullReruns bounds the nodes that a job leaves for lack of space: its own output may be what
// fills them.
const maxDiskFullReruns = 3

// isDiskFullFailure trusts a task's own message only if the node's disk is full: it may mean another.
func (q *Queue) isDiskFullFailure(failure job.Failure) bool {
	if disk.ReportsFullDisk(failure.Reason) {
		return true
	}
	return disk.ReportsFullDisk(string(failure.Stderr)) && q.IsDiskFull != nil && q.IsDiskFull()
}

// withFreeSpace returns the cluster with the nodes whose disks are full as if they were down, unless no
// other is up.
func (s *state) withFreeSpace(cluster naming.Cluster) naming.Cluster {
	return cluster.Excluding(s.isDiskFull)
}

func (s *state) isDiskFull(node naming.Node) bool {
	return node.DiskFull || slices.Contains(s.lead.DiskFull, node.Incarnation)
}

// canLeaveFullDisk reports whether an attempt that ran out of disk space may run again on another node.
func (s *state) canLeaveFullDisk(attempt Attempt, cluster naming.Cluster) bool {
	isWithinLimit := len(s.lead.DiskFull) < maxDiskFullReruns || slices.Contains(s.lead.DiskFull, attempt.Incarnation)
	isAlternative := func(node naming.Node) bool { return node.ID != attempt.Node && !s.isDiskFull(node) }
	return isWithinLimit && slices.ContainsFunc(cluster.Live(), isAlternative)
}

// recordFullDisks records the nodes on which attempts that are about to be invalidated ran out of disk space.
func (s *state) recordFullDisks(attempts []Attempt) {
	for _, attempt := range attempts {
		c := s.commits[attempt.BatchID]
		if c.DiskFull && !slices.Contains(s.lead.DiskFull, c.Incarnation) {
			s.lead.DiskFull = append(s.lead.DiskFull, c.Incarnation)
			s.lead.Cause = fmt.Sprintf("the disk of node %s is full", c.NodeName)
		}
	}
}
