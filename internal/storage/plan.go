package storage

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

const defaultCopies = 2

// A condition is how one copy was found.
type condition int

const (
	good    condition = iota
	missing           // or on a node that is no longer registered
	damaged
	away // its node is down or does not answer
)

func (c condition) String() string { return [...]string{"good", "missing", "damaged", "down"}[c] }

// A finding is an object, with the condition of each holder's copy.
type finding struct {
	metadata.File
	conditions []condition
	verified   bool // the copies were read
}

// wantedCopies returns how many copies an object should have, if so many were asked for.
func wantedCopies(asked int, cluster naming.Cluster) int {
	return cmp.Or(asked, max(1, min(defaultCopies, len(cluster.Staying()))))
}

func (f finding) count(c condition) (n int) {
	for _, found := range f.conditions {
		if found == c {
			n++
		}
	}
	return n
}

// plan returns the holders that can stay as they are, and the nodes to copy the object to. Candidates
// come with the best first. A holder that is away counts while it is awaited.
func (f finding) plan(cluster naming.Cluster, awaited func(uuid.UUID) bool, candidates func() []naming.Node) (staying, targets []uuid.UUID) {
	wanted := wantedCopies(f.Copies, cluster)
	for _, c := range []condition{good, away} {
		for i, holder := range f.Holders {
			if f.conditions[i] == c && !cluster[holder].Draining && (c == good || awaited(holder)) && len(staying) < wanted {
				staying = append(staying, holder)
			}
		}
	}
	// Parts of several damaged copies may make a good one.
	if len(staying) == wanted || f.count(good) == 0 && f.count(damaged) < 2 {
		return staying, nil
	}
	for _, inPlace := range []bool{true, false} {
		for _, node := range candidates() {
			at := slices.Index(f.Holders, node.ID)
			isReplaceable := at >= 0 && f.conditions[at] != good && f.conditions[at] != away && !node.DiskFull
			if len(staying)+len(targets) < wanted && (inPlace && isReplaceable || !inPlace && at < 0) {
				targets = append(targets, node.ID)
			}
		}
	}
	return staying, targets
}

// holdersAfter returns the holders once some nodes have taken new copies. No copy that may be good is
// given up before there are enough others that are known to be.
func (f finding) holdersAfter(cluster naming.Cluster, staying, copied []uuid.UUID) []uuid.UUID {
	holders, sure := slices.Concat(staying, copied), len(copied)
	for i, holder := range f.Holders {
		if f.conditions[i] == good && slices.Contains(staying, holder) {
			sure++
		}
	}
	if sure >= wantedCopies(f.Copies, cluster) {
		return holders
	}
	return append(slices.DeleteFunc(slices.Clone(f.Holders), func(holder uuid.UUID) bool {
		return slices.Contains(copied, holder) || len(copied) > 0 && cluster[holder].Name == ""
	}), copied...)
}

func (f finding) healthy(cluster naming.Cluster) bool {
	return f.count(good) >= wantedCopies(f.Copies, cluster)
}
